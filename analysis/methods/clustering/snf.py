"""Similarity network fusion with spectral clustering (Wang et al., Nat Methods 11:333, 2014)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from analysis import limits
from analysis.compute.tasks import derive_seeds, run_tasks
from analysis.errors import InputError
from analysis.methods.clustering import base
from analysis.methods.clustering.embedding import draw_graph, strongest_links
from analysis.methods.components import as_matrices, layer_scores, leading
from analysis.methods.graph import links_to, on_whole_rows, placed, usable_rows, vote
from analysis.methods.partitions import by_falling_size
from analysis.params.settings import SEED, Fusion, checked_seed

ITERATIONS = 20


@dataclass(frozen=True)
class FusionRecipe:
    settings: Fusion

    def network(self, matrices: Sequence[np.ndarray]) -> np.ndarray:
        k = min(self.settings.n_neighbors, most_neighbours(len(matrices[0])))
        return fuse([affinity(matrix, k, self.settings.mu) for matrix in matrices], k)

    def recluster(self, matrices: Sequence[np.ndarray], seed: int, like: np.ndarray) -> np.ndarray:
        def cluster(whole: list[np.ndarray]) -> np.ndarray:
            k = int(np.clip(base.count_clusters(like), 2, len(whole[0]) - 2))
            return _spectral(self.network(whole), self.settings.changed(n_clusters=k), seed)

        return on_whole_rows(matrices, cluster, limits.MAX_SNF_SAMPLES)


def snf(
    layers: Mapping[str, pd.DataFrame], *, seed: int = SEED, **settings: Any
) -> base.Clustering:
    """Fuse the layers' similarity networks, and cut the result where its eigengap is widest.

    `settings` are the keys of `snf` in the params file: n_neighbors, mu, n_clusters, max_clusters.
    """
    recipe = FusionRecipe(chosen := Fusion.of(settings))
    samples, frames = as_matrices(layers)
    matrices = layer_scores(frames)
    used = base.enough(usable_rows(matrices, limits.MAX_SNF_SAMPLES), "SNF")
    check_size(chosen, used.sum())
    [(labels, network, links)] = run_tasks(
        "Network fusion", _run, [matrices], recipe, used, checked_seed(seed)
    )
    draw = partial(
        _picture, network, [m[used] for m in leading(matrices)], links, labels, samples, seed
    )
    labels = by_falling_size(vote(links, labels))
    how = "chosen by the eigengap" if chosen.n_clusters == "auto" else "set beforehand"
    return base.Clustering(
        method="snf",
        name="SNF",
        description=(
            f"Similarity network fusion (SNF) [@snf] used up to {chosen.n_neighbors} neighbours "
            f"and μ = {chosen.mu:g}, followed by spectral clustering with k = {labels.max()}, "
            f"{how}." + base.assigned_afterwards(used)
        ),
        clusters=base.as_clusters(labels, samples),
        draw=draw,
        recipe=recipe,
        settings=chosen,
        seed=seed,
        chosen={"snf.n_clusters": int(labels.max())},
    )


def _run(
    recipe: FusionRecipe, used: np.ndarray, seed: int, matrices: Sequence[np.ndarray]
) -> tuple[np.ndarray, sparse.csr_matrix, sparse.csr_matrix]:
    """Return the used samples' labels and strongest links, and every sample's links to them."""
    network = recipe.network([matrix[used] for matrix in matrices])
    labels = _spectral(network, recipe.settings, seed)
    np.fill_diagonal(network, 0)
    return labels, strongest_links(network), links_to(leading(matrices), used)


def _picture(
    network: sparse.csr_matrix,
    matrices: Sequence[np.ndarray],
    links: sparse.csr_matrix,
    labels: np.ndarray,
    samples: pd.Index,
    seed: int,
) -> pd.DataFrame:
    [points] = run_tasks("Map", draw_graph, [seed], network, matrices)
    return base.as_picture(placed(links, labels, points), samples)


def check_size(settings: Fusion, n: int) -> None:
    if settings.n_clusters != "auto" and settings.n_clusters > n // 3:
        raise InputError(
            f"snf.n_clusters is {settings.n_clusters}, and can be {n // 3} at most here. Lower it."
        )


def most_neighbours(n: int) -> int:
    """With few samples, the usual 20 would reach across every cluster."""
    return max(n // 3, 2)


def affinity(matrix: np.ndarray, k: int, mu: float) -> np.ndarray:
    """Return a normal kernel of squared distances, scaled by each pair's neighbourhoods."""
    centred = matrix - matrix.mean(0, dtype=float)
    products = centred @ centred.T
    lengths = np.diag(products)
    distance = np.maximum(lengths[:, None] + lengths - 2 * products, 0)
    if not distance.any():  # a sparse layer can be constant in a subsample
        distance = 1 - np.eye(len(distance))
    local = np.sort(distance, axis=1)[:, 1 : k + 1].mean(1)
    # The floor matters only where a sample has k exact duplicates.
    local = np.maximum(local, max(local.mean(), distance.mean() * 1e-3) * 1e-2)
    width = mu * (local[:, None] + local + distance) / 3
    return np.asarray(np.exp(-0.5 * (distance / width) ** 2) / (width * np.sqrt(2 * np.pi)))


def fuse(affinities: Sequence[np.ndarray], k: int) -> np.ndarray:
    """Diffuse each network along its own strongest links, towards the mean of the others."""
    identity = np.eye(len(affinities[0]))
    networks = [_symmetric(_rows_to_one(network)) for network in affinities]
    kernels = []
    for network in networks:
        strong = network >= np.partition(network, -k, axis=1)[:, [-k]]
        kernels.append(sparse.csr_array(_rows_to_one(network * strong)))
    for _ in range(ITERATIONS if len(networks) > 1 else 0):
        total = np.sum(networks, axis=0)
        networks = [
            _symmetric(kernel @ (kernel @ (total - network)).T) / (len(networks) - 1) + identity
            for kernel, network in zip(kernels, networks, strict=True)
        ]
    if len(networks) == 1:  # nothing to fuse with: keep its strongest links
        networks = [kernels[0].toarray()]
    return np.asarray(_symmetric(_rows_to_one(np.mean(networks, axis=0))) + identity / 2)


def _rows_to_one(network: np.ndarray) -> np.ndarray:
    return np.asarray(network / network.sum(1, keepdims=True))


def _symmetric(network: np.ndarray) -> np.ndarray:
    return np.asarray((network + network.T) / 2)


def _spectral(network: np.ndarray, settings: Fusion, seed: int) -> np.ndarray:
    """Cluster the leading eigenvectors (Ng et al. 2002)."""
    from scipy.linalg import eigh
    from sklearn.cluster import KMeans

    n = len(network)
    network = network - np.diag(np.diag(network))
    degree = np.sqrt(network.sum(1))
    most = min(settings.max_clusters, max(n // 5, 2))
    if settings.n_clusters != "auto":
        most = max(most, settings.n_clusters)
    values, vectors = eigh(
        network / degree / degree[:, None], subset_by_index=(n - most - 1, n - 1)
    )
    values, vectors = values[::-1], vectors[:, ::-1]
    gaps = -np.diff(values)[1:]
    k = int(gaps.argmax()) + 2 if settings.n_clusters == "auto" else settings.n_clusters
    points = vectors[:, :k] / np.linalg.norm(vectors[:, :k], axis=1, keepdims=True).clip(1e-12)
    [start] = derive_seeds(seed, "snf", 1)
    labels = KMeans(k, n_init=10, random_state=start).fit_predict(points)
    return by_falling_size(labels + 1)


def _alternatives(settings: Fusion, n: int) -> dict[str, Any]:
    return {"n_neighbors": base.other_count(settings.n_neighbors, most_neighbours(n))}


METHOD = base.Method(snf, "snf", _alternatives)
