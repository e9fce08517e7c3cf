"""A shrunken linear discriminant, judged on samples that it was not fitted to."""

from collections.abc import Sequence

import numpy as np

from analysis.methods.components import has_layer, side_by_side
from analysis.methods.partitions import NOISE

FOLDS = 10
COMPONENTS = 30
_FITTED_A_CLASS = 300


def thinned(labels: np.ndarray, most: int = _FITTED_A_CLASS) -> np.ndarray:
    """Return the positions of up to `most` samples of each cluster."""
    order = np.random.default_rng(0).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    place = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return np.sort(order[(place < most) & (labels[order] != NOISE)])


def own_components(matrices: Sequence[np.ndarray], fitted: np.ndarray) -> np.ndarray:
    """Project all rows onto the leading components of the `fitted` ones, layers side by side."""
    parts = []
    for matrix in matrices:
        if len(known := matrix[fitted][has_layer(matrix[fitted])].astype(float)) > 2:
            centred = known - known.mean(0)
            axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][
                :, : min(COMPONENTS, len(known) - 1)
            ]
            parts.append((matrix - known.mean(0)) @ axes)
    return side_by_side(parts) if parts else np.zeros((len(matrices[0]), 1))


def folds(labels: np.ndarray, patients: np.ndarray, seed: int) -> np.ndarray:
    """Deal the patients out to folds, class by class."""
    _, first, patient = np.unique(patients, return_index=True, return_inverse=True)
    order = np.random.default_rng(seed).permutation(len(first))
    dealt = np.argsort(order[np.argsort(labels[first][order], kind="stable")])
    return np.asarray(dealt[patient] % FOLDS)


def distances(
    points: np.ndarray, labels: np.ndarray, new: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Score new samples for each class of 0 to k - 1, each on the layers that it has.

    Returns the scores, and the score that each class's centre gets for its own class over class 0.
    """
    known = ~np.isnan(points)
    members = np.eye(labels.max() + 1)[labels]
    counts = members.T @ known
    means = members.T @ np.nan_to_num(points) / counts.clip(1)
    residuals = np.nan_to_num(points - means[labels])
    scaled = residuals / np.sqrt(known.sum(0).clip(1))
    covariance = scaled.T @ scaled
    covariance += (np.trace(covariance) / min(points.shape) + 1e-9) * np.eye(len(covariance))
    found, spans = np.zeros((2, len(new), len(means)))
    usable = ~np.isnan(new) & counts[members.any(0)].all(0)
    patterns, pattern_of = (
        (usable[:1], np.zeros(len(new)))
        if usable.all()
        else np.unique(usable, axis=0, return_inverse=True)
    )
    for at, has in enumerate(patterns):
        rows, centres = pattern_of == at, means[:, has] - means[0, has]
        weights = np.linalg.solve(covariance[np.ix_(has, has)], centres.T)
        spans[rows] = (centres.T * weights).sum(0)
        found[rows] = (new[rows][:, has] - means[0, has]) @ weights - spans[rows] / 2
    found[:, ~members.any(0)] = -np.inf
    return found, spans


def held_out(
    points: np.ndarray, labels: np.ndarray, fitted: np.ndarray, patients: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give `distances` for every sample, from a fit to `fitted` samples of other patients."""
    fold, found = (
        folds(labels, patients, seed),
        np.full((2, len(points), labels.max() + 1), -np.inf),
    )
    for held in np.unique(fold):
        train = fitted[fold[fitted] != held]
        if len(train):
            width = labels[train].max() + 1
            found[:, fold == held, :width] = distances(
                points[train], labels[train], points[fold == held]
            )
    return found[0], found[1]


def held_out_classes(matrices: Sequence[np.ndarray], labels: np.ndarray, seed: int) -> np.ndarray:
    """Predict each labelled sample's cluster from the others'. The unlabelled stay so."""
    rows, predicted = np.flatnonzero(labels != NOISE), np.full(len(labels), NOISE)
    if len(rows):
        fitted = thinned(labels[rows])
        points = own_components([matrix[rows, :100] for matrix in matrices], fitted)
        names, codes = np.unique(labels[rows], return_inverse=True)
        predicted[rows] = names[held_out(points, codes, fitted, rows, seed)[0].argmax(1)]
    return predicted
