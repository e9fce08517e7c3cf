"""Embeddings, and which samples the runs put together."""

from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from analysis.figures.style import (
    GREY,
    Names,
    Plot,
    canvas,
    cluster_colours,
    cluster_name,
    panels,
    short,
    styled,
)
from analysis.methods.clustering.consensus import co_clustering
from analysis.methods.explain.markers import HEAT_MAP_SAMPLES, display_order
from analysis.methods.partitions import match_clusters

_MOST_POINTS = 50_000


def drawn_points(points: np.ndarray, most: int = _MOST_POINTS) -> np.ndarray:
    """Pick the points to draw, shuffled so that no group hides another."""
    return np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(points[:, 0])))[:most]


def scatter(
    axes: Axes,
    points: np.ndarray,
    colours: np.ndarray,
    axis: str = "UMAP",
    bar: str | None = None,
    **options: Any,
) -> None:
    """Draw points; `bar` labels a colour bar for numeric `colours`."""
    rows = drawn_points(points)
    size = np.clip(9000 / len(rows), 0.8, 16)
    dots = axes.scatter(
        points[rows, 0],
        points[rows, 1],
        s=size,
        c=colours[rows],
        linewidths=0,
        rasterized=len(rows) > 1000,
        **options,
    )
    axes.margins(0.08)
    axes.set(xticks=[], yticks=[], xlabel=f"{axis} 1", ylabel=f"{axis} 2")
    if bar is not None:
        axes.figure.colorbar(dots, ax=axes, shrink=0.6, label=bar).outline.set_visible(False)


def scatter_clusters(
    axes: Axes,
    points: np.ndarray,
    labels: np.ndarray,
    axis: str = "UMAP",
    *,
    numbered: bool = True,
    names: Names | None = None,
) -> None:
    """Write each cluster's number on it, which stays legible when colours run out."""
    if points.shape[1] == 1:
        points = np.column_stack([points, np.arange(len(points))])
    scatter(axes, points, cluster_colours(labels), axis)
    for cluster in range(1, labels.max() + 1 if numbered else 0):
        members = points[(labels == cluster) & ~np.isnan(points[:, 0]), :2]
        if len(members):
            centre = members[np.abs(members - np.median(members, axis=0)).sum(1).argmin()]
            halo = [withStroke(linewidth=2.5, foreground="white")]
            # Beside a tight cluster, so as not to hide it.
            tight = np.ptp(members, axis=0).max() < 0.12 * np.nanmax(np.abs(points - centre))
            axes.annotate(
                cluster_name(cluster, names or {}, 18),
                centre,
                (0, 11 * tight),
                textcoords="offset points",
                ha="center",
                va="center",
                weight="bold",
                path_effects=halo,
            )


@styled
def plot_clusters_and_scores(
    assignments: pd.DataFrame, score: str, names: Names | None = None
) -> Plot:
    points, labels = assignments[["UMAP1", "UMAP2"]].to_numpy(), assignments.cluster.to_numpy()
    scored = assignments.confidence.notna().any()
    figure, axes = panels(1 + scored, 3.2)
    scatter_clusters(axes[0], points, labels, names=names)
    axes[0].set_title("Cluster" + (" (grey: in none)" if (labels == 0).any() else ""))
    if scored:
        colours = colormaps["viridis"].with_extremes(bad=GREY)
        values = assignments.confidence.to_numpy()
        scatter(axes[1], points, values, bar="", cmap=colours, vmin=0, vmax=1, plotnonfinite=True)
        axes[1].set_title(score)
    return figure


@styled
def plot_candidates(picture: pd.DataFrame, clusters: Mapping[str, pd.Series]) -> Plot:
    """Colour one picture by each method's clusters, each like its counterpart in the first."""
    figure, axes = panels(len(clusters), 2.4, 4 if len(clusters) == 4 else 3)
    own = next(iter(clusters.values())).to_numpy()
    for panel, (name, labels) in zip(axes, clusters.items(), strict=True):
        matched, spare = {0: 0} | match_clusters(labels.to_numpy(), own), count(own.max() + 1)
        numbers = np.array(
            [matched[c] if c in matched else next(spare) for c in range(labels.max() + 1)]
        )
        scatter_clusters(panel, picture.to_numpy(), numbers[labels], numbered=False)
        panel.set_title(f"{short(name, 20)}: {labels.max()}")
    return figure


@styled
def plot_layers(factors: Mapping[str, pd.DataFrame], clusters: pd.Series) -> Plot:
    figure, axes = panels(len(factors), 2.4)
    for panel, (name, points) in zip(axes, factors.items(), strict=True):
        centred = points.to_numpy() - points.to_numpy().mean(0)
        # The plane of greatest spread shows more than any two of the layer's own axes.
        plane = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
        scatter_clusters(panel, plane, clusters[points.index].to_numpy(), "Axis", numbered=False)
        panel.set_title(short(name))
    return figure


def cluster_bar(axes: Axes, labels: np.ndarray, names: Names | None = None) -> None:
    """Draw a strip of cluster colours, numbered, above a heat map."""
    axes.imshow(cluster_colours(labels)[None], aspect="auto", interpolation="none")
    for cluster in np.unique(labels[labels > 0]):
        if len(places := np.flatnonzero(labels == cluster)) * 60 > len(labels):
            axes.text(
                places.mean(),
                -0.6,
                cluster_name(cluster, names or {}, max(90 * len(places) // len(labels), 4)),
                ha="center",
                va="bottom",
                fontsize=7.5,
                weight="bold",
            )
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)


@styled
def plot_co_clustering(runs: np.ndarray, clusters: pd.Series) -> Plot:
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import squareform

    labels = clusters.to_numpy()
    shown = display_order(labels, HEAT_MAP_SAMPLES, with_noise=True)
    together = co_clustering(runs[:, shown])
    leaves = leaves_list(linkage(squareform(1 - together, checks=False), "average"))
    order = leaves[
        np.argsort(np.where(labels == 0, labels.max() + 1, labels)[shown[leaves]], kind="stable")
    ]
    figure = canvas(4.0, 4.9)
    bar, axes = figure.subplots(2, sharex=True, height_ratios=(1, 30))
    cluster_bar(bar, labels[shown[order]])
    image = axes.imshow(
        together[order][:, order], cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none"
    )
    axes.set(yticks=[], xlabel="Samples, by cluster", ylabel="Samples, by cluster")
    figure.colorbar(image, ax=axes, shrink=0.6, label="Share of runs together").outline.set_visible(
        False
    )
    return figure
