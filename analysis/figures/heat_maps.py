"""Figures with a column for each sample, under tracks of its cluster and annotations."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_hex

from analysis.figures.colours import level_colours, track_colours
from analysis.figures.embedding import cluster_bar
from analysis.figures.style import (
    FAINT,
    GREY,
    INK,
    WIDTH,
    Names,
    Plot,
    canvas,
    distinct_shorts,
    short,
    styled,
)
from analysis.methods.explain.markers import display_order
from analysis.phrases import p_digits

_ROW_INCHES = 0.112
_CHARACTERS_A_LINE = 112
_MOST_GENES = 25

# A colour to show or None, and the text after it.
type Entry = tuple[str | None, str]


def _key_lines(annotations: pd.DataFrame) -> list[list[Entry]]:
    keys, lines = level_colours(annotations), list[list[Entry]]()
    for name, values in annotations.items():
        entries: list[Entry] = [(None, short(name, 24))]
        if (key := keys.get(str(name))) is None:
            ends = zip((0.0, 1.0), (values.min(), values.max()), strict=True)
            entries += [(to_hex(colormaps["cividis"](at)), f"{end:.3g}") for at, end in ends]
        else:
            entries += zip(key.values(), distinct_shorts(key, 24), strict=True)
        if len(rest := values[values.isna() if key is None else ~values.isin(list(key))]):
            entries.append((FAINT, "missing" if rest.isna().all() else "other"))
        if not lines or _length(lines[-1] + entries) > _CHARACTERS_A_LINE:
            lines.append([])
        for entry in entries:
            if _length([*lines[-1], entry]) > _CHARACTERS_A_LINE:
                lines.append([])
            lines[-1].append(entry)
    return lines


def _length(entries: Sequence[Entry]) -> float:
    return sum(
        (len(text) + 0.3 * sum(map(str.isupper, text))) * (1.05 if colour else 1.2)
        + 3
        + bool(colour)
        for colour, text in entries
    )


def _frame(
    n_rows: Sequence[int],
    labels: np.ndarray,
    annotations: pd.DataFrame,
    shown: np.ndarray,
    names: Names,
) -> tuple[Plot, list[Axes]]:
    """Draw the tracks and their key, and return a panel of each height between them."""
    lines, keys = _key_lines(annotations), level_colours(annotations)
    heights = [
        1.2,
        *[max(annotations.shape[1], 0.01) * 1.15],
        *(max(n, 3) for n in n_rows),
        1.45 * len(lines) + 0.3,
    ]
    figure = canvas(0.55 + _ROW_INCHES * sum(heights), WIDTH)
    figure.get_layout_engine().set(h_pad=0.015, hspace=0)  # type: ignore[union-attr, call-arg]
    top, tracks, *panels, key = figure.subplots(len(heights), height_ratios=heights)
    cluster_bar(top, labels, names)
    top.set_yticks([0], ["cluster"], fontsize=7)
    if annotations.shape[1]:
        colours = [
            track_colours(values, keys.get(str(name)))[shown]
            for name, values in annotations.items()
        ]
        tracks.imshow(np.array(colours), aspect="auto", interpolation="none")
        tracks.hlines(
            np.arange(len(colours) - 1) + 0.5, -0.5, len(labels) - 0.5, color="white", lw=1
        )
    tracks.set_yticks(
        range(annotations.shape[1]), [short(name, 20) for name in annotations], fontsize=7
    )
    for panel in (top, tracks, *panels):
        panel.spines[:].set_visible(False)
        panel.tick_params(length=0)
        panel.set(xticks=[], xlim=(-0.5, len(labels) - 0.5))
        for edge in np.flatnonzero(np.diff(labels)):
            panel.axvline(edge + 0.5, color="white", lw=1.5)
    key.set(xlim=(0, _CHARACTERS_A_LINE), ylim=(len(lines) - 0.4, -0.8))
    key.set_axis_off()
    for row, entries in enumerate(lines):
        for at, (colour, text) in enumerate(entries):
            x = _length(entries[:at]) + 1.5 * (not colour and at > 0)
            if colour:
                key.plot(x + 0.8, row, "s", color=colour, ms=5.5, clip_on=False, in_layout=False)
            key.text(
                x + 2.2 * bool(colour),
                row,
                text,
                va="center",
                fontsize=6.5,
                weight="normal" if colour else "bold",
                in_layout=False,
            )
    return figure, panels


@styled
def plot_heat_map(
    z_scores: Mapping[str, pd.DataFrame],
    clusters: pd.Series,
    annotations: pd.DataFrame,
    shown: np.ndarray,
    names: Names,
) -> Plot:
    """Stack the layers' markers. Their columns are the samples at the positions `shown`."""
    figure, panels = _frame(
        [len(frame) for frame in z_scores.values()],
        clusters.to_numpy()[shown],
        annotations,
        shown,
        names,
    )
    colours = colormaps["RdBu_r"].with_extremes(bad=GREY)
    for panel, (layer, frame) in zip(panels, z_scores.items(), strict=True):
        image = panel.imshow(
            frame, cmap=colours, vmin=-2.5, vmax=2.5, aspect="auto", interpolation="none"
        )
        panel.set_yticks(range(len(frame)), [short(name, 18) for name in frame.index], fontsize=6.5)
        if len(layer) > 1.3 * len(frame):  # too long to stand beside so few rows
            panel.set_ylabel(
                short(layer, 11), weight="bold", size=7, rotation=0, ha="right", va="center"
            )
        else:
            panel.set_ylabel(layer, weight="bold")
    figure.align_ylabels(panels)
    figure.colorbar(
        image, ax=panels, shrink=0.5, aspect=25, pad=0.01, label="z-score"
    ).outline.set_visible(False)
    return figure


@styled
def plot_oncoprint(
    layers: Mapping[str, pd.DataFrame],
    tests: pd.DataFrame,
    clusters: pd.Series,
    annotations: pd.DataFrame,
    names: Names,
) -> Plot:
    genes = tests.head(_MOST_GENES)
    calls = np.array(
        [layers[gene.layer][gene.gene].reindex(clusters.index) for gene in genes.itertuples()]
    )
    labels = clusters.to_numpy()
    shown = display_order(labels, 600)
    # Within a cluster, the samples with the first gene come first, and so on down.
    shown = shown[np.lexsort([*-np.nan_to_num(calls[::-1, shown], nan=-1), labels[shown]])]
    figure, [panel] = _frame([int(1.3 * len(genes))], labels[shown], annotations, shown, names)
    colours = ListedColormap([FAINT, INK]).with_extremes(bad="white")
    panel.imshow(calls[:, shown], cmap=colours, vmin=0, vmax=1, aspect="auto", interpolation="none")
    panel.hlines(np.arange(len(genes) - 1) + 0.5, -0.5, len(shown) - 0.5, color="white", lw=1.2)
    panel.set_yticks(
        range(len(genes)),
        [f"{short(g, 16)} ({np.nanmean(c):.0%})" for g, c in zip(genes.gene, calls, strict=True)],
        fontsize=7,
    )
    right = panel.secondary_yaxis("right")
    right.set_yticks(range(len(genes)), [p_digits(fdr) for fdr in genes.fdr], fontsize=7)
    right.set_ylabel("False discovery rate")
    right.tick_params(length=0)
    right.spines[:].set_visible(False)
    return figure
