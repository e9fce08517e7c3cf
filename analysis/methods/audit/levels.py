"""The coarser and finer levels of a clustering, made by merging and splitting at gaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.compute.tasks import run_tasks
from analysis.methods.audit.gap import DEEP, Gap, measure_gaps, neighbouring_pairs
from analysis.methods.clustering.fused import FusedRecipe
from analysis.methods.partitions import by_falling_size, cross_counts
from analysis.params.settings import FusedGraph

FINER = 3
_SMALLEST_SPLIT = 12

type Gaps = dict[tuple[int, int], Gap]


@dataclass(frozen=True)
class Tree:
    """`labels` has a column for each number of clusters, and `table` a row.

    `divisible` is a reported cluster that a clear gap parts in two, if there is one.
    """

    labels: pd.DataFrame
    table: pd.DataFrame
    divisible: int | None


class _Measured:
    """Gaps between groups of samples, each measured once however the groups are numbered."""

    def __init__(self, matrices: Sequence[np.ndarray], patients: np.ndarray) -> None:
        self.matrices, self.patients = matrices, patients
        self.known: dict[frozenset[tuple[int, int]], Gap] = {}

    def __call__(self, labels: np.ndarray, pairs: Sequence[tuple[int, int]] | None = None) -> Gaps:
        pairs = neighbouring_pairs(self.matrices, labels) if pairs is None else pairs
        # In a tree, a group is known by its first sample and its size.
        names, first, sizes = np.unique(labels, return_index=True, return_counts=True)
        group = dict(zip(names, zip(first, sizes, strict=True), strict=True))
        keys = {pair: frozenset(group[cluster] for cluster in pair) for pair in pairs}
        new = [pair for pair in pairs if keys[pair] not in self.known]
        for pair, gap in measure_gaps(self.matrices, labels, self.patients, new).items():
            self.known[keys[pair]] = gap
        return {pair: self.known[keys[pair]] for pair in pairs}


def _weakness(gap: Gap) -> tuple[bool, float]:
    return not gap.is_clear, float(np.nan_to_num(gap.ratio, nan=9))


def coarser(labels: np.ndarray, gaps_of: _Measured) -> Iterator[tuple[np.ndarray, Gaps]]:
    """Yield the labels with their gaps, then merge across the shallowest, down to one cluster."""
    while True:
        yield labels, (gaps := gaps_of(labels))
        if not gaps:
            return
        keep, merge = max(gaps, key=lambda pair: _weakness(gaps[pair]))
        labels = by_falling_size(np.where(labels == merge, keep, labels))


def merged(matrices: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """Merge neighbours until a clear gap parts every two."""
    from scipy.cluster.hierarchy import DisjointSet

    gaps_of, chain = _Measured(matrices, np.arange(len(labels))), DisjointSet(np.unique(labels))
    for pair, gap in gaps_of(labels).items():
        if gap.ratio > DEEP:
            chain.merge(*pair)
    # Long stretches of a winding path can seem parted where its short ones all touch.
    if chain.n_subsets == 1:
        return np.ones_like(labels)
    levels = coarser(labels, gaps_of)
    return next(level for level, gaps in levels if all(gap.is_clear for gap in gaps.values()))


def finer(labels: np.ndarray, gaps_of: _Measured) -> Iterator[tuple[np.ndarray, Gaps]]:
    """Halve each cluster on its own graph, keep the split with the clearest gap, and repeat."""
    while True:
        members = [np.flatnonzero(labels == c) for c in range(1, labels.max() + 1)]
        members = [rows for rows in members if len(rows) >= _SMALLEST_SPLIT]
        items = [[matrix[rows] for matrix in gaps_of.matrices] for rows in members]
        splits = []
        for rows, halves in zip(members, run_tasks("Finer clusters", _halve, items), strict=True):
            if halves.max() > 1:
                split, pair = labels.copy(), (int(labels[rows[0]]), int(labels.max()) + 1)
                split[rows[halves > 1]] = pair[1]
                splits.append((gaps_of(split, [pair])[pair].p, split))
        if not splits:
            return
        labels = by_falling_size(min(splits, key=lambda each: each[0])[1])
        yield labels, gaps_of(labels)


def _halve(matrices: list[np.ndarray]) -> np.ndarray:
    return FusedRecipe(FusedGraph()).recluster(matrices, 0, np.array([1, 2]))


def grow_tree(
    matrices: Sequence[np.ndarray], clusters: pd.Series, patients: np.ndarray, n_finer: int = FINER
) -> Tree:
    """Go down to two clusters, and up by `n_finer` more."""
    labels, gaps_of = clusters.to_numpy(), _Measured(matrices, patients)
    steps = range(n_finer)
    up = [level for _, level in zip(steps, finer(labels, gaps_of), strict=False)]
    levels = [
        level
        for level in [*list(coarser(labels, gaps_of))[::-1], *up]
        if level[1] or level[0] is labels
    ]
    rows = [
        (
            level.max(),
            len(gaps),
            sum(gap.is_clear for gap in gaps.values()),
            max((_weakness(gap)[1] for gap in gaps.values()), default=np.nan),
            bool(gaps) and all(gap.is_clear for gap in gaps.values()),
            level is labels,
        )
        for level, gaps in levels
    ]
    table = pd.DataFrame(
        rows,
        columns=["n_clusters", "n_pairs", "n_separated", "largest_gap_ratio", "holds", "reported"],
    )
    columns = pd.Index(table.n_clusters, name="n_clusters")
    table["largest_gap_ratio"] = table.largest_gap_ratio.clip(upper=2)
    return Tree(
        pd.DataFrame(np.column_stack([level for level, _ in levels]), clusters.index, columns),
        table,
        _divisible(labels, *up[0]) if up else None,
    )


def _divisible(labels: np.ndarray, split: np.ndarray, gaps: Gaps) -> int | None:
    parent = cross_counts(split, labels).argmax(1)
    halves = (
        int(parent[a]) for (a, b), gap in gaps.items() if parent[a] == parent[b] and gap.is_clear
    )
    return next(halves, None)
