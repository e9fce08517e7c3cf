"""One neighbour graph for all the layers, in which a sample has a say in those that it has."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from analysis.methods.components import has_layer, leading, scores, whole_rows
from analysis.methods.neighbours import search
from analysis.methods.partitions import NOISE
from analysis.methods.stability import at_most
from analysis.params.settings import FusedGraph

_DEFAULT = FusedGraph()


def neighbours_for(n: int, settings: FusedGraph = _DEFAULT) -> int:
    """With few samples, 20 would reach across every cluster."""
    wanted = (
        np.clip(round(n**0.5), 20, 50) if settings.n_neighbors == "auto" else settings.n_neighbors
    )
    return max(min(int(wanted), n // 3), 2)


def fused_graph(
    matrices: Sequence[np.ndarray], settings: FusedGraph = _DEFAULT
) -> sparse.csr_matrix:
    """Average the layers' neighbour graphs, in each of which a sample's links sum to 1."""
    n = len(matrices[0])
    total = sparse.csr_matrix((n, n))
    for matrix in matrices:
        if len(rows := np.flatnonzero(has_layer(matrix))) < 4:
            continue
        points = scores(matrix[rows])[:, : settings.n_components]
        # The root tempers the leading components, and unit length an outlier's pull.
        points /= np.sqrt(np.linalg.norm(points, axis=0)).clip(1e-12)
        points /= np.linalg.norm(points, axis=1, keepdims=True).clip(1e-12)
        indices, distances = (
            part[:, 1:] for part in search(points, neighbours_for(len(rows), settings) + 1)
        )
        squared = distances.astype(float) ** 2
        local = squared.mean(1)
        width = (local[:, None] + local[indices] + squared) / 6 + 1e-9  # SNF's kernel
        weights = np.exp(-0.5 * (squared / width) ** 2) / width
        weights /= weights.sum(1, keepdims=True)
        links = np.repeat(rows, indices.shape[1]), rows[indices].ravel()
        total += sparse.csr_matrix((weights.ravel(), links), (n, n))
    total = sparse.diags(1 / np.asarray(total.sum(1)).ravel().clip(1e-12)) @ total
    return sparse.csr_matrix((total + total.T) / 2)


def modularity(graph: sparse.csr_matrix, labels: np.ndarray, resolution: float = 1) -> float:
    """Return the share of the links within clusters, less that of chance. Noise is in none."""
    edges = graph.tocoo()
    weight, own = edges.data / edges.data.sum(), labels[edges.row]
    within = weight[(own == labels[edges.col]) & (own != NOISE)].sum()
    return float(within - resolution * (np.bincount(own, weight)[1:] ** 2).sum())


def links_to(matrices: Sequence[np.ndarray], known: np.ndarray) -> sparse.csr_matrix:
    """Return each sample's weights on the known ones, which for those is on themselves."""
    if known.all():
        return sparse.identity(len(known), format="csr")
    graph = fused_graph(matrices)
    reach = graph[:, known] + 0.01 * graph @ graph[:, known]  # two steps, where one reaches none
    reach = sparse.diags(~known / np.asarray(reach.sum(1)).ravel().clip(1e-12)) @ reach
    return sparse.csr_matrix(reach + sparse.identity(len(known), format="csr")[:, known])


def vote(links: sparse.csr_matrix, labels: np.ndarray) -> np.ndarray:
    return np.asarray((links @ np.eye(labels.max() + 1)[labels]).argmax(1))


def placed(links: sparse.csr_matrix, labels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Put each sample amid the neighbours whose cluster it takes, not in a gap between clusters."""
    own = sparse.csr_matrix(links.multiply(vote(links, labels)[:, None] == labels))
    return np.asarray(own @ points / np.asarray(own.sum(1)).clip(1e-12))


def usable_rows(matrices: Sequence[np.ndarray], most: int | None = None) -> np.ndarray:
    """Mark the samples that have every layer, or a fixed sample of `most` of them."""
    whole = np.flatnonzero(whole_rows(matrices))
    kept = whole[at_most(most, len(whole), 0)] if most and len(whole) else whole
    return np.isin(np.arange(len(matrices[0])), kept)


def on_whole_rows(
    matrices: Sequence[np.ndarray],
    cluster: Callable[[list[np.ndarray]], np.ndarray],
    most: int | None = None,
) -> np.ndarray:
    """Cluster the `usable_rows`, and give the other samples their neighbours' cluster."""
    used = usable_rows(matrices, most)
    if used.sum() < 5:
        return np.full(len(used), NOISE)
    return vote(links_to(leading(matrices), used), cluster([matrix[used] for matrix in matrices]))
