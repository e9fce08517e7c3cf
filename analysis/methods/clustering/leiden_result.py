"""The result of a Leiden sweep: its recommendation, and its way into an AnnData."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from analysis.errors import InputError, examples
from analysis.methods.stability import Draw
from analysis.params.settings import FEWEST_NULLS, Leiden


@dataclass(frozen=True, repr=False)
class LeidenSweep:
    """`labels` and `per_cell` have a row for each cell and a column for each resolution."""

    summary: pd.DataFrame
    clusters: pd.DataFrame
    labels: pd.DataFrame
    per_cell: pd.DataFrame
    points: np.ndarray
    settings: Leiden
    seed: int
    # The subsamples of the resolution that a study's clusters are made from.
    draws: Mapping[float, list[Draw]]

    @property
    def recommended(self) -> float | None:
        """The finest resolution that qualifies, if any does."""
        qualified = self.summary.resolution[self.summary.qualifies]
        return float(qualified.max()) if len(qualified) else None

    @property
    def shown(self) -> float:
        """The recommendation or, failing that, the split whose weakest cluster is strongest."""
        if self.recommended is not None:
            return self.recommended
        strength = self.summary.min_cluster_stability.where(self.summary.n_clusters > 1).fillna(-1)
        return float(self.summary.resolution[strength.idxmax()])

    @property
    def conclusion(self) -> str:
        resolutions, n_clusters = self.summary.resolution, self.labels[self.shown].max()
        if self.recommended is None:
            if n_clusters < 2:
                return "No resolution is recommended: none of them divides the data."
            return (
                f"No resolution is recommended. The nearest, {self.shown:g}, has "
                f"{self._shortfall(self.shown)}."
            )
        weakest = self.summary.min_cluster_stability[resolutions == self.shown].item()
        text = (
            f"Resolution {self.shown:g} is recommended: {n_clusters} clusters, the weakest with a "
            f"mean Jaccard of {weakest:.2f}."
        )
        if len(finer := resolutions[resolutions > self.shown]):
            text += f" The next, {finer.min():g}, has {self._shortfall(finer.min())}."
        return text

    def _shortfall(self, resolution: float) -> str:
        """Say why a resolution does not qualify."""
        clusters = self.clusters[self.clusters.resolution == resolution]
        if (n := len(clusters)) < 2:
            return "one cluster"
        if clusters.stable.all():
            if self.settings.n_null < FEWEST_NULLS:
                return (
                    f"{n} stable clusters, but it takes {FEWEST_NULLS} null replicates to pass any"
                )
            return (
                f"{n} stable clusters, not clearly better separated than slices of one Gaussian "
                "cloud"
            )
        failing = clusters[~clusters.stable].sort_values("jaccard_mean", kind="stable")
        worst = failing.iloc[0]
        if pd.isna(worst.jaccard_mean):
            return f"{n} clusters, {len(failing)} of them never drawn"
        error = f", standard error {worst.jaccard_se:.2f}" if pd.notna(worst.jaccard_se) else ""
        which = "none of them" if len(failing) == n else f"{len(failing)} of them not"
        return (
            f"{n} clusters, {which} reliably above a mean Jaccard of "
            f"{self.settings.threshold:g} (lowest: {worst.jaccard_mean:.2f}{error}, n = "
            f"{worst.n_cells:,})"
        )

    def cells(self) -> pd.DataFrame:
        """Return one row for each cell at each resolution."""
        n, resolutions = len(self.labels), self.labels.columns
        return pd.DataFrame(
            {
                "cell": np.tile(self.labels.index, len(resolutions)),
                "resolution": np.repeat(resolutions, n),
                "cluster": self.labels.to_numpy().T.ravel(),
                "stability": self.per_cell.to_numpy().T.ravel(),
            }
        )

    def to_adata(self, adata: Any, key_added: str = "stability") -> Any:
        """Write `KEY_resR` (scores) and `KEY_leiden_resR` (labels) to `obs`, tables to `uns[KEY]`.

        Cells are matched by name, and those not in the sweep get NaN. `adata` is also returned.
        """
        write_to_adata(adata, self.labels, self.per_cell, key_added)
        adata.uns[key_added] = {
            "summary": self.summary.copy(),
            "clusters": self.clusters.copy(),
            "recommended": np.nan if self.recommended is None else self.recommended,
            "params": self.settings.model_dump(exclude_none=True) | {"seed": self.seed},
        }
        return adata

    def __repr__(self) -> str:
        return f"{self.conclusion}\n{self.summary.round(3).to_string(index=False)}"

    def _repr_html_(self) -> str:
        return f"<p>{self.conclusion}</p>{self.summary.round(3).to_html(index=False)}"


def write_to_adata(adata: Any, labels: pd.DataFrame, per_cell: pd.DataFrame, key: str) -> Any:
    names = labels.index
    if isinstance(names, pd.RangeIndex) and len(names) == adata.n_obs:
        names = adata.obs_names
    if names.equals(adata.obs_names):
        rows = np.arange(len(names))
    elif adata.obs_names.is_unique and names.isin(adata.obs_names).all():
        rows = adata.obs_names.get_indexer(names)
    else:
        raise InputError(
            f"This AnnData's {adata.n_obs:,} cells ({examples(adata.obs_names[:3])}) are not "
            f"the sweep's {len(names):,} ({examples(names[:3])}). Pass the object that the "
            "sweep was run on."
        )
    for resolution, clusters in labels.items():
        codes, scores = np.full(adata.n_obs, -1), np.full(adata.n_obs, np.nan)
        codes[rows], scores[rows] = clusters - 1, per_cell[resolution]
        categories = [str(cluster) for cluster in range(1, clusters.max() + 1)]
        adata.obs[f"{key}_res{resolution}"] = scores
        adata.obs[f"{key}_leiden_res{resolution}"] = pd.Categorical.from_codes(codes, categories)
    return adata
