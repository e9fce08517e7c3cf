"""What differs between two versions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import yaml

from analysis.errors import InputError, examples
from analysis.methods.partitions import NOISE, adjusted_rand, match_clusters
from analysis.params.file import CHOSEN
from analysis.report.markup import from_spreadsheets
from analysis.study.decisions import spell
from analysis.versions.folders import Version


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
    """`agreement` is the ARI on the samples in both versions; NaN if there are none."""

    before: Snapshot
    values: pd.DataFrame
    moved: pd.DataFrame
    matching: dict[int, int]
    agreement: float
    n_shared: int
    n_added: int
    n_removed: int
    metagenes: pd.DataFrame

    def lines(self) -> list[str]:
        lines = [f"{v.what}: {v.before} → {v.after}" for v in self.values.itertuples()]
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
    """Read a version's table as text."""
    path = version.folder / "tables" / f"{name}.csv"
    try:
        return from_spreadsheets(pd.read_csv(path, dtype=str, keep_default_na=False))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({error}). Restore the version folder.") from None


def stored_snapshot(version: Version) -> Snapshot:
    manifest, stable = version.manifest, set()
    try:
        if "tables/metagenes.csv" in manifest["outputs"]:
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
    values = [
        *_differences(
            "", *({k: v for k, v in s.params.items() if k != CHOSEN} for s in (before, after))
        ),
        *_differences(
            "input ", *({k: v[:12] for k, v in s.inputs.items()} for s in (before, after))
        ),
        *_differences("software ", before.software, after.software),
        *_differences("result ", *(_rounded(s.results) for s in (before, after))),
    ]
    old, new = before.clusters.align(after.clusters, join="inner")
    matching = match_clusters(old.to_numpy(), new.to_numpy())
    moved = old.map(matching | {NOISE: NOISE}) != new
    features = [(*feature, "gained") for feature in sorted(after.metagenes - before.metagenes)]
    features += [(*feature, "lost") for feature in sorted(before.metagenes - after.metagenes)]
    return Changes(
        before,
        pd.DataFrame(values, columns=["what", "before", "after"]),
        pd.DataFrame({"before": old[moved], "after": new[moved]}).reset_index(names="sample"),
        matching,
        adjusted_rand(old.to_numpy(), new.to_numpy()) if len(old) else float("nan"),
        len(old),
        len(after.clusters) - len(new),
        len(before.clusters) - len(old),
        pd.DataFrame(features, columns=["layer", "feature", "change"]),
    )


def _rounded(results: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: f"{value:.3g}" if isinstance(value, float) else value for key, value in results.items()
    }


def _differences(
    prefix: str, before: Mapping[str, Any], after: Mapping[str, Any]
) -> Iterator[tuple[str, str, str]]:
    def shown(value: Any) -> str:
        return "present" if isinstance(value, dict) else "absent" if value is None else spell(value)

    for key in {**before, **after}:
        old, new = before.get(key), after.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differences(f"{prefix}{key}.", old, new)
        elif old != new:
            yield prefix + key, shown(old), shown(new)
