"""One clustering from many runs (evidence accumulation; Fred and Jain 2005)."""

import numpy as np
from scipy import sparse

from analysis.methods.partitions import NOISE, by_falling_size

MAJORITY = 0.5
LANDMARKS = 2_000


def _memberships(runs: np.ndarray) -> sparse.csr_matrix:
    """Return one row a sample and one column for each cluster of each run."""
    sizes = runs.max(1)
    run, sample = np.nonzero(runs != NOISE)
    column = (np.cumsum(sizes) - sizes)[run] + runs[run, sample] - 1
    shape = (runs.shape[1], sizes.sum())
    return sparse.csr_matrix((np.ones(len(run), np.float32), (sample, column)), shape=shape)


def co_clustering(runs: np.ndarray) -> np.ndarray:
    """Return the share of runs (rows) that put each two samples in one cluster."""
    members = _memberships(runs).toarray()
    return np.asarray(members @ members.T / len(runs))


def consensus_labels(runs: np.ndarray, min_size: int) -> np.ndarray:
    """Join, by average linkage, samples that are together in most runs; small groups are noise.

    In a large study the tree is built on a random sample, and each other sample joins the group
    that it is with in most runs, so that nothing is n by n.
    """
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    if len(runs) == 1:
        return np.asarray(runs[0])
    n = runs.shape[1]
    landmarks = np.sort(np.random.default_rng(0).permutation(n)[:LANDMARKS])
    apart = squareform(1 - co_clustering(runs[:, landmarks]), checks=False)
    # Exactly half is no majority.
    labels = fcluster(linkage(apart, "average"), 1 - MAJORITY - 1e-6, "distance")
    if len(landmarks) < n:
        members, groups = _memberships(runs), _memberships(labels[None])
        profiles = (members[landmarks].T @ groups).toarray() / np.bincount(labels)[1:] / len(runs)
        together = members @ profiles.astype(np.float32)
        labels = np.where(together.max(1) > MAJORITY, together.argmax(1) + 1, NOISE)
    return by_falling_size(np.where(np.bincount(labels)[labels] < min_size, NOISE, labels))
