"""Leiden clustering of a neighbour graph, and how cleanly its clusters part."""

import random
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from analysis.methods.partitions import by_falling_size

_FITS_IN_CACHE = 10_000


def leiden_labels(
    graph: sparse.csr_matrix,
    resolutions: Sequence[float],
    seed: int,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """Return one row of labels for each resolution, all from one igraph graph.

    `start` holds labels to begin with, and 0 for each cell that begins alone.
    """
    import igraph

    order, edges = _edges(graph)
    del graph  # the caller's temporary would otherwise outlive the clustering
    # igraph takes Python numbers, which a memoryview makes one at a time.
    pairs = zip(memoryview(edges.row), memoryview(edges.col), strict=True)
    network, weights = igraph.Graph(n=len(order), edges=pairs), memoryview(edges.data)
    restore = np.argsort(order)
    initial = None
    if start is not None:
        alone = start.max() + np.cumsum(start == 0)
        initial = (np.where(start == 0, alone, start) - 1)[order].tolist()
    labels = []
    try:
        for resolution in resolutions:
            # Reseeding makes each resolution's result independent of the others listed.
            igraph.set_random_number_generator(random.Random(seed))
            found = network.community_leiden(
                "modularity", weights, resolution, initial_membership=initial, n_iterations=2
            )
            labels.append(by_falling_size(np.array(found.membership)[restore] + 1))
    finally:
        igraph.set_random_number_generator(random)
    return np.stack(labels)


def _edges(graph: sparse.csr_matrix) -> tuple[np.ndarray, sparse.coo_matrix]:
    """Return an order of the vertices, and each edge once, between places in that order."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    order = np.arange(graph.shape[0])
    if len(order) > _FITS_IN_CACHE:
        # With neighbours close together in memory, igraph needs a fifth less time.
        order = reverse_cuthill_mckee(graph, symmetric_mode=True)
        graph = graph[order][:, order].sorted_indices()
    return order, sparse.triu(graph, k=1, format="coo")


def separation(graph: sparse.csr_matrix, labels: np.ndarray) -> float:
    """Return Newman's assortativity: 1 if no edge joins two clusters, 0 if edges ignore them.

    r = (share of weight within clusters - e) / (1 - e), where e is the share expected by chance.
    """
    if labels.max() < 2:
        return 0.0
    edges = graph.tocoo()
    weight = edges.data / edges.data.sum(dtype=float)
    chance = (np.bincount(labels[edges.row], weight) ** 2).sum()
    between = weight[labels[edges.row] != labels[edges.col]].sum()
    return float(1 - between / (1 - chance))
