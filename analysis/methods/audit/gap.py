"""Whether there is a gap between two clusters, in samples that did not help to find it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from analysis.compute.tasks import run_tasks
from analysis.methods import discriminant
from analysis.methods.components import scores, side_by_side
from analysis.methods.neighbours import search
from analysis.methods.stability import at_most

DEEP = 0.6
LEVEL = 0.01
_MOST_PROJECTED = 5_000
# A path explains at least this share of the distances along the graph.
_PATH = 0.85


class Gap(NamedTuple):
    """`ratio` is M / sqrt(L R): the samples midway, against those at the clusters' medians.

    It is 1 or more in any log-concave cloud, which is what `p` tests.
    `positions` run from the first cluster to the second, and `in_second` says whose they are.
    """

    ratio: float
    p: float
    along_path: bool
    positions: np.ndarray
    in_second: np.ndarray

    @property
    def is_clear(self) -> bool:
        return self.ratio <= DEEP and self.p <= LEVEL


def neighbouring_pairs(matrices: Sequence[np.ndarray], labels: np.ndarray) -> list[tuple[int, int]]:
    """Pair each cluster with the two nearest and the one that it touches most, and connect all."""
    from scipy.sparse.csgraph import minimum_spanning_tree
    from scipy.spatial.distance import cdist

    rows = discriminant.thinned(labels)
    names = np.unique(labels[rows])
    if len(names) < 2:
        return []
    points = side_by_side([matrix[rows] for matrix in matrices])
    members = (labels[rows] == names[:, None]) * 1.0
    centres = members @ np.nan_to_num(points) / (members @ ~np.isnan(points)).clip(1)
    apart = cdist(centres, centres) + 1e-9 - np.eye(len(names)) * 1e-9
    linked = minimum_spanning_tree(apart).toarray() > 0
    np.put_along_axis(linked, np.argsort(apart, axis=1, kind="stable")[:, 1:3], True, axis=1)
    # The halves of a long group can have centres farther apart than those of other groups.
    own = members.argmax(0)
    near = search(np.where(np.isnan(points), centres[own], points), 11).indices
    touches = members @ (own[near][..., None] == np.arange(len(names))).sum(1)
    np.fill_diagonal(touches, 0)
    linked |= (touches > 0) & (touches == touches.max(1, keepdims=True))
    return [(int(names[a]), int(names[b])) for a, b in np.argwhere(np.triu(linked | linked.T, 1))]


def measure_gaps(
    matrices: Sequence[np.ndarray],
    labels: np.ndarray,
    patients: np.ndarray,
    pairs: Sequence[tuple[int, int]],
) -> dict[tuple[int, int], Gap]:
    """A task gets only its pair's samples, so it is found in the cache whatever the others are."""
    items = []
    for pair in pairs:
        rows = np.flatnonzero(np.isin(labels, pair))
        smaller = min((labels[rows] == cluster).sum() for cluster in pair)
        rows = rows[at_most(max(_MOST_PROJECTED, 100 * len(rows) // smaller), len(rows), 0)]
        items.append(
            ([matrix[rows] for matrix in matrices], labels[rows] == pair[1], patients[rows])
        )
    return dict(zip(pairs, run_tasks("Gaps between clusters", _gap, items), strict=True))


def _gap(item: tuple[list[np.ndarray], np.ndarray, np.ndarray]) -> Gap:
    """Project held-out samples onto a discriminant, and count them in three equal windows.

    The folds do not follow the master seed, so neither does the answer.
    """
    matrices, second, patients = item
    # A patient counts once in a cluster, however many samples they gave.
    _, visit, visits = np.unique(2 * patients + second, return_inverse=True, return_counts=True)
    weights = 1 / visits[visit]
    if min(weights[second].sum(), weights[~second].sum()) < 2.5:
        return Gap(np.nan, 1, False, np.zeros(0), np.zeros(0, dtype=bool))
    fitted = discriminant.thinned(second + 1)
    points = discriminant.own_components(matrices, fitted)
    repeats = []
    for seed in range(5 if len(second) < 300 else 1):
        found, spans = discriminant.held_out(points, second * 1, fitted, patients, seed)
        with np.errstate(all="ignore"):
            repeats.append(np.nan_to_num(found[:, 1] / spans[:, 1], posinf=0, neginf=0))
    counts = np.mean([_windows(positions, second, weights) for positions in repeats], axis=0)
    gap = _tested(counts, False, repeats[0], second)
    if gap.ratio < 1 and (path := _along_path(points[fitted], second[fitted])) is not None:
        # Seen from the side, a bend piles samples up at both of its ends.
        stands_for = np.bincount(second, weights) / np.bincount(second[fitted], weights[fitted])
        counts = _windows(path, second[fitted], weights[fitted] * stands_for[second[fitted] * 1])
        bent = _tested(counts, True, path, second[fitted])
        return bent if bent.ratio > gap.ratio else gap
    return gap


def _windows(positions: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    low, high = np.median(positions[~second]), np.median(positions[second])
    if high <= low:  # the held-out samples do not even fall on their own sides
        return np.array([1.0, 2.0, 1.0])
    centres = np.linspace(low, high, 3)[:, None]
    return np.asarray((np.abs(positions - centres) < (high - low) / 4) @ weights)


def _tested(counts: np.ndarray, along_path: bool, positions: np.ndarray, second: np.ndarray) -> Gap:
    ratio = float(counts[1] / np.sqrt(max(counts[0] * counts[2], 1e-9)))
    return Gap(min(ratio, 2), gap_p(counts), along_path, positions.astype(np.float32), second)


def gap_p(counts: np.ndarray) -> float:
    """Test M >= sqrt(L R), by the signed root of the Poisson likelihood ratio."""
    from scipy.special import ndtr

    left, middle, right = counts = counts + 1e-9
    # The null's best fit moves t samples from the middle to each side: (M - 2t)² = (L + t)(R + t).
    b = 4 * middle + left + right
    moved = (b - np.sqrt(b**2 - 12 * (middle**2 - left * right))) / 6
    expected = (counts + moved * np.array([1, -2, 1])).clip(1e-12)
    deviance = 2 * (counts * np.log(counts / expected)).sum()
    return float(ndtr(np.sign(moved) * np.sqrt(max(deviance, 0))))


def _along_path(points: np.ndarray, second: np.ndarray) -> np.ndarray | None:
    """Return positions along the neighbour graph (Isomap), if the samples lie on one thin path."""
    from scipy.linalg import eigh
    from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
    from scipy.spatial.distance import cdist

    components = scores(np.nan_to_num(points))[:, : discriminant.COMPONENTS]
    variances = components.var(0)
    signal = components[:, : max((variances > 3 * np.median(variances)).sum(), 2)]
    apart, n = cdist(signal, signal) + 1e-9, len(points)
    if n < 20:
        return None
    ordered = np.sort(apart, axis=1)
    # Clusters that share no neighbours, even widely drawn, lie on no common path.
    if not (apart <= ordered[:, [max(15, n // 10)]])[second[:, None] != second].any():
        return None
    near = apart <= ordered[:, [max(5, n // 20)]]
    graph = np.maximum(apart * near, minimum_spanning_tree(apart).toarray())
    squared = shortest_path(graph, directed=False) ** 2
    inner = (squared.mean(0) + squared.mean(1)[:, None] - squared - squared.mean()) / 2
    sizes, vectors = eigh(inner, subset_by_index=(n - 6, n - 1))
    coordinates = vectors * np.sqrt(sizes.clip(0))
    # Two distant balls lie on a line too, so the path must be thin within each cluster.
    within = coordinates[second].var(0) + coordinates[~second].var(0)
    if not within[-1] > _PATH * within.sum():
        return None
    path = coordinates[:, -1]
    return np.asarray(path / (path[second].mean() - path[~second].mean() or 1))
