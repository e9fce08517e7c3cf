"""The evidence on whether clusters are real, and on which choices matter."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from analysis.figures.embedding import scatter_clusters
from analysis.figures.style import ACCENT, ALERT, FAINT, GREY, INK, Plot, canvas, short, styled
from analysis.methods.audit.null import NullTest


@styled
def plot_null(test: NullTest, score: str, axis: str) -> Plot:
    figure = canvas(3.9)
    top, bottom = np.ravel(figure.subfigures(2, height_ratios=(1, 1.1), squeeze=False))
    axes = top.subplots()
    span = (
        min(test.null_scores.min(), test.observed.score),
        max(test.null_scores.max(), test.observed.score),
    )
    axes.hist(
        test.null_scores, bins=30, range=span, color=GREY, label="rotated data, with no clusters"
    )
    axes.axvline(test.observed.score, color=ALERT, lw=2, label="the real data")
    axes.set(xlabel=score, ylabel="Rotations", ylim=(0, axes.get_ylim()[1] * 1.1))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    runs = {"Real": test.observed} | {
        f"Rotation {at}": run for at, run in enumerate(test.examples, 1)
    }
    for panel, (title, run) in zip(bottom.subplots(1, len(runs)), runs.items(), strict=True):
        scatter_clusters(panel, run.picture, run.labels, axis, numbered=False)
        panel.set_title(f"{title}: {run.score:.2f}", color=ALERT if title == "Real" else INK)
    return figure


@styled
def plot_sensitivity(table: pd.DataFrame) -> Plot:
    figure = canvas(0.9 + 0.27 * len(table))
    axes = figure.subplots()
    low, high = table.seeds_low.iloc[0], table.seeds_high.iloc[0]
    axes.axvspan(low - 0.004, high + 0.004, color=FAINT, label="another seed, nothing else changed")
    colours = np.where(table.matters, ALERT, ACCENT)
    axes.scatter(table.agreement, range(len(table)), c=colours, s=30, zorder=3)
    names = [
        f"{short(row.setting, 32)} → {short(row.alternative, 12)}" for row in table.itertuples()
    ]
    axes.set_yticks(range(len(table)), names)
    axes.set(xlim=(min(0, table.agreement.min()) - 0.02, 1.02), ylim=(len(table) - 0.5, -0.5))
    axes.set_xlabel("Agreement with the reported clusters (ARI)")
    axes.grid(axis="y", color=FAINT)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
    return figure
