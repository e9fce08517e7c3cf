"""UMAP as GAUDI uses it, and the alignment of its layouts."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from analysis.compute.tasks import derive_seeds, run_tasks
from analysis.methods.clustering.base import as_picture
from analysis.methods.components import side_by_side
from analysis.methods.neighbours import neighbour_graph
from analysis.methods.stability import at_most
from analysis.params.settings import Integration

PICTURE_CELLS = 20_000
_DRAWN_LINKS = 15


def embed_layers(
    matrices: Sequence[np.ndarray],
    settings: Integration,
    seed: int,
    graphs: Sequence[sparse.csr_matrix] | None = None,
) -> list[np.ndarray]:
    """Embed each layer on its own, so that a wide layer counts no more than a narrow one."""
    graphs = graphs or [neighbour_graph(settings.n_neighbors, matrix) for matrix in matrices]
    seeds = derive_seeds(seed, "layers", len(matrices))
    return [
        layout(matrix, graph, settings.layer_dims, settings.min_dist, layer_seed)
        for matrix, graph, layer_seed in zip(matrices, graphs, seeds, strict=True)
    ]


def embed_jointly(embeddings: Sequence[np.ndarray], settings: Integration, seed: int) -> np.ndarray:
    joined = np.hstack(embeddings)
    return layout(joined, neighbour_graph(settings.n_neighbors, joined), 2, settings.min_dist, seed)


def picture(points: np.ndarray, names: pd.Index, n_neighbors: int, seed: int) -> pd.DataFrame:
    """Return a UMAP to draw on. Of many cells it has a random sample, and NaN for the others."""
    shown = at_most(PICTURE_CELLS, len(points), seed)
    [embedding] = run_tasks("UMAP of the cells", _picture, [points[shown]], n_neighbors, seed)
    return as_picture(embedding, names[shown]).reindex(names)


def _picture(n_neighbors: int, seed: int, points: np.ndarray) -> np.ndarray:
    return layout(points, neighbour_graph(n_neighbors, points), 2, 0.5, seed)  # scanpy's min_dist


def strongest_links(network: Any) -> sparse.csr_matrix:
    """Keep as many of each sample's links as UMAP would, since a layout's time goes with them."""
    graph = sparse.csr_matrix(network, dtype=np.float32, copy=True)
    for weights in np.split(graph.data, graph.indptr[1:-1]):
        weights[np.argsort(-weights, kind="stable")[_DRAWN_LINKS:]] = 0
    graph.eliminate_zeros()
    return graph


def draw_graph(graph: sparse.csr_matrix, matrices: Sequence[np.ndarray], seed: int) -> np.ndarray:
    """Lay out a method's own graph, with its weights scaled and joined as UMAP's are."""
    graph = sparse.diags(1 / graph.max(1).toarray().ravel().clip(1e-12)) @ graph
    graph = sparse.csr_matrix(graph + graph.T - graph.multiply(graph.T), dtype=np.float32)
    return layout(np.nan_to_num(side_by_side(matrices)), graph, 2, 0.5, seed)


def layout(
    points: np.ndarray, graph: sparse.csr_matrix, dimensions: int, min_dist: float, seed: int
) -> np.ndarray:
    """Lay out a ready graph with UMAP's classic optimiser, from a spectral start."""
    from umap.umap_ import simplicial_set_embedding

    a, b = curve(min_dist)
    embedding, _ = simplicial_set_embedding(
        points,
        graph.copy(),
        min(dimensions, len(points) - 2),
        initial_alpha=1.0,
        a=a,
        b=b,
        gamma=1.0,
        negative_sample_rate=5,
        n_epochs=epochs(len(points)),
        init="spectral",
        random_state=np.random.RandomState(seed),
        metric="euclidean",
        metric_kwds={},
        densmap=False,
        densmap_kwds={},
        output_dens=False,
        compatibility_layout=True,
        optimizer="compatibility",
    )
    return np.asarray(embedding)


def epochs(n_points: int) -> int:
    """Return the default of both uwot and umap-learn."""
    return 500 if n_points <= 10_000 else 200


@cache
def curve(min_dist: float) -> tuple[np.float32, np.float32]:
    """Return UMAP's a and b in the layout's own precision, which saves a fifth of its time."""
    from umap.umap_ import find_ab_params

    a, b = find_ab_params(1.0, min_dist)
    return np.float32(a), np.float32(b)


def align(embeddings: np.ndarray, reference: int) -> np.ndarray:
    """Turn and flip the runs onto one another, with the first axis along their widest spread.

    Nothing is rescaled, because XGBoost's gamma is in UMAP's units. One run is left as it is.
    """
    if len(embeddings) == 1:
        return embeddings
    runs = embeddings - embeddings.mean(1, keepdims=True)
    target = runs[reference]
    for _ in range(2):
        left, _, right = np.linalg.svd(runs.transpose(0, 2, 1) @ target)
        runs = runs @ (left @ right)
        target = np.median(runs, axis=0)
    target = target - target.mean(0)
    axes = np.linalg.svd(target, full_matrices=False)[2].T
    axes *= np.where(((target @ axes) ** 3).sum(0) < 0, -1, 1)
    return np.asarray(runs @ axes)
