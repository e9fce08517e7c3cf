"""Leiden stability straight from an AnnData, a frame or an array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from analysis.data.prepare.cells import representation
from analysis.data.read.cells import expression, outline
from analysis.errors import InputError
from analysis.methods.clustering.leiden import leiden_sweep
from analysis.methods.clustering.leiden_result import LeidenSweep
from analysis.params.settings import SEED, CellPreprocessing, Leiden


def leiden_stability(
    data: Any,
    resolutions: Sequence[float] | None = None,
    *,
    use_rep: str = "auto",
    seed: int = SEED,
    **settings: Any,
) -> LeidenSweep:
    """Cluster at each resolution, recluster subsamples, and recommend the finest that holds.

    Of an AnnData, `obsm[use_rep]` is used. `auto` takes `X_pca` or, if there is none, computes
    components from the counts; `data` itself is never changed. `settings` are the other keys of
    `leiden` in the params file: n_boot, frac, n_neighbors, n_components, threshold and n_null.
    """
    if resolutions is not None:
        settings["resolutions"] = np.atleast_1d(resolutions).tolist()
    chosen = Leiden.of(settings)
    if hasattr(data, "obsm"):
        found = representation(
            outline(data, use_rep),
            lambda counts: expression(data, unscaled=counts),
            use_rep,
            CellPreprocessing(),
            "The AnnData",
        )
        return leiden_sweep(found.points, data.obs_names[found.kept], chosen, seed)
    if sparse.issparse(data) or not np.ndim(data):
        raise InputError(
            f"leiden_stability cannot cluster a {type(data).__name__}. Pass an AnnData, whose "
            "counts are then preprocessed, or a dense array of components."
        )
    points = np.asarray(data)
    names = data.index if isinstance(data, pd.DataFrame) else pd.RangeIndex(len(points))
    return leiden_sweep(points, names, chosen, seed)
