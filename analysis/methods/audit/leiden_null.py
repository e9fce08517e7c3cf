"""Whether Leiden's clusters part more cleanly than slices of one Gaussian cloud."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.compute.tasks import derive_seeds, run_tasks
from analysis.methods.audit.null import monte_carlo_p, rotate
from analysis.methods.clustering.communities import leiden_labels, separation
from analysis.methods.neighbours import neighbour_graph
from analysis.methods.stability import at_most
from analysis.params.settings import Leiden

NULL_CELLS = 3_000
_REAL_RUNS = 3


def against_clouds(points: np.ndarray, settings: Leiden, seed: int) -> pd.DataFrame:
    """Return a row for each resolution. The clouds have the covariance of the points."""
    columns = ["separation", "null_separation", "null_p"]
    if not settings.n_null:
        return pd.DataFrame(np.nan, range(len(settings.resolutions)), columns)
    sample = points[at_most(NULL_CELLS, len(points), seed)]
    replicates = [(False, s) for s in derive_seeds(seed, "references", _REAL_RUNS)]
    replicates += [(True, s) for s in derive_seeds(seed, "null", settings.n_null)]
    shared = sample, settings.n_neighbors, settings.resolutions
    found = np.array(run_tasks("Leiden null", _separations, replicates, *shared))
    observed, nulls = np.median(found[:_REAL_RUNS], axis=0), found[_REAL_RUNS:].T
    rows = [
        (real, np.median(null), monte_carlo_p(real, null))
        for real, null in zip(observed, nulls, strict=True)
    ]
    return pd.DataFrame(rows, columns=columns)


def _separations(
    points: np.ndarray, n_neighbors: int, resolutions: Sequence[float], replicate: tuple[bool, int]
) -> list[float]:
    rotated, seed = replicate
    if rotated:
        [points] = rotate([points], seed)
    graph = neighbour_graph(n_neighbors, points)
    return [separation(graph, labels) for labels in leiden_labels(graph, resolutions, seed)]
