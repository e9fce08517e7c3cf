"""The rotation test: is the data more clustered than one Gaussian cloud with its covariance?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.compute.tasks import derive_seeds, run_tasks
from analysis.errors import InputError
from analysis.methods.clustering.base import Clustering, Recipe, Scored
from analysis.methods.components import fitted_frames, layer_scores
from analysis.params.settings import FEWEST_NULLS, Audit

_EXAMPLES = 3


@dataclass(frozen=True, repr=False)
class NullTest:
    """`examples` are the first few replicates, whatever their scores."""

    observed: Scored
    null_scores: np.ndarray
    examples: list[Scored]

    @property
    def p_value(self) -> float:
        return monte_carlo_p(self.observed.score, self.null_scores)

    def __repr__(self) -> str:
        return (
            f"Rotation test: score {self.observed.score:.2f} against a median of "
            f"{np.median(self.null_scores):.2f} in {len(self.null_scores)} rotations, "
            f"p = {self.p_value:.3g}"
        )


def monte_carlo_p(observed: float, null: np.ndarray) -> float:
    """Return (b + 1) / (m + 1), which is never 0 (Phipson and Smyth 2010)."""
    return float(((null >= observed).sum() + 1) / (len(null) + 1))


def null_test(layers: Mapping[str, pd.DataFrame], fit: Clustering, **settings: int) -> NullTest:
    """Rerun the whole method, with its search over settings, on `n_null` rotations of the data.

    It rejects "one Gaussian cloud" and nothing more. Failing to reject does not show that there
    are no groups.
    """
    n_null = Audit.of(settings).n_null
    if not n_null:
        raise InputError(f"n_null is 0, and a test needs replicates. Use {FEWEST_NULLS} or more.")
    frame = shared_frame(layer_scores(fitted_frames(layers, fit.clusters)))
    seeds = derive_seeds(fit.seed, "null", n_null)
    runs = run_tasks("Null test", null_run, seeds, fit.recipe, frame, len(fit.clusters))
    return NullTest(fit.observed, np.array([run.score for run in runs]), runs[:_EXAMPLES])


def shared_frame(scores: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Write all layers in one orthonormal basis of the samples, of at most n - 1 dimensions."""
    [frame] = run_tasks("Rotation basis", _coordinates, [list(scores)])
    return frame


def _coordinates(scores: list[np.ndarray]) -> list[np.ndarray]:
    # With the constant first, the rest of the basis lies among the centred vectors.
    joined = np.hstack([np.ones((len(scores[0]), 1)), *scores])
    triangle = np.linalg.qr(joined, mode="r")[1:, 1:].astype(np.float32)
    return np.split(triangle, np.cumsum([part.shape[1] for part in scores])[:-1], axis=1)


def rotate(frame: Sequence[np.ndarray], n: int, seed: int) -> list[np.ndarray]:
    """Apply one uniformly random rotation of the samples to every layer.

    It keeps the means and every covariance, within and between layers, and removes the clusters.
    """
    gaussian = np.random.default_rng(seed).standard_normal((n, len(frame[0])))
    basis, triangle = np.linalg.qr(gaussian - gaussian.mean(0))
    basis = (basis * np.sign(np.diag(triangle))).astype(np.float32)
    return [basis @ part for part in frame]


def null_run(recipe: Recipe, frame: Sequence[np.ndarray], n: int, seed: int) -> Scored:
    return recipe.score(rotate(frame, n, seed), seed)
