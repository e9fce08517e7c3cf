"""Kaplan-Meier curves and hazard ratios."""

import numpy as np
import pandas as pd
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from analysis.figures.style import (
    INK,
    Names,
    Plot,
    canvas,
    cluster_colour,
    cluster_name,
    short,
    styled,
)
from analysis.methods.survival.compare import Survival
from analysis.phrases import p_is


def _time_axis(end: float, unit: str | None) -> tuple[str | None, float, float]:
    """Return the unit to show, a round step in it, and its length in the data's own unit."""
    if (
        days := {"day": 1, "week": 7, "month": 30.4375, "year": 365.25}.get(
            (unit or "").lower().rstrip("s")
        )
    ) and end * days > 120:
        if (years := end * days / 365.25) > 4:
            return "years", next((s for s in (1, 2, 5) if years / s <= 9), 10), 365.25 / days
        return "months", next(s for s in (1, 3, 6) if years * 12 / s <= 8), 30.4375 / days
    return unit, float(np.diff(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(0, end))[0]), 1


@styled
def plot_kaplan_meier(survival: Survival, unit: str | None, names: Names) -> Plot:
    groups, end = survival.groups, survival.patients.time.max() or 1
    unit, step, per_unit = _time_axis(end, unit)
    table_height = 0.25 + 0.15 * len(groups)
    figure = canvas(3.2 + table_height)
    axes, at_risk = figure.subplots(2, height_ratios=(2.7, table_height))
    ticks = np.arange(0, end * 1.0001, step * per_unit)
    for row, (cluster, curve) in enumerate(survival.curves.groupby("cluster")):
        colour = cluster_colour(cluster)
        axes.step(
            curve.time,
            curve.survival,
            where="post",
            color=colour,
            lw=1.4,
            label=f"{cluster_name(cluster, names)} (n = {groups.n.iloc[row]})",
        )
        axes.fill_between(
            curve.time,
            curve.low,
            curve.high,
            step="post",
            color=colour,
            alpha=min(0.14, 0.5 / len(groups)),
            lw=0,
        )
        censored = curve[curve.censored > 0]
        axes.plot(censored.time, censored.survival, "|", color=colour, ms=5, mew=0.8)
        times = survival.patients.time[survival.patients.cluster == cluster]
        for tick in ticks:
            at_risk.text(
                tick, row, str((times >= tick).sum()), ha="center", va="center", fontsize=7.5
            )
    limits = (-0.03 * end, 1.03 * end)
    axes.set(xlim=limits, ylim=(0, 1.02), ylabel="Survival probability")
    axes.set_xticks(ticks, [f"{tick / per_unit:g}" for tick in ticks])
    if survival.p_value is not None:
        axes.text(
            0.02,
            0.04,
            f"Log-rank {p_is(survival.p_value, survival.n_permutations)}",
            transform=axes.transAxes,
        )
    axes.set_xlabel(f"Time ({short(unit)})" if unit else "Time")
    axes.legend(
        title="Cluster", loc="upper left", bbox_to_anchor=(1, 1), ncols=-(-len(groups) // 14)
    )
    at_risk.set(xlim=limits, xticks=[], ylim=(len(groups) - 0.5, -0.5), title="Number at risk")
    at_risk.set_yticks(
        range(len(groups)), [short(names.get(c, f"Cluster {c}"), 18) for c in groups.cluster]
    )
    for label, cluster in zip(at_risk.get_yticklabels(), groups.cluster, strict=True):
        label.set(color=cluster_colour(cluster), weight="bold")
    at_risk.spines[:].set_visible(False)
    at_risk.tick_params(length=0)
    return figure


@styled
def plot_forest(terms: pd.DataFrame, names: Names) -> Plot:
    figure = canvas(0.75 + 0.24 * len(terms))
    axes, rows = figure.subplots(), np.arange(len(terms))
    number = terms.term.str.extract(r"^Cluster (\d+)$")[0]
    colours = [cluster_colour(int(n)) if isinstance(n, str) else INK for n in number]
    axes.hlines(rows, terms.low, terms.high, color=colours, lw=1.4)
    axes.scatter(terms.hazard_ratio, rows, color=colours, marker="s", s=22, zorder=3)
    axes.axvline(1, color=INK, ls=":", lw=0.8)
    axes.set_xscale("log")
    low, high = min(terms.low.min(), 0.5), max(terms.high.max(), 2)
    axes.set(
        xlim=np.nan_to_num([low / 1.2, high * 1.2], nan=1) * [0.99, 1.01],
        ylim=(len(terms) - 0.5, -0.5),
    )
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel("Hazard ratio (95% confidence interval)")
    axes.set_yticks(
        rows,
        [
            f"{short(names.get(int(n), t.term) if isinstance(n, str) else t.term, 32)} (n = {t.n})"
            for n, t in zip(number, terms.itertuples(), strict=True)
        ],
    )
    figures = axes.secondary_yaxis("right")
    written = [
        short(t.note, 26) or f"{t.hazard_ratio:.2f} ({t.low:.2f} to {t.high:.2f}), {p_is(t.p_wald)}"
        for t in terms.itertuples()
    ]
    figures.set_yticks(rows, written)
    figures.tick_params(length=0)
    figures.spines[:].set_visible(False)
    return figure
