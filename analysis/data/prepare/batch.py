"""Removing a batch's effect from a layer."""

import warnings

import numpy as np
import pandas as pd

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
