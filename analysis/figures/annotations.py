"""Known labels, on the embedding and within each cluster."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from analysis.figures.colours import level_colours
from analysis.figures.embedding import scatter
from analysis.figures.style import (
    GREY,
    Names,
    Plot,
    cluster_name,
    distinct_shorts,
    panels,
    short,
    styled,
)

MOST_ANNOTATIONS = 8


@styled
def plot_annotations(picture: pd.DataFrame, annotations: pd.DataFrame) -> Plot:
    shown = annotations.iloc[:, :MOST_ANNOTATIONS]
    keys = level_colours(shown)
    figure, axes = panels(shown.shape[1], 2.5 if shown.shape[1] > 1 else 3.6, 2)
    for panel, (name, values) in zip(axes, shown.items(), strict=True):
        panel.set_title(short(name, 34))
        if str(name) not in keys:
            colours = colormaps["cividis"].with_extremes(bad=GREY)
            scatter(
                panel,
                picture.to_numpy(),
                values.to_numpy(),
                bar="",
                cmap=colours,
                plotnonfinite=True,
            )
            continue
        key = keys[str(name)]
        assigned = values.map(key)
        scatter(panel, picture.to_numpy(), assigned.astype(object).fillna(GREY).to_numpy(str))
        _legend(panel, key, values)
    return figure


@styled
def plot_composition(
    cross_tables: Mapping[str, pd.DataFrame], annotations: pd.DataFrame, names: Names
) -> Plot:
    shown = {
        name: table for name, table in list(cross_tables.items())[:MOST_ANNOTATIONS] if table.size
    }
    keys = level_colours(annotations)
    n_clusters = max((table.shape[1] for table in shown.values()), default=0)
    tilted: dict[str, Any] = {"rotation": 35, "ha": "right"} if names else {}
    figure, axes = panels(max(len(shown), 1), 2.1 + 0.4 * bool(names), 2 if n_clusters <= 14 else 1)
    for panel, (name, table) in zip(axes, shown.items(), strict=False):
        key, shares = keys[name], table / table.sum()
        places, top = np.arange(table.shape[1]), np.ones(table.shape[1])
        panel.bar(places, top, color=GREY)
        for level in (level for level in key if level in table.index):
            top -= shares.loc[level].to_numpy()
            panel.bar(places, shares.loc[level], bottom=top, color=key[level])
        panel.set_xticks(
            places,
            [cluster_name(c, names, 14) for c in table.columns],
            fontsize=7 if n_clusters < 10 else 5.5,
            **tilted,
        )
        panel.set(title=short(name, 34), xlabel="Cluster", ylabel="Share", ylim=(0, 1))
        _legend(panel, key, annotations[name].dropna())
    return figure


def _legend(panel: Axes, key: dict[str, str], values: pd.Series) -> None:
    if len(rest := values[~values.isin(list(key))]):
        key = key | {"missing" if rest.isna().all() else "other": GREY}
    dots = [Line2D([], [], marker="o", ls="", color=colour, ms=4) for colour in key.values()]
    names = distinct_shorts(key, 20)
    panel.legend(
        dots,
        names,
        loc="upper left",
        bbox_to_anchor=(0.98, 1),
        handletextpad=0,
        labelspacing=0.25,
        fontsize=7,
    )
