"""Finding samples that are the same patient again, though nobody said so."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from analysis.methods.components import side_by_side
from analysis.methods.neighbours import search

_MOST_COPIES = 6
_REACH = 14


def near_duplicates(matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Number the groups of samples that are far closer to each other than to any other.

    In D dimensions, the jth neighbour's distance is under r times the next with probability
    r^(jD). D is estimated from farther neighbours, so few dimensions need a wider margin.
    """
    from scipy.sparse.csgraph import connected_components

    points = np.nan_to_num(side_by_side(matrices))
    if (n := len(points)) <= _REACH + 1:
        return np.arange(n)
    indices, distances = (part[:, 1:] for part in search(points, _REACH))
    distances = distances.astype(float).clip(1e-6)
    ranks = np.arange(1, distances.shape[1])
    steps = np.log(distances[:, 1:] / distances[:, :-1])
    dimensions = 1 / max((steps * ranks)[:, _MOST_COPIES:].mean(), 1e-3)
    jumps = (steps > np.log(1.25)) & (steps * ranks * dimensions > np.log(100 * n))
    n_copies = (jumps * ranks)[:, : _MOST_COPIES - 1].max(1)
    rows, places = np.nonzero(np.arange(indices.shape[1]) < n_copies[:, None])
    links = sparse.csr_matrix((np.ones(len(rows)), (rows, indices[rows, places])), (n, n))
    return np.asarray(connected_components(links.multiply(links.T), directed=False)[1])


def joined(found: np.ndarray, declared: pd.Series | None) -> np.ndarray:
    """Number the patients, taking two samples for one patient's if either source does."""
    from scipy.sparse.csgraph import connected_components

    if declared is None:
        return found
    codes, n = pd.factorize(declared)[0], len(found)
    known = np.flatnonzero(codes >= 0)
    links = sparse.csr_matrix(
        (np.ones(len(known)), (found[known], n + codes[known])), (2 * n, 2 * n)
    )
    return np.asarray(pd.factorize(connected_components(links, directed=False)[1][found])[0])
