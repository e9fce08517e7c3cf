"""Stability of a study's clusters, what each layer adds to them, and the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from analysis.compute.tasks import derive_seeds, run_tasks
from analysis.methods.clustering.base import Clustering, Recipe
from analysis.methods.components import arrays, fitted_frames, layer_scores
from analysis.methods.partitions import NOISE, agreement, jaccard_matrix
from analysis.methods.stability import Draw, Stability, score_draws, subsample
from analysis.params.settings import ALPHA, STABLE, Audit

type Grade = Literal["supported", "partly supported", "not supported"]


@dataclass(frozen=True)
class Verdict:
    """`clusters` is the stability table with a verdict for each. `p_value` is None if untested."""

    overall: Grade
    clusters: pd.DataFrame
    p_value: float | None
    n_null: int

    @property
    def rejected(self) -> bool:
        return _rejects(self.p_value)


def cluster_stability(
    layers: Mapping[str, pd.DataFrame], fit: Clustering, **settings: Any
) -> Stability:
    """Recluster `n_boot` subsamples, each a share `frac` of the samples, with one run apiece."""
    chosen = Audit.of(settings)
    scores = layer_scores(fitted_frames(layers, fit.clusters))
    seeds = derive_seeds(fit.seed, "subsamples", chosen.n_boot)
    clusters = fit.clusters.to_numpy()
    draws = run_tasks("Subsamples", _recluster, seeds, fit.recipe, scores, clusters, chosen.frac)
    return score_draws(clusters, draws)


def _recluster(
    recipe: Recipe, scores: Sequence[np.ndarray], clusters: np.ndarray, frac: float, seed: int
) -> Draw:
    drawn = subsample(len(clusters), frac, seed)
    smallest = int(
        np.bincount(clusters[drawn], minlength=clusters.max() + 1)[1:].min(initial=len(drawn))
    )
    return Draw(drawn, recipe.recluster([part[drawn] for part in scores], seed, frac, smallest))


def layer_contributions(layers: Mapping[str, pd.DataFrame], fit: Clustering) -> pd.DataFrame:
    """Compare the clusters with those of each layer alone, and of the others without it."""
    frames = fitted_frames(layers, fit.clusters)
    everything = range(len(frames))
    alone = [(at,) for at in everything]
    without = [tuple(other for other in everything if other != at) for at in everything]
    subsets = [subset for subset in dict.fromkeys(alone + without) if subset]
    labels = dict(zip(subsets, fit.on_subsets(arrays(frames), subsets), strict=True))
    table = pd.DataFrame({"layer": list(frames)})
    for name, chosen in (("alone", alone), ("without", without)):
        runs = [labels.get(subset, np.full(len(fit.clusters), NOISE)) for subset in chosen]
        table[f"n_clusters_{name}"] = [run.max() for run in runs]
        table[f"ari_{name}"] = [agreement(fit.clusters.to_numpy(), run) for run in runs]
    return table


def judge(clusters: pd.DataFrame, p_value: float | None, n_null: int) -> Verdict:
    """Support a cluster if the null is rejected and it is stable; grade the whole by its parts."""
    # One cluster divides nothing, however faithfully it returns.
    holds = clusters.stable & _rejects(p_value) & (len(clusters) > 1)
    overall: Grade = "not supported"
    if holds.any():
        overall = "supported" if holds.all() else "partly supported"
    graded = clusters.assign(verdict=np.where(holds, "supported", "not supported"))
    return Verdict(overall, graded, p_value, n_null)


def _rejects(p_value: float | None) -> bool:
    return p_value is not None and p_value <= ALPHA


@dataclass(frozen=True)
class Comparison:
    """`counts` has the study's clusters in rows; `unmatched` lists those that the other lacks."""

    counts: pd.DataFrame
    ari: float
    unmatched: list[int]


def compare_clusterings(ours: pd.Series, theirs: pd.Series) -> Comparison:
    """Cross two clusterings, on the samples that both have."""
    ours, theirs = ours.align(theirs, join="inner")
    best = jaccard_matrix(ours.to_numpy(), theirs.to_numpy()).max(1)
    unmatched = [int(cluster) for cluster in np.unique(ours) if cluster and best[cluster] < STABLE]
    return Comparison(
        pd.crosstab(ours, theirs), agreement(ours.to_numpy(), theirs.to_numpy()), unmatched
    )
