"""Removing a batch's effect from a layer or from cells' components."""

import warnings

import numpy as np
import pandas as pd

from analysis.compute.tasks import run_tasks
from analysis.errors import InputError, examples


def combat(values: np.ndarray, batch: pd.Series | None, name: str) -> np.ndarray:
    import scanpy
    from anndata import AnnData

    if batch is None:
        raise InputError(f"{name}: `correct_batch` needs a batch. Name it in `samples.batch`.")
    if batch.isna().any():
        raise InputError(
            f"{name}: `correct_batch` needs every sample's {batch.name!r}, but "
            f"{examples(batch.index[batch.isna()])} have none. Fill them in."
        )
    sizes = batch.value_counts()
    if len(sizes) < 2 or sizes.min() < 2 or values.shape[1] < 2:
        raise InputError(
            f"{name}: ComBat needs two features and two batches of two samples, but {batch.name!r} "
            f"has {len(sizes)} batches, and {sizes.idxmin()!r} holds {sizes.min()}. "
            "Merge small batches, or set `correct_batch: false`."
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        adata = AnnData(values, obs={"batch": pd.Categorical(pd.factorize(batch)[0].astype(str))})
        return np.ascontiguousarray(scanpy.pp.combat(adata, "batch", inplace=False))


def harmonised(points: pd.DataFrame, batch: pd.Series) -> pd.DataFrame:
    """Cells with no batch count as one more."""
    [corrected] = run_tasks("Harmony", harmony, [points.to_numpy()], pd.factorize(batch)[0])
    return pd.DataFrame(corrected, points.index)


def harmony(batches: np.ndarray, points: np.ndarray) -> np.ndarray:
    import harmonypy

    if len(np.unique(batches)) < 2:
        return points
    table, n_clusters = (
        pd.DataFrame({"batch": batches.astype(str)}),
        int(np.clip(len(points) // 30, 2, 100)),
    )
    found = harmonypy.run_harmony(
        points, table, "batch", nclust=n_clusters, verbose=False, ncores=1
    )
    return np.ascontiguousarray(found.Z_corr, dtype=np.float32)
