"""Metagenes, markers and gene sets."""

import numpy as np
import pandas as pd

from analysis.figures.style import (
    ACCENT,
    FAINT,
    GREY,
    INK,
    Names,
    Plot,
    canvas,
    cluster_name,
    note,
    panels,
    short,
    styled,
)
from analysis.params.settings import ALPHA

_METAGENES = 15
_SETS = 24


@styled
def plot_metagenes(metagenes: pd.DataFrame) -> Plot:
    layers = dict(list(metagenes.groupby("layer")))
    figure, axes = panels(len(layers), 3.0, 2 if len(layers) in (2, 4) else 3)
    for panel, (layer, table) in zip(axes, layers.items(), strict=True):
        panel.set_title(short(layer, 20))
        top = table[table.importance > 0].head(_METAGENES)
        if top.empty:
            note(panel, "No feature was used")
            continue
        rows, spread = np.arange(len(top)), top.importance_sd.fillna(0)
        panel.barh(rows, top.importance, 0.7, color=np.where(top.stable, ACCENT, GREY))
        panel.hlines(
            rows, (top.importance - spread).clip(0), top.importance + spread, color=INK, lw=0.8
        )
        panel.set_yticks(rows, [short(name, 17) for name in top.feature], fontsize=7)
        panel.set(xlabel="Mean |SHAP|", ylim=(_METAGENES - 0.4, -0.6))
        shares = panel.secondary_yaxis("right")
        shares.set_yticks(rows, [f"{share:.0%}" for share in top.frequency], fontsize=6.5)
        shares.tick_params(length=0)
        shares.spines[:].set_visible(False)
    return figure


@styled
def plot_dots(shares: pd.DataFrame, means: pd.DataFrame, names: Names) -> Plot:
    """Both tables have a row for each cluster and a column for each gene."""
    figure = canvas(1.35 + 0.22 * len(shares))
    axes = figure.subplots()
    rows, columns = np.indices(shares.shape)
    relative = ((means - means.min()) / (means.max() - means.min()).clip(lower=1e-9)).to_numpy()
    dots = axes.scatter(
        columns,
        rows,
        70 * shares.to_numpy(),
        relative,
        cmap="Reds",
        vmin=-0.15,
        vmax=1,
        edgecolors=GREY,
        linewidths=0.3,
    )
    axes.set_xticks(
        range(shares.shape[1]), [short(gene, 15) for gene in shares], rotation=90, fontsize=7
    )
    axes.set_yticks(range(len(shares)), [cluster_name(cluster, names) for cluster in shares.index])
    axes.set(xlim=(-0.7, shares.shape[1] - 0.3), ylim=(len(shares) - 0.4, -0.6), ylabel="Cluster")
    bar = figure.colorbar(dots, ax=axes, pad=0.01, aspect=12, label="Mean expression")
    bar.set_ticks([0, 1], labels=["lowest", "highest"])
    sizes = [
        axes.scatter([], [], 70 * share, color=GREY, label=f"{share:.0%}")
        for share in (0.1, 0.5, 1)
    ]
    axes.legend(
        handles=sizes,
        title="Cells that express it",
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=3,
        handletextpad=0,
        borderaxespad=0,
    )
    return figure


@styled
def plot_enrichment(table: pd.DataFrame) -> Plot:
    """Draw each list's best sets: a dot wherever one of them passes the FDR."""
    hits = table[table.fdr <= ALPHA]
    if hits.layer.nunique() > 1:
        hits = hits.assign(
            query=hits.layer.map(lambda layer: short(layer, 12)) + ": " + hits["query"]
        )
    place = hits.groupby("query").cumcount()
    sets = list(hits.loc[place.sort_values(kind="stable").index].gene_set.unique()[:_SETS])
    hits = hits[hits.gene_set.isin(sets)]
    queries = sorted(
        hits["query"].unique()[:40], key=lambda name: [w.rstrip(",").zfill(4) for w in name.split()]
    )
    hits = hits[hits["query"].isin(queries)].assign(x=lambda t: t["query"].map(queries.index))
    sets = list(hits.drop_duplicates("gene_set").sort_values("x", kind="stable").gene_set)
    figure = canvas(1.9 + 0.19 * len(sets))
    axes = figure.subplots()
    strength = -np.log10(hits.fdr.clip(1e-30))
    dots = axes.scatter(
        hits.x,
        hits.gene_set.map(sets.index),
        s=12 + 90 * hits.overlap / hits.overlap.max(),
        c=strength,
        cmap="viridis_r",
        vmin=0,
        zorder=3,
    )
    axes.set_xticks(range(len(queries)), queries, rotation=45, ha="right", fontsize=7)
    axes.set_yticks(range(len(sets)), [short(name, 46) for name in sets], fontsize=7)
    axes.set(
        xlim=(-0.6, len(queries) - 0.4),
        ylim=(len(sets) - 0.4, -0.6),
        xlabel="List of features",
        ylabel="Gene set",
    )
    axes.grid(color=FAINT)
    figure.colorbar(dots, ax=axes, label="\N{MINUS SIGN}log10 FDR").outline.set_visible(False)
    return figure
