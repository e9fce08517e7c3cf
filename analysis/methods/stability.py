"""Cluster-wise stability under subsampling (Hennig, Comput Stat Data Anal 52:258, 2007)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.methods.partitions import NOISE, jaccard_matrix
from analysis.params.settings import STABLE

BANDS = {"highly stable": 0.85, "stable": STABLE, "uncertain": 0.60, "dissolved": 0.0}


class Draw(NamedTuple):
    """The positions of the samples drawn, and the labels that reclustering gave them."""

    drawn: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class Stability:
    """`jaccards` has a row for each draw and a column for each cluster."""

    clusters: pd.DataFrame
    per_sample: np.ndarray
    jaccards: np.ndarray


def subsample(n: int, frac: float, seed: int) -> np.ndarray:
    """Draw without replacement, because duplicates corrupt a neighbour graph."""
    return np.sort(np.random.default_rng(seed).choice(n, round(frac * n), replace=False))


def at_most(most: int, n: int, seed: int) -> np.ndarray:
    """Return every position, or a sample of them if there are more than `most`."""
    return subsample(n, min(most / n, 1), seed)


def band(jaccard: float) -> str:
    return next((name for name, floor in BANDS.items() if jaccard >= floor), "no evidence")


def is_stable(mean: pd.Series, error: pd.Series, threshold: float = STABLE) -> pd.Series:
    """A mean within its error of the threshold would pass with one seed and not with the next."""
    return mean - error.fillna(0) >= threshold


def score_draws(
    reference: np.ndarray, draws: Iterable[Draw], threshold: float = STABLE
) -> Stability:
    """Give each cluster its best Jaccard in each draw, counted on the drawn samples only.

    A sample's stability is the share of the draws holding it in which it fell in its cluster's
    best match. What was never drawn, and noise, get NaN.
    """
    n_clusters = int(reference.max(initial=0))
    held, stayed, rows = np.zeros(len(reference)), np.zeros(len(reference)), []
    for drawn, labels in draws:
        expected = reference[drawn]
        jaccard = jaccard_matrix(expected, labels)
        best = np.full(n_clusters + 1, np.nan)
        best[expected] = jaccard.max(1)[expected]
        rows.append(best[1:])
        held[drawn] += 1
        stayed[drawn] += (labels == jaccard.argmax(1)[expected]) & (labels != NOISE)
    held[(held == 0) | (reference == NOISE)] = np.nan
    jaccards = np.array(rows).reshape(len(rows), n_clusters)
    by_cluster = pd.DataFrame(jaccards)
    clusters = pd.DataFrame(
        {
            "cluster": np.arange(1, n_clusters + 1),
            "n": np.bincount(reference, minlength=n_clusters + 1)[1:],
            "jaccard_mean": by_cluster.mean(),
            "jaccard_se": by_cluster.sem(),
            "jaccard_median": by_cluster.quantile(0.5),
            "jaccard_q25": by_cluster.quantile(0.25),
            "jaccard_q75": by_cluster.quantile(0.75),
        }
    )
    clusters["band"] = [band(mean) for mean in clusters.jaccard_mean]
    clusters["stable"] = is_stable(clusters.jaccard_mean, clusters.jaccard_se, threshold)
    return Stability(clusters, stayed / held, jaccards)
