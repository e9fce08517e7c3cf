"""A study against its earlier versions."""

from contextlib import suppress

from analysis.errors import InputError
from analysis.study.decisions import resolved_params
from analysis.study.study import Study
from analysis.versions.changes import Changes, Snapshot, compare, stored_snapshot


def changes_since_last(study: Study) -> Changes | None:
    """Compare with the latest earlier version that can still be read."""
    for version in reversed(study.provenance.history):
        with suppress(InputError):
            before = stored_snapshot(version)
            break
    else:
        return None
    stable = study.metagenes.features.query("stable") if study.metagenes else None
    features = set() if stable is None else set(zip(stable.layer, stable.feature, strict=True))
    origin = study.provenance
    now = Snapshot(
        "this version",
        resolved_params(study),
        origin.inputs,
        origin.software,
        study.results,
        study.clusters,
        features,
    )
    return compare(before, now)
