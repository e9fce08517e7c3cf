"""Nearest neighbours, and the graph that UMAP and Leiden both build on them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from analysis.compute.tasks import run_tasks

EXACT_CELLS = 100_000
_ROWS_A_TASK = 5_000


class Neighbours(NamedTuple):
    """One row a point, nearest first. The first neighbour of a point is the point itself."""

    indices: np.ndarray
    distances: np.ndarray


def search(points: np.ndarray, k: int, rows: np.ndarray | None = None) -> Neighbours:
    """Find the `k` nearest points (at most n - 1) of the given rows, or of all."""
    from sklearn.neighbors import NearestNeighbors

    rows = np.arange(len(points)) if rows is None else rows
    k = min(k, len(points) - 1)
    # A tree only pays in few dimensions.
    algorithm = "kd_tree" if points.shape[1] <= 8 else "brute"
    finder = NearestNeighbors(n_neighbors=k, algorithm=algorithm).fit(points)
    distances, indices = finder.kneighbors(points[rows])
    return _self_first(indices, distances, rows)


def approximate_search(k: int, points: np.ndarray) -> Neighbours:
    """Search as scanpy does in large data, at a cost that does not grow with the square of n."""
    from pynndescent import NNDescent

    indices, distances = NNDescent(points, n_neighbors=k, random_state=0, n_jobs=1).neighbor_graph
    return _self_first(indices, distances, np.arange(len(points)))


def wide_search(points: np.ndarray, k: int) -> Neighbours:
    """Search all the points on all cores, and approximately if they are very many."""
    if len(points) > EXACT_CELLS:
        return run_tasks("Neighbours", approximate_search, [points], k)[0]
    blocks = np.array_split(np.arange(len(points)), 2 * -(-len(points) // (2 * _ROWS_A_TASK)))
    parts = run_tasks("Neighbours", search, blocks, points, k)
    return Neighbours(*map(np.vstack, zip(*parts, strict=True)))


def _self_first(indices: np.ndarray, distances: np.ndarray, rows: np.ndarray) -> Neighbours:
    """Among identical points a search returns any, but UMAP needs the point itself first."""
    k = indices.shape[1]
    for row in np.flatnonzero(indices[:, 0] != rows):
        others = indices[row] != rows[row]
        indices[row, 1:] = indices[row, others][: k - 1]
        distances[row, 1:] = distances[row, others][: k - 1]
    indices[:, 0], distances[:, 0] = rows, 0
    return Neighbours(indices.astype(np.int32), distances.astype(np.float32))


def restrict(points: np.ndarray, wide: Neighbours, drawn: np.ndarray, k: int) -> Neighbours:
    """Equal `search(points[drawn], k)`, by filtering one wider search of all the points."""
    k = min(k, len(drawn) - 1)
    position = np.full(len(points), -1, dtype=np.int32)
    position[drawn] = np.arange(len(drawn))
    candidates = position[wide.indices[drawn]]
    first = np.argsort(candidates < 0, axis=1, kind="stable")[:, :k]
    indices = np.take_along_axis(candidates, first, axis=1)
    distances = np.take_along_axis(wide.distances[drawn], first, axis=1)
    short = np.flatnonzero(indices[:, -1] < 0)
    if short.size:
        indices[short], distances[short] = search(points[drawn], k, short)
    return Neighbours(indices, distances)


def connectivities(neighbours: Neighbours) -> sparse.csr_matrix:
    """Weight the neighbour graph as UMAP and scanpy do."""
    from umap.umap_ import fuzzy_simplicial_set

    n, k = neighbours.indices.shape
    graph, *_ = fuzzy_simplicial_set(
        np.empty((n, 0)),
        k,
        None,
        "euclidean",
        knn_indices=neighbours.indices,
        knn_dists=neighbours.distances,
        compatibility_layout=True,
    )
    return sparse.csr_matrix(graph)


def neighbour_graph(n_neighbors: int, points: np.ndarray) -> sparse.csr_matrix:
    return connectivities(search(points, n_neighbors))
