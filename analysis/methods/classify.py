"""Nearest centroids for new samples, on each sample's own ranks so that the platform may differ."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.compute.tasks import run_tasks
from analysis.methods.discriminant import folds
from analysis.methods.partitions import NOISE

SIGNATURE, SHORT_SIGNATURE = 200, 24
# A centroid of fewer would be little else than a patient's own values.
SMALLEST_CLUSTER = 3
_SHARPNESS = np.append(0, np.geomspace(0.1, 30, 18))


class Scores(NamedTuple):
    """A row for each sample and a column for each cluster.

    `nearness` is minus the squared distance, in units of the centroids' spread. `fit` is the
    correlation with the centroid, and `lean` the same once the centroids' mean is taken off both.
    """

    nearness: np.ndarray
    fit: np.ndarray
    lean: np.ndarray


@dataclass(frozen=True)
class Signature:
    """One layer's `centroids` (features by clusters), with each feature's `mean` and `sd`.

    `sharpness` turns nearness into log odds. A sample below `least_fit` or `least_lean` fits none.
    """

    centroids: pd.DataFrame
    mean: pd.Series
    sd: pd.Series
    by_rank: bool
    sharpness: float = 1
    least_fit: float = -1
    least_lean: float = -1

    def score(self, frame: pd.DataFrame, *, centre: bool = False) -> Scores:
        """Score on those of the signature's features that `frame` has."""
        shared = self.centroids.index.intersection(frame.columns, sort=False)
        values, centroids = frame[shared], self.centroids.loc[shared].T
        if centre:
            values = (values.rank(pct=True) - 0.5) * 12**0.5
            centroids = (centroids - self.mean[shared]) / self.sd[shared]
            if self.by_rank:
                values, centroids = (
                    part.sub(part.mean(axis=1), axis=0) for part in (values, centroids)
                )
        elif self.by_rank:
            values, centroids = (
                part.rank(axis=1).sub(0.5).div(part.count(axis=1), axis=0)
                for part in (values, centroids)
            )
        x, c = values.to_numpy(float), centroids.to_numpy(float)
        middle, known = c.mean(0), ~np.isnan(x)
        x = np.where(known, x, middle)
        spread = (known @ ((c - middle) ** 2).mean(0)).clip(1e-12)
        nearness = (2 * (x - middle) @ (c - middle).T - known @ ((c - middle) ** 2).T) / spread[
            :, None
        ]
        fit = _cosines(x - x.mean(1, keepdims=True), c - c.mean(1, keepdims=True))
        return Scores(
            nearness, np.ones_like(fit) if centre else fit, _cosines(x - middle, c - middle)
        )


def _cosines(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    rows, others = (
        part / np.linalg.norm(part, axis=1, keepdims=True).clip(1e-12) for part in (rows, others)
    )
    return np.asarray(rows @ others.T)


def choose_features(frame: pd.DataFrame, labels: pd.Series, most: int) -> pd.Index:
    """Take, for each cluster in turn, the feature most raised in it and the one most lowered."""
    values, members = frame.to_numpy(), pd.get_dummies(labels).to_numpy(float)
    sizes = members.sum(0)[:, None]
    means = members.T @ values / sizes
    within = np.sqrt(((values - members @ means) ** 2).mean(0))
    rest = (values.sum(0) - means * sizes) / (len(values) - sizes).clip(1)
    # The median spread keeps a feature that hardly varies from winning.
    order = np.argsort(
        -((means - rest) / (within + np.median(within) + 1e-9)).astype(np.float32),
        axis=1,
        kind="stable",
    )
    return frame.columns[pd.unique(np.vstack([order, order[:, ::-1]]).T.ravel())[:most]]


def _in_large_enough(labels: pd.Series) -> pd.Series:
    return (labels != NOISE) & (labels.map(labels.value_counts()) >= SMALLEST_CLUSTER)


def _signature(
    frame: pd.DataFrame, labels: pd.Series, clusters: list[int], by_rank: bool, most: int
) -> Signature:
    kept = frame[choose_features(frame, labels, most)]
    # A cluster with too few samples in this layer is given the mean, which favours nobody. They
    # stay out of that too, or their values could be worked out from it.
    counted = _in_large_enough(labels)
    kept = kept[counted] if counted.any() else kept
    mean = kept.mean()
    centroids = kept[counted[kept.index]].groupby(labels).mean().reindex(clusters).fillna(mean).T
    return Signature(centroids, mean, kept.std().clip(lower=1e-9), by_rank)


def _log_shares(odds: np.ndarray) -> np.ndarray:
    odds = odds - odds.max(1, keepdims=True)
    return np.asarray(odds - np.log(np.exp(odds).sum(1, keepdims=True)))


def fit_signatures(
    layers: Mapping[str, pd.DataFrame],
    labels: pd.Series,
    patients: np.ndarray,
    ranked: Collection[str],
    most: int,
) -> tuple[dict[str, Signature], pd.Series]:
    """Return each layer's signature, and the labels as predicted wholly from the other folds."""
    counted = _in_large_enough(labels)
    fold = pd.Series(folds(labels.to_numpy(), patients, 0), labels.index)[counted]
    items = [(frame[counted].dropna(how="all"), name in ranked) for name, frame in layers.items()]
    fits = run_tasks("Classifier", _cross_validated, items, labels[counted], fold, most)
    if not (found := {name: fit for name, fit in zip(layers, fits, strict=True) if fit}):
        return {}, pd.Series(dtype=int)
    odds = pd.concat([own for _, own in found.values()]).groupby(level=0).sum()
    return {name: signature for name, (signature, _) in found.items()}, odds.idxmax(axis=1)


def _cross_validated(
    labels: pd.Series, fold: pd.Series, most: int, layer: tuple[pd.DataFrame, bool]
) -> tuple[Signature, pd.DataFrame] | None:
    """Return one layer's signature, and its held-out log odds of each cluster."""
    (frame, by_rank), clusters = layer, sorted(labels.unique())
    own, held = labels[frame.index], fold[frame.index]
    if own[_in_large_enough(own)].nunique() < 2 or held.nunique() < 2:
        return None
    found = np.zeros((3, len(frame), len(clusters)))
    for rows in ((held == at).to_numpy() for at in held.unique()):
        others = _signature(frame[~rows], own[~rows], clusters, by_rank, most)
        found[:, rows] = others.score(frame[rows])
    right = np.arange(len(frame)), np.searchsorted(clusters, own)
    sharpness = max(_SHARPNESS, key=lambda s: _log_shares(s * found[0])[right].mean() - 1e-3 * s)
    signature = replace(
        _signature(frame, own, clusters, by_rank, most),
        sharpness=float(sharpness),
        # Another platform lowers both, so the bars stand well below the study's own samples.
        least_fit=round(float(np.quantile(found[1][right], 0.05)) / 3, 3),
        least_lean=round(float(np.quantile(found[2][right], 0.05)) / 3, 3),
    )
    return signature, pd.DataFrame(sharpness * found[0], frame.index, clusters)


def assign(
    signatures: Mapping[str, Signature], layers: Mapping[str, pd.DataFrame], *, centre: bool = False
) -> pd.DataFrame:
    """Give each sample of the layers, which share one index, its `cluster` and `confidence`."""
    samples, clusters = next(iter(layers.values())).index, clusters_of(signatures)
    odds, fits = np.zeros((2, len(samples), len(clusters)))
    weights, n_layers = np.zeros((2, len(samples), 1))
    for name, frame in layers.items():
        signature = signatures[name]
        has = frame.count(axis=1).to_numpy()[:, None] >= fewest_features(signature)
        found = signature.score(frame, centre=centre)
        odds += has * signature.sharpness * found.nearness
        weight = has * (signature.sharpness + 1e-6)
        fits += weight * ((found.fit >= signature.least_fit) & (found.lean >= signature.least_lean))
        weights, n_layers = weights + weight, n_layers + has
    # The layers repeat much of each other's evidence.
    shares = np.exp(_log_shares(odds / np.sqrt(n_layers.clip(1))))
    best = np.arange(len(samples)), shares.argmax(1)
    like_one = (2 * fits[best] >= weights[:, 0]) & (n_layers[:, 0] > 0)
    return pd.DataFrame(
        {"cluster": clusters[best[1]] * like_one, "confidence": shares[best] * like_one}, samples
    )


def clusters_of(signatures: Mapping[str, Signature]) -> np.ndarray:
    return next(iter(signatures.values())).centroids.columns.to_numpy()


def fewest_features(signature: Signature) -> int:
    size = len(signature.centroids)
    return min(max(size // 5, 10), size // 2 + 1)
