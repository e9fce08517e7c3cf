"""The rotation test: is the data more clustered than one Gaussian cloud with its covariance?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analysis.compute.tasks import derive_seeds, run_tasks
from analysis.methods.clustering.communities import leiden_labels
from analysis.methods.components import has_layer, scores
from analysis.methods.graph import fused_graph, modularity
from analysis.methods.stability import at_most
from analysis.params.settings import FusedGraph

NULL_SAMPLES = 1_500
_REAL_RUNS = 5


@dataclass(frozen=True, repr=False)
class NullTest:
    """The scores are the modularity that Leiden reaches on the fused graph."""

    observed: float
    null_scores: np.ndarray

    @property
    def p_value(self) -> float:
        return monte_carlo_p(self.observed, self.null_scores)

    def __repr__(self) -> str:
        return (
            f"Rotation test: modularity {self.observed:.2f} against a median of "
            f"{np.median(self.null_scores):.2f} in {len(self.null_scores)} rotations, "
            f"p = {self.p_value:.3g}"
        )


def monte_carlo_p(observed: float, null: np.ndarray) -> float:
    """Return (b + 1) / (m + 1), which is never 0 (Phipson and Smyth 2010)."""
    return float(((null >= observed).sum() + 1) / (len(null) + 1))


def against_rotations(
    matrices: Sequence[np.ndarray], patients: np.ndarray, n_null: int, seed: int
) -> NullTest:
    """Test one sample of each patient. No clusters enter, so choosing them cannot flatter it."""
    rows = np.sort(np.unique(patients, return_index=True)[1])
    rows = rows[at_most(NULL_SAMPLES, len(rows), 0)]
    kept = [scores(matrix[rows])[:, : FusedGraph().n_components] for matrix in matrices]
    replicates = [(False, own) for own in derive_seeds(seed, "references", _REAL_RUNS)]
    replicates += [(True, own) for own in derive_seeds(seed, "null", n_null)]
    found = np.array(run_tasks("Null test", _score, replicates, kept))
    return NullTest(float(np.median(found[:_REAL_RUNS])), found[_REAL_RUNS:])


def rotate(matrices: Sequence[np.ndarray], seed: int) -> list[np.ndarray]:
    """Apply one uniformly random rotation of the samples to every layer.

    It keeps the means and every covariance, within and between layers, and removes the clusters.
    Samples are mixed only with those that have the same layers.
    """
    random, joined = np.random.default_rng(seed), np.hstack(matrices).astype(float)
    patterns = np.unique([has_layer(matrix) for matrix in matrices], axis=1, return_inverse=True)[1]
    for rows in (np.flatnonzero(patterns == pattern) for pattern in np.unique(patterns)):
        block = joined[rows]
        # With the constant first, the rest of the basis lies among the centred vectors.
        frame = np.linalg.qr(np.column_stack([np.ones(len(rows)), np.nan_to_num(block)]), mode="r")[
            1:, 1:
        ]
        gaussian = random.standard_normal((len(rows), len(frame)))
        basis, triangle = np.linalg.qr(gaussian - gaussian.mean(0))
        joined[rows] = block.mean(0) + (basis * np.sign(np.diag(triangle))) @ frame
    edges = np.cumsum([matrix.shape[1] for matrix in matrices])[:-1]
    return np.split(joined.astype(np.float32), edges, axis=1)


def _score(matrices: Sequence[np.ndarray], replicate: tuple[bool, int]) -> float:
    rotated, seed = replicate
    graph = fused_graph(rotate(matrices, seed) if rotated else matrices)
    return modularity(graph, leiden_labels(graph, [1], seed)[0]) if graph.nnz else 0
