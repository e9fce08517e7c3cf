"""Principal components of layers. A sample that lacks a layer has a row of NaN in it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from analysis import limits
from analysis.compute.tasks import run_tasks
from analysis.errors import InputError, examples

JOINT_COMPONENTS = 30
_LEADING = 100


def as_matrices(layers: Mapping[str, pd.DataFrame]) -> tuple[pd.Index, dict[str, pd.DataFrame]]:
    """Cut layers to their shared samples and varying features, all in one canonical order."""
    if not layers:
        raise InputError("There are no layers. Give a dict of frames with samples in rows.")
    for name, frame in layers.items():
        if not (frame.index.is_unique and frame.columns.is_unique):
            raise InputError(f"Layer {name!r} repeats a sample or a feature. Use prepare() first.")
    shared = set.intersection(*(set(frame.index) for frame in layers.values()))
    if len(shared) < limits.MIN_SAMPLES:
        raise InputError(
            f"The layers share {len(shared)} samples, and it takes {limits.MIN_SAMPLES}. Their "
            f"rows begin {examples(frame.index[0] for frame in layers.values() if len(frame))}. "
            "Put samples in rows, with their ids as the index."
        )
    samples = pd.Index(sorted(shared, key=str), name="sample")
    frames = {}
    for name in sorted(layers):
        frame = layers[name].loc[samples].sort_index(axis=1, key=lambda names: names.map(str))
        try:
            values = frame.to_numpy(np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Layer {name!r} is not all numbers ({error}). Drop its text."
            ) from None
        present = values[~np.isnan(values).all(1)]
        if not (len(present) and np.isfinite(present).all()):
            raise InputError(f"Layer {name!r} has missing or infinite values. Use prepare() first.")
        varies = np.ptp(present, axis=0) > 0
        if not varies.any():
            raise InputError(f"Layer {name!r} is constant. Leave it out.")
        frames[name] = pd.DataFrame(values[:, varies], samples, frame.columns[varies])
    return samples, frames


def fitted_frames(layers: Mapping[str, pd.DataFrame], fitted: pd.Series) -> dict[str, pd.DataFrame]:
    samples, frames = as_matrices(layers)
    if not samples.equals(fitted.index):
        raise InputError("These layers have other samples than the fit. Pass those it was made of.")
    return frames


def arrays(frames: Mapping[str, pd.DataFrame]) -> list[np.ndarray]:
    return [np.ascontiguousarray(frame.to_numpy()) for frame in frames.values()]


def has_layer(matrix: np.ndarray) -> np.ndarray:
    return np.asarray(~np.isnan(matrix[:, 0]))


def whole_rows(matrices: Sequence[np.ndarray]) -> np.ndarray:
    return np.asarray(np.all([has_layer(matrix) for matrix in matrices], axis=0))


def scores(matrix: np.ndarray) -> np.ndarray:
    """Return all principal-component scores: the same distances in at most n columns."""
    rows = has_layer(matrix)
    centred = matrix[rows] - matrix[rows].sum(0, dtype=float) / max(rows.sum(), 1)
    found = np.zeros((rows.sum(), 1))
    if centred.any():
        wide = centred.shape[1] >= len(centred)
        variances, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
        order = np.flatnonzero(variances > variances[-1] * 1e-10)[::-1]
        found = (
            vectors[:, order] * np.sqrt(variances[order]) if wide else centred @ vectors[:, order]
        )
    everyone = np.full((len(matrix), found.shape[1]), np.nan, dtype=np.float32)
    everyone[rows] = found
    return everyone


def side_by_side(matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Join centred layers, each with a total variance of 1."""
    sizes = [np.sqrt(np.nansum(part**2) / max(has_layer(part).sum(), 1)) for part in matrices]
    return np.hstack([part / (size or 1) for part, size in zip(matrices, sizes, strict=True)])


def leading(matrices: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Keep the components in which any group of samples could still differ."""
    return [np.ascontiguousarray(part[:, :_LEADING]) for part in matrices]


def layer_scores(frames: Mapping[str, pd.DataFrame]) -> list[np.ndarray]:
    return run_tasks("Principal components", scores, arrays(frames))


def joint_components(layers: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the leading components of all layers side by side, each with total variance 1."""
    samples, frames = as_matrices(layers)
    joined = np.nan_to_num(side_by_side(layer_scores(frames)))
    [joint] = run_tasks("Joint components", scores, [joined])
    return pd.DataFrame(joint[:, :JOINT_COMPONENTS], index=samples)
