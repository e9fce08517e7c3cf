"""From the evidence on each cluster and each pair to one verdict."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from analysis.methods.audit.gap import DEEP, LEVEL
from analysis.params.settings import ALPHA

type Grade = Literal["supported", "partly supported", "not supported"]

# Skewed and heavy-tailed clouds beat their rotations too, but seldom by this much modularity.
EXCESS = 0.07


@dataclass(frozen=True)
class Judgement:
    """`islands` groups the clusters that no gap parts, and `merges` those that are not distinct."""

    overall: Grade
    clusters: list[str]
    pairs: list[str]
    islands: list[list[int]]
    merges: list[list[int]]


def judge(stable: pd.Series, pairs: pd.DataFrame, beats_cloud: bool) -> Judgement:
    """`stable` is by cluster. `pairs` has the gap test, and the clusters that a cause `accused`."""
    grades = []
    for pair in pairs.itertuples():
        both_stable = stable[pair.cluster_a] and stable[pair.cluster_b]
        if pair.accused:
            grades.append("confounded")
        elif pair.gap_ratio <= DEEP and pair.p_gap <= LEVEL:
            grades.append("separated")
        elif both_stable and beats_cloud and pair.p_cloud <= ALPHA and pair.excess >= EXCESS:
            grades.append("overlapping")
        else:
            grades.append("not distinct")
    graded = pairs.assign(grade=grades)
    # A cluster that a cause accuses alone, such as one of outliers, has no say about the others.
    discounted = discounted_in(pairs)
    accused = {cluster for clusters in pairs.accused for cluster in clusters}
    counted = [cluster for cluster in stable.index if cluster not in discounted]
    graded = graded[graded.cluster_a.isin(counted) & graded.cluster_b.isin(counted)]
    # The ends of a gradient are far apart too, so a gap counts only if no other cluster bridges it.
    islands = _joined(counted, graded[graded.grade != "separated"])
    apart = len(islands) > 1
    alone = {island[0] for island in islands if len(island) == 1 and apart}
    overlapping = graded[graded.grade == "overlapping"]
    merges = [
        group
        for group in _joined(counted, graded[graded.grade == "not distinct"])
        if len(group) > 1
    ]
    clusters = [
        "confounded"
        if cluster in accused
        else "supported"
        if cluster in alone and stable[cluster]
        else "partly supported"
        if cluster in {*overlapping.cluster_a, *overlapping.cluster_b}
        and not any(cluster in group for group in merges)
        else "not supported"
        for cluster in stable.index
    ]
    # Two ends that overlap count for nothing if they are to be merged with what lies between.
    any_apart = any(
        not any({a, b} <= set(group) for group in merges)
        for a, b in zip(overlapping.cluster_a, overlapping.cluster_b, strict=True)
    )
    overall: Grade = "not supported"
    if clusters and set(clusters) == {"supported"}:
        overall = "supported"
    elif any_apart or (apart and stable[counted].any()):
        overall = "partly supported"
    return Judgement(overall, clusters, grades, islands, merges)


def discounted_in(pairs: pd.DataFrame) -> set[int]:
    return {c for pair in pairs.itertuples() if pair.singly for c in pair.accused}


def _joined(clusters: list[int], pairs: pd.DataFrame) -> list[list[int]]:
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(clusters)
    for a, b in zip(pairs.cluster_a, pairs.cluster_b, strict=True):
        groups.merge(a, b)
    return sorted(sorted(map(int, group)) for group in groups.subsets())
