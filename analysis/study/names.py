"""The user's names for clusters, which must stay with the samples that they were meant for."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from analysis.errors import InputError
from analysis.methods.clustering.base import Clustering
from analysis.methods.partitions import jaccard_matrix
from analysis.versions.changes import read_table
from analysis.versions.folders import Version

_SAME = 0.5


def checked_names(
    clustering: Clustering, names: Mapping[int, str], history: Sequence[Version]
) -> Clustering:
    """A number must mean what it did in the latest version, or its name what it did in any."""
    clusters = clustering.clusters
    if unknown := sorted(set(names) - set(range(1, clusters.max() + 1))):
        raise InputError(
            f"cluster_names: there is no cluster {unknown[0]}; this study has {clusters.max()}. "
            "Run once with `--set cluster_names=null`, and name the clusters of that version."
        )
    earlier = []
    for version in reversed(history if names else []):
        with suppress(InputError, KeyError):
            table = read_table(version, "clusters").set_index("sample")
            if table.index.isin(clusters.index).any():
                earlier.append((version.label, table))
    for number, name in names.items() if earlier else []:
        (label, latest), borne = earlier[0], [t["name"] == name for _, t in earlier if "name" in t]
        meant = [
            *[members for members in borne if members.any()][:1],
            latest.cluster == str(number),
        ]
        if number not in (matches := [_counterpart(members, clusters) for members in meant]):
            now = f"are now cluster {matches[0]}" if matches[0] else "no longer form one cluster"
            raise InputError(
                f"cluster_names: {name!r} would land on other samples than in {label}, which "
                f"{now}. Run once with `--set cluster_names=null`, and name the clusters of that "
                "version."
            )
    return replace(clustering, names={**clustering.names, **names})


def _counterpart(members: pd.Series, clusters: pd.Series) -> int:
    members, clusters = members.align(clusters, join="inner")
    overlaps = jaccard_matrix(members.to_numpy(int), clusters.to_numpy())[-1]
    return int(overlaps.argmax()) if overlaps.max() >= _SAME else 0
