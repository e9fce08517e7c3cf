"""Metagenes, markers and gene sets."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import Normalize, to_rgb
from matplotlib.patches import Patch

from analysis.figures.embedding import cluster_bar
from analysis.figures.style import (
    ACCENT,
    FAINT,
    GREY,
    INK,
    Plot,
    canvas,
    level_colours,
    note,
    panels,
    short,
    styled,
)
from analysis.params.settings import ALPHA

_METAGENES = 15
_BARS = 4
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
def plot_markers(
    z_scores: pd.DataFrame, labels: np.ndarray, annotations: pd.DataFrame, unit: str
) -> Plot:
    """Draw one layer's heat map. `labels` and `annotations` are those of its columns."""
    shown = annotations.iloc[:, :_BARS]
    heights = [1.0] * (1 + shown.shape[1]) + [max(len(z_scores), 4)]
    keys = level_colours(shown)
    patches = [
        Patch(color=colour, label=f"{short(name, 12)}: {short(level, 20)}")
        for name, key in keys.items()
        for level, colour in key.items()
    ]
    figure = canvas(0.9 + 0.125 * sum(heights) + 0.16 * -(-len(patches) // 3))
    figure.get_layout_engine().set(h_pad=0.01, hspace=0)  # type: ignore[union-attr, call-arg]
    top, *bars, axes = figure.subplots(len(heights), height_ratios=heights)
    cluster_bar(top, labels)
    top.set_yticks([0], ["cluster"], fontsize=7)
    for bar, (name, values) in zip(bars, shown.items(), strict=True):
        if name in keys:
            colours = np.array([to_rgb(keys[name].get(value, FAINT)) for value in values])
        else:
            scaled = Normalize()(np.ma.masked_invalid(values.to_numpy()))
            colours = colormaps["cividis"].with_extremes(bad=FAINT)(scaled)
        bar.imshow(colours[None], aspect="auto", interpolation="none")
        bar.set_xticks([])
        bar.set_yticks([0], [short(name, 20)], fontsize=7)
    image = axes.imshow(
        z_scores, cmap="RdBu_r", vmin=-2.5, vmax=2.5, aspect="auto", interpolation="none"
    )
    for edge in np.flatnonzero(np.diff(labels)):
        axes.axvline(edge + 0.5, color="white", lw=1)
    axes.set_yticks(
        range(len(z_scores)), [short(name, 20) for name in z_scores.index], fontsize=6.5
    )
    axes.set(xticks=[], xlabel=f"{unit.capitalize()}s, by cluster")
    for panel in (top, *bars, axes):
        panel.spines[:].set_visible(False)
        panel.tick_params(length=0)
    figure.colorbar(image, ax=axes, shrink=0.6, pad=0.01, label="z-score").outline.set_visible(
        False
    )
    if patches:
        figure.legend(
            borderpad=1,
            handles=patches,
            loc="outside lower center",
            ncols=3,
            fontsize=7,
            handlelength=1,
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
