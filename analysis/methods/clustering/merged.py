"""Cells' clusters: Leiden's finest, merged until a gap parts every two neighbours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.methods.audit.levels import merged
from analysis.methods.clustering import base
from analysis.methods.clustering.communities import leiden_labels
from analysis.methods.clustering.leiden_result import LeidenSweep
from analysis.methods.components import leading
from analysis.methods.neighbours import neighbour_graph
from analysis.methods.partitions import by_falling_size, cross_counts
from analysis.methods.stability import Draw, score_draws
from analysis.params.settings import Leiden


def joined_like(pieces: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Give each piece the cluster that holds most of it."""
    return np.asarray(cross_counts(pieces, like).argmax(1)[pieces], dtype=np.int32)


@dataclass(frozen=True)
class CellRecipe:
    settings: Leiden

    def pieces(self, points: np.ndarray, seed: int) -> np.ndarray:
        graph = neighbour_graph(self.settings.n_neighbors, points[:, : self.settings.n_components])
        return leiden_labels(graph, [self.settings.show or self.settings.resolutions[-1]], seed)[0]

    def afresh(self, points: np.ndarray, seed: int) -> np.ndarray:
        pieces = self.pieces(points, seed)
        return (
            pieces
            if self.settings.show
            else merged(leading([points[:, : self.settings.n_components]]), pieces)
        )

    def recluster(self, matrices: Sequence[np.ndarray], seed: int, like: np.ndarray) -> np.ndarray:
        pieces = self.pieces(matrices[0], seed)
        return pieces if self.settings.show else joined_like(pieces, like)


def destinations(labels: np.ndarray, draws: Sequence[Draw]) -> np.ndarray:
    """Return the share of each cluster's cells (rows) that the draws put with each cluster."""
    counts = np.zeros((labels.max() + 1,) * 2)
    for drawn, found in draws:
        crossed = cross_counts(labels[drawn], joined_like(found, labels[drawn]))
        counts[: len(crossed), : crossed.shape[1]] += crossed
    return np.asarray(counts / counts.sum(1, keepdims=True).clip(1))


def _by_majority(pieces: np.ndarray, draws: Sequence[Draw]) -> np.ndarray:
    """Put each cell in the piece that most draws put it in.

    One run often cuts beside the thinnest place, and the gap there then seems too shallow.
    """
    votes = np.zeros((len(pieces), pieces.max() + 1), np.float32)
    votes[np.arange(len(pieces)), pieces] = 0.5  # to settle ties
    for drawn, found in draws:
        votes[drawn, joined_like(found, pieces[drawn])] += 1
    return by_falling_size(votes.argmax(1))


def _without_dissolved(labels: np.ndarray, draws: Sequence[Draw]) -> np.ndarray:
    while labels.max() > 1:
        joined = (Draw(drawn, joined_like(found, labels[drawn])) for drawn, found in draws)
        weakest = score_draws(labels, joined).clusters.sort_values("jaccard_mean").iloc[0]
        if weakest.band != "dissolved":
            break
        shares = destinations(labels, draws)[weakest.cluster]
        shares[[0, weakest.cluster]] = -1
        labels = by_falling_size(np.where(labels == weakest.cluster, shares.argmax(), labels))
    return labels


def from_sweep(sweep: LeidenSweep, draw: Callable[[], pd.DataFrame]) -> base.Clustering:
    [(resolution, draws)], settings = sweep.draws.items(), sweep.settings
    labels = pieces = sweep.labels[resolution].to_numpy()
    description = f"The clusters are those of Leiden [@leiden] at resolution {resolution:g}."
    again = "clustered again"
    if not settings.show:
        labels = merged(leading([sweep.points]), _by_majority(pieces, draws))
        labels = _without_dissolved(labels, draws)
        draws = [Draw(drawn, joined_like(found, labels[drawn])) for drawn, found in draws]
        description = (
            f"Leiden [@leiden] found {pieces.max()} clusters at resolution {resolution:g}, and "
            "each cell was put in the one that most subsamples put it in. They were then merged, "
            "shallowest gap first, until the gap test below parted all neighbours. Any that "
            "subsamples did not find again joined the cluster that they put its cells in. "
            f"That left {labels.max()}."
        )
        again = "clustered again, each fine cluster joining the reported one that held most of it"
    return base.Clustering(
        method="leiden",
        name="Leiden",
        description=description,
        again=again,
        clusters=base.as_clusters(labels, sweep.labels.index),
        draw=draw,
        recipe=CellRecipe(settings),
        settings=settings,
        sweep_labels=sweep.labels.rename_axis(columns="resolution"),
        draws=draws,
        seed=sweep.seed,
    )
