"""A study against its earlier versions."""

from contextlib import suppress
from dataclasses import replace

from analysis.errors import InputError
from analysis.params.file import CHOSEN
from analysis.study.decisions import chosen_values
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
    return compare(before, snapshot(study))


def snapshot(study: Study) -> Snapshot:
    origin, label = study.provenance, "this version"
    if origin.twin:
        same = stored_snapshot(origin.twin)
        params = study.request.resolved(same.params[CHOSEN])
        return replace(
            same, label=label, params=params, inputs=origin.inputs, software=origin.software
        )
    stable = study.metagenes.features.query("stable") if study.metagenes else None
    return Snapshot(
        label,
        study.request.resolved({key: own.value for key, own in chosen_values(study).items()}),
        origin.inputs,
        origin.software,
        study.results,
        study.clusters,
        set() if stable is None else set(zip(stable.layer, stable.feature, strict=True)),
    )
