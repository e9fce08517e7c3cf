"""HDBSCAN with R's meaning of `minPts`, and how cleanly its clusters lie."""

import numpy as np

from analysis.methods.partitions import NOISE, by_falling_size

SILHOUETTE_SAMPLES = 2_000


def hdbscan_labels(points: np.ndarray, min_pts: int) -> np.ndarray:
    from hdbscan import hdbscan

    if 2 * min_pts > len(points):
        return np.full(len(points), NOISE, dtype=np.int32)
    labels, *_ = hdbscan(
        points.astype(float),
        min_cluster_size=min_pts,
        # R counts the point itself among its neighbours, and this package does not.
        min_samples=min_pts - 1,
        algorithm="boruvka_kdtree",
        approx_min_span_tree=False,
        core_dist_n_jobs=1,
    )
    return by_falling_size(labels + 1)


def silhouette(points: np.ndarray, labels: np.ndarray) -> float:
    """Return the mean silhouette of the clustered samples; NaN with fewer than two clusters.

    In a large study, the mean is over an even sample of them, each measured against all.
    """
    from scipy.spatial.distance import cdist

    points = points[labels != NOISE]
    _, members, sizes = np.unique(labels[labels != NOISE], return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return np.nan
    ordered, starts = points[np.argsort(members, kind="stable")], np.cumsum(sizes) - sizes
    probes = np.arange(0, len(points), -(-len(points) // SILHOUETTE_SAMPLES))
    blocks = np.array_split(probes, -(-len(probes) // 200))
    totals = np.vstack([np.add.reduceat(cdist(points[b], ordered), starts, axis=1) for b in blocks])
    own = np.arange(len(probes)), members[probes]
    within = totals[own] / np.maximum(sizes[own[1]] - 1, 1)
    totals[own] = np.inf
    nearest = (totals / sizes).min(1)
    widths = (nearest - within) / np.maximum(np.maximum(nearest, within), 1e-12)
    return float(np.where(sizes[own[1]] > 1, widths, 0).mean())


def assign_noise(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give each noise sample the cluster of its nearest clustered sample."""
    from scipy.spatial import KDTree

    noise = labels == NOISE
    if noise.all() or not noise.any():
        return labels
    assigned = labels.copy()
    assigned[noise] = labels[~noise][KDTree(points[~noise]).query(points[noise])[1]]
    return by_falling_size(assigned)
