"""Principal components of layers."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from analysis import limits
from analysis.compute.tasks import run_tasks
from analysis.errors import InputError, examples

JOINT_COMPONENTS = 30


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
        if not np.isfinite(values).all():
            raise InputError(f"Layer {name!r} has missing or infinite values. Use prepare() first.")
        varies = np.ptp(values, axis=0) > 0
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


def scores(matrix: np.ndarray) -> np.ndarray:
    """Return all principal-component scores: the same distances in at most n columns."""
    centred = matrix - matrix.mean(0, dtype=float)
    wide = centred.shape[1] >= len(centred)
    variances, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    order = np.flatnonzero(variances > variances[-1] * 1e-10)[::-1]
    if wide:
        return np.asarray(vectors[:, order] * np.sqrt(variances[order]), dtype=np.float32)
    return np.asarray(centred @ vectors[:, order], dtype=np.float32)


def layer_scores(frames: Mapping[str, pd.DataFrame]) -> list[np.ndarray]:
    return run_tasks("Principal components", scores, arrays(frames))


def joint_components(layers: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the leading components of all layers side by side, each with total variance 1."""
    samples, frames = as_matrices(layers)
    joined = np.hstack([part / np.sqrt(part.var(0).sum()) for part in layer_scores(frames)])
    [leading] = run_tasks("Joint components", scores, [joined])
    return pd.DataFrame(leading[:, :JOINT_COMPONENTS], index=samples)
