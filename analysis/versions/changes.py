"""What differs between two versions."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import yaml

from analysis.errors import InputError, examples
from analysis.methods.partitions import NOISE, adjusted_rand, match_clusters
from analysis.params.file import CHOSEN
from analysis.params.model import assign
from analysis.params.settings import spell
from analysis.versions.folders import Version
from analysis.versions.tables import read_csv

_METHODS = {"gaudi": "GAUDI", "snf": "SNF", "leiden": "Leiden", "given": "supplied labels"}
_WORDS = {
    "title": "Title",
    "integration.method": "Method",
    "integration.n_clusters": "The number of clusters asked for",
    "cluster_names": "The clusters' names",
    "cluster_names.*": "The name of cluster {}",
    "notes.*": "The note on {}",
    "result validation": "Validation",
    "result validation.*": "The result in {}",
    "result method": "The chosen method",
    "result verdict": "The verdict",
    "result n_samples": "The number of samples",
    "result n_clusters": "The number of clusters",
    "result n_noise": "The number of samples in no cluster",
    "result null_p": "The rotation test's p",
    "result survival_p": "Survival's p",
    "result confounded_by": "What confounds the clusters",
}


@dataclass(frozen=True)
class Snapshot:
    """`metagenes` lists the stable ones as (layer, feature)."""

    label: str
    params: Mapping[str, Any]
    inputs: Mapping[str, str]
    software: Mapping[str, str]
    results: Mapping[str, Any]
    clusters: pd.Series
    metagenes: set[tuple[str, str]]


@dataclass(frozen=True)
class Changes:
    """`agreement` is the ARI on the samples in both versions; NaN if there are none.

    The first `n_causes` rows of `values` are what was changed, and the rest its effects.
    """

    before: Snapshot
    after: Snapshot
    values: pd.DataFrame
    n_causes: int
    moved: pd.DataFrame
    matching: dict[int, int]
    agreement: float
    n_shared: int
    n_added: int
    n_removed: int
    metagenes: pd.DataFrame

    def lines(self) -> list[str]:
        """List the causes, such as settings and inputs, and then their effects."""
        lines = [
            f"{v.what} changed from {v.before} to {v.after}"
            + f", because: {v.because}" * bool(v.because)
            for v in self.values.itertuples()
        ]
        if self.n_added or self.n_removed:
            lines.append(f"Samples added: {self.n_added:,}; removed: {self.n_removed:,}")
        if len(self.moved):
            lines.append(
                f"{len(self.moved):,} of {self.n_shared:,} samples moved (ARI "
                f"{self.agreement:.2f}): " + examples(self.moved["sample"])
            )
        for change, rows in self.metagenes.groupby("change"):
            lines.append(f"Stable metagenes {change} ({len(rows)}): {examples(rows.feature)}")
        return lines


def read_table(version: Version, name: str) -> pd.DataFrame:
    return read_csv(version.folder / "tables" / f"{name}.csv")


def stored_snapshot(version: Version) -> Snapshot:
    manifest, stable = version.manifest, set()
    try:
        if (version.folder / "tables/metagenes.csv").exists():
            table = read_table(version, "metagenes").query("stable == 'True'")
            stable = set(zip(table.layer, table.feature, strict=True))
        clusters = read_table(version, "clusters").set_index("sample").cluster.astype(int)
        params = dict(yaml.safe_load(version.params_path.read_bytes()))
    except (
        OSError,
        ValueError,
        TypeError,
        KeyError,
        NameError,
        AttributeError,
        yaml.YAMLError,
    ) as error:
        raise InputError(f"{version.folder}: is damaged ({error}). Restore it.") from None
    return Snapshot(
        version.label,
        params,
        manifest["inputs"],
        manifest["software"],
        manifest["results"],
        clusters,
        stable,
    )


def compare(before: Snapshot, after: Snapshot) -> Changes:
    causes = [
        *_differences(
            "",
            *(
                {k: v for k, v in _as_asked(s.params).items() if k != "because"}
                for s in (before, after)
            ),
        ),
        *_differences(
            "input ", *({k: v[:12] for k, v in s.inputs.items()} for s in (before, after))
        ),
        *_differences("software ", before.software, after.software),
    ]
    reasons = after.params.get("because") or {}
    values = [
        (_subject(key), *_worded(key, old, new), reasons.get(key, "")) for key, old, new in causes
    ]
    explained = {key for key, *_ in causes}
    values += [
        (f"The reason for {key}", old, new, "")
        for key, old, new in _differences("", before.params.get("because") or {}, reasons)
        if key not in explained
    ]
    n_causes = len(values)
    values += [
        (_subject(key), *_worded(key, old, new), "")
        for key, old, new in _differences(
            "result ", *(_rounded(s.results) for s in (before, after))
        )
        if key != "result method" or "integration.method" not in explained
    ]
    old, new = before.clusters.align(after.clusters, join="inner")
    matching = match_clusters(old.to_numpy(), new.to_numpy())
    moved = old.map(matching | {NOISE: NOISE}) != new
    features = [(*feature, "gained") for feature in sorted(after.metagenes - before.metagenes)]
    features += [(*feature, "lost") for feature in sorted(before.metagenes - after.metagenes)]
    return Changes(
        before,
        after,
        pd.DataFrame(values, columns=["what", "before", "after", "because"]),
        n_causes,
        pd.DataFrame({"before": old[moved], "after": new[moved]}).reset_index(names="sample"),
        matching,
        adjusted_rand(old.to_numpy(), new.to_numpy()) if len(old) else float("nan"),
        len(old),
        len(after.clusters) - len(new),
        len(before.clusters) - len(old),
        pd.DataFrame(features, columns=["layer", "feature", "change"]),
    )


def _as_asked(params: Mapping[str, Any]) -> dict[str, Any]:
    """A value that `auto` chose is an effect, and no cause."""
    document = copy.deepcopy(dict(params))
    for key in document.pop(CHOSEN, None) or {}:
        assign(document, key, "auto")
    return document


def _subject(key: str) -> str:
    group, _, member = key.partition(".")
    return _WORDS.get(key) or _WORDS.get(f"{group}.*", "").format(member) or key


def _worded(key: str, *values: str) -> list[str]:
    return [_METHODS.get(value, value) if key.endswith("method") else value for value in values]


def _rounded(results: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: f"{value:.3g}" if isinstance(value, float) else value for key, value in results.items()
    }


def _differences(
    prefix: str, before: Mapping[str, Any], after: Mapping[str, Any]
) -> Iterator[tuple[str, str, str]]:
    def shown(value: Any) -> str:
        return (
            "present"
            if isinstance(value, dict)
            else "absent"
            if value is None
            else spell(value)[:80]
        )

    for key in {**before, **after}:
        old, new = before.get(key), after.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differences(f"{prefix}{key}.", old, new)
        elif spell(old) != spell(new) and (old or new or 0 in (old, new)):
            yield prefix + key, shown(old), shown(new)
