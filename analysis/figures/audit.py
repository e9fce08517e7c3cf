"""The evidence on whether clusters are real, and on which choices matter."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from analysis.figures.style import (
    ACCENT,
    ALERT,
    FAINT,
    GREY,
    Names,
    Plot,
    canvas,
    cluster_colour,
    cluster_name,
    note,
    panels,
    short,
    styled,
)
from analysis.methods.audit.gap import Gap
from analysis.methods.audit.null import NullTest
from analysis.methods.partitions import cross_counts

_MOST_PAIRS = 24


@styled
def plot_null(test: NullTest) -> Plot:
    figure = canvas(1.9)
    axes = figure.subplots()
    span = min(test.null_scores.min(), test.observed), max(test.null_scores.max(), test.observed)
    axes.hist(
        test.null_scores, bins=40, range=span, color=GREY, label="rotated data, with no clusters"
    )
    axes.axvline(test.observed, color=ALERT, lw=2, label="the real data")
    axes.set(xlabel="How clustered the data is (modularity)", ylabel="Rotations")
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    return figure


@styled
def plot_gaps(gaps: Mapping[tuple[int, int], Gap], pairs: pd.DataFrame, names: Names) -> Plot:
    """Draw each pair's held-out samples along the line between the two, the least parted first."""
    shown = pairs.sort_values("gap_ratio", ascending=False, kind="stable").head(_MOST_PAIRS)
    figure, axes = panels(len(shown), 1.55 if len(shown) > 1 else 2.1, 3 if len(shown) != 4 else 2)
    for panel, pair in zip(axes, shown.itertuples(), strict=True):
        ends = pair.cluster_a, pair.cluster_b
        gap, (first, second) = gaps[ends], (cluster_name(cluster, names, 13) for cluster in ends)
        panel.set_title(f"{first} | {second}\n{pair.verdict}", fontsize=7.5)
        if not len(gap.positions):
            note(panel, "Too few to test")
            continue
        sides = [gap.positions[gap.in_second == side] for side in (False, True)]
        low, high = np.quantile(gap.positions, [0.002, 0.998]) + np.array([-1e-6, 1e-6])
        bins = np.linspace(low, high, int(np.clip(2.2 * len(gap.positions) ** 0.5, 12, 45)))
        panel.hist(
            [side.clip(low, high) for side in sides],
            bins.tolist(),
            histtype="stepfilled",
            stacked=True,
            color=list(map(cluster_colour, ends)),
        )
        left, right = np.median(sides[0]), np.median(sides[1])
        panel.axvspan(
            0.75 * left + 0.25 * right, 0.25 * left + 0.75 * right, color=FAINT, zorder=0, lw=0
        )
        if max(map(len, sides)) > 15 * min(map(len, sides)):
            panel.set_yscale("symlog", linthresh=3)  # or a rare type would not show
        panel.set(
            xticks=[],
            xlabel="Along their path" if gap.along_path else "Held-out position",
            ylabel="Count",
        )
        panel.yaxis.set_major_locator(MaxNLocator(3, integer=True))
        panel.yaxis.set_major_formatter(StrMethodFormatter("{x:.0f}"))
    return figure


@styled
def plot_tree(
    levels: pd.DataFrame,
    clusters: pd.Series,
    names: Names,
    label: str,
    holding: Collection[object] = (),
) -> Plot:
    """Draw a row of groups for each column of labels, each in the colour of its main cluster."""
    figure = canvas(0.7 + 0.5 * levels.shape[1])
    axes, own = figure.subplots(), clusters.to_numpy()
    # Sorting by every level in turn keeps each branch together.
    place = np.argsort(np.lexsort([own, *levels.to_numpy().T[::-1]]))
    places = []
    for row, (_, labels) in enumerate(levels.items()):
        groups = pd.Series(place).groupby(labels.to_numpy()).median().drop(0, errors="ignore")
        places.append(xs := (groups.rank(method="first") - 0.5) / max(len(groups), 1))
        counts = cross_counts(labels.to_numpy(), own)[groups.index]
        sizes = 40 + 700 * counts.sum(1) / len(own)
        axes.scatter(
            xs,
            [row] * len(xs),
            sizes,
            list(map(cluster_colour, counts.argmax(1))),
            zorder=3,
            edgecolors="white",
        )
        if labels.equals(clusters.astype(labels.dtype)):
            axes.axhspan(row - 0.4, row + 0.4, color=FAINT, lw=0, zorder=0)
            for cluster, x in xs.items():
                axes.annotate(
                    cluster_name(cluster, names, 90 // len(xs)),
                    (x, row + 0.3),
                    ha="center",
                    va="center",
                    fontsize=7,
                    weight="bold",
                )
        if row:
            flows = cross_counts(levels.iloc[:, row - 1].to_numpy(), labels.to_numpy())
            for above, below in np.argwhere((flows >= 0.1 * flows.sum(0)) & (flows > 0)):
                if above and below:
                    ends = [places[-2][above], xs[below]], [row - 1, row]
                    axes.plot(
                        *ends,
                        color=GREY,
                        lw=2.2 * flows[above, below] / flows[:, below].sum(),
                        zorder=1,
                    )
    axes.set_yticks(
        range(levels.shape[1]), [f"{value:g}{' ✓' * (value in holding)}" for value in levels]
    )
    axes.set(xticks=[], xlim=(0, 1), ylim=(levels.shape[1] - 0.5, -0.5), ylabel=label)
    axes.spines["bottom"].set_visible(False)
    return figure


@styled
def plot_sensitivity(table: pd.DataFrame, words: list[str]) -> Plot:
    figure = canvas(0.9 + 0.27 * len(table))
    axes = figure.subplots()
    low, high = table.seeds_low.iloc[0], table.seeds_high.iloc[0]
    axes.axvspan(low - 0.004, high + 0.004, color=FAINT, label="another seed, nothing else changed")
    colours = np.where(table.matters, ALERT, ACCENT)
    axes.scatter(table.agreement, range(len(table)), c=colours, s=30, zorder=3)
    names = [short(choice, 52) for choice in words]
    axes.set_yticks(range(len(table)), names)
    axes.set(xlim=(min(0, table.agreement.min()) - 0.02, 1.02), ylim=(len(table) - 0.5, -0.5))
    axes.set_xlabel("Agreement with the reported clusters (ARI)")
    axes.grid(axis="y", color=FAINT)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
    return figure
