"""Stability under subsampling, by resolution, by cluster and by cell."""

from typing import Any

import numpy as np
import pandas as pd

from analysis.errors import InputError, examples
from analysis.figures.embedding import plot_clusters_and_scores
from analysis.figures.style import (
    ACCENT,
    ALERT,
    FAINT,
    GREY,
    INK,
    Names,
    Plot,
    canvas,
    cluster_colours,
    cluster_name,
    panels,
    styled,
)
from analysis.methods.clustering.embedding import picture
from analysis.methods.clustering.leiden_result import LeidenSweep
from analysis.methods.stability import BANDS


@styled
def plot_curve(sweep: LeidenSweep) -> Plot:
    """Plot every cluster's stability against the resolution and, beside it, the null comparison."""
    summary, clusters = sweep.summary, sweep.clusters
    tested = summary.null_p.notna().any()
    figure, axes = panels(1 + tested, 2.9)
    places = pd.Series(range(len(summary)), index=summary.resolution)
    beside = (clusters.cluster * 0.618 % 1 - 0.5) * 0.3
    colours = np.where(clusters.stable, ACCENT, ALERT)
    axes[0].scatter(
        clusters.resolution.map(places) + beside, clusters.jaccard_mean, s=12, c=colours, lw=0
    )
    axes[0].plot(places, summary.min_cluster_stability, color=INK, lw=1, label="weakest cluster")
    axes[0].plot(places, summary.median_cluster_stability, color=GREY, lw=1, label="median cluster")
    axes[0].axhline(sweep.settings.threshold, color=INK, ls=":", lw=0.8)
    axes[0].set(ylabel="Mean Jaccard", title="Stability")
    if tested:
        axes[1].plot(places, summary.separation, "o-", color=ACCENT, ms=4, label="the data")
        axes[1].plot(
            places, summary.null_separation, "s-", color=GREY, ms=4, label="one Gaussian cloud"
        )
        axes[1].set(ylabel="Assortativity", title="Separation")
    step = -(-len(summary) // 8)
    ticks = [f"{row.resolution:g}\n({row.n_clusters})" for row in summary.itertuples()]
    for panel in axes:
        panel.set_xticks(places[::step], ticks[::step])
        panel.set(xlabel="Resolution (clusters)", ylim=(-0.03, 1.04))
        panel.legend(loc="best")
        if sweep.recommended is not None:
            at = places[sweep.recommended]
            panel.axvspan(at - 0.3, at + 0.3, color=FAINT, zorder=0, lw=0)
    return figure


@styled
def plot_stability(clusters: pd.DataFrame, names: Names | None = None) -> Plot:
    """Plot a stability table's means and quartiles, weakest cluster first."""
    table = clusters.sort_values("jaccard_mean", kind="stable")
    sizes = table["n"] if "n" in table else table["n_cells"]
    figure = canvas(0.95 + len(table) * (0.24 if len(table) < 20 else 0.15))
    axes, rows = figure.subplots(), np.arange(len(table))
    axes.barh(rows, table.jaccard_mean, 0.65, color=cluster_colours(table.cluster))
    axes.hlines(rows, table.jaccard_q25, table.jaccard_q75, color=INK, lw=1.2)
    axes.scatter(table.jaccard_median, rows, color=INK, s=9, zorder=3, clip_on=False)
    axes.set_yticks(
        rows,
        [
            f"{cluster_name(c, names or {})} (n = {n:,})"
            for c, n in zip(table.cluster, sizes, strict=True)
        ],
    )
    for (name, floor), ceiling in zip(BANDS.items(), [1, *BANDS.values()], strict=False):
        axes.axvline(floor, color=INK, ls=":", lw=0.7)
        axes.text(
            (floor + ceiling) / 2,
            1.01,
            name,
            ha="center",
            va="bottom",
            fontsize=7,
            transform=axes.get_xaxis_transform(),
        )
    axes.set(xlim=(0, 1), ylim=(len(table) - 0.4, -0.6), ylabel="Cluster")
    axes.set_xlabel("Stability: overlap (Jaccard) with the best match in a subsample")
    return figure


def plot_clusters(sweep: LeidenSweep, resolution: float | None = None) -> Plot:
    """Plot each cluster's stability at one resolution, by default the recommended one."""
    chosen = _among(sweep, resolution)
    return plot_stability(sweep.clusters[sweep.clusters.resolution == chosen])


def plot_cells(sweep: LeidenSweep, embedding: Any, resolution: float | None = None) -> Plot:
    """Plot clusters and each cell's stability on two coordinates, or on an AnnData's UMAP.

    An AnnData without `X_umap` gets one, for this figure only, from the sweep's components.
    """
    chosen, points = _among(sweep, resolution), embedding
    if hasattr(embedding, "obsm"):
        names = sweep.labels.index
        same = isinstance(names, pd.RangeIndex) or names.equals(embedding.obs_names)
        if "X_umap" in embedding.obsm:
            points = (embedding if same else embedding[names]).obsm["X_umap"]
        else:
            points = picture(
                sweep.points, pd.RangeIndex(len(names)), sweep.settings.n_neighbors, sweep.seed
            )
    points = np.asarray(points, dtype=float)
    if points.ndim != 2 or len(points) != len(sweep.labels) or points.shape[1] < 2:
        raise InputError(
            f"The embedding needs two columns and {len(sweep.labels):,} rows, one a cell."
        )
    table = pd.DataFrame(points[:, :2], columns=["UMAP1", "UMAP2"])
    table = table.assign(
        cluster=sweep.labels[chosen].to_numpy(), confidence=sweep.per_cell[chosen].to_numpy()
    )
    return plot_clusters_and_scores(table, f"Stability at resolution {chosen:g}")


def _among(sweep: LeidenSweep, resolution: float | None) -> float:
    if not isinstance(sweep, LeidenSweep):
        raise InputError("Give the result of leiden_stability() as the first argument.")
    if resolution is not None and resolution not in sweep.labels:
        raise InputError(
            f"The sweep has no resolution {resolution}. Use {examples(sweep.labels, 20)}."
        )
    return sweep.shown if resolution is None else float(resolution)
