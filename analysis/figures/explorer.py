"""The data behind the page's interactive embedding."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex

from analysis.figures.annotations import MOST_ANNOTATIONS
from analysis.figures.colours import level_colours
from analysis.figures.embedding import drawn_points
from analysis.figures.style import GREY, cluster_colour


def explorer_data(
    assignments: pd.DataFrame, annotations: pd.DataFrame, names: Mapping[int, str]
) -> dict[str, object]:
    """Describe the embedding and its colourings for the page's interactive figure."""
    points = assignments[["UMAP1", "UMAP2"]].to_numpy()
    rows = drawn_points(points)
    named, score = {0: "none", **names}, "Confidence"
    clusters = assignments.cluster.map(named)
    key = {named[c]: cluster_colour(c) for c in sorted(assignments.cluster.unique())}
    variables = [("Cluster", clusters), (score, assignments.confidence), *annotations.items()]
    keys = level_colours(annotations)
    colourings: list[dict[str, object]] = []
    for name, values in variables[: MOST_ANNOTATIONS + 2]:
        drawn = values.iloc[rows]
        if drawn.isna().all():
            continue
        if pd.api.types.is_numeric_dtype(values):
            scale = colormaps["viridis" if values is variables[1][1] else "cividis"]
            limits = (
                [0, 1] if values is variables[1][1] else [float(drawn.min()), float(drawn.max())]
            )
            numbers = [None if np.isnan(value) else float(f"{value:.4g}") for value in drawn]
            ramp = [to_hex(colour) for colour in scale(np.linspace(0, 1, 32))]
            colourings.append({"name": name, "values": numbers, "limits": limits, "ramp": ramp})
        else:
            colours = key if values is clusters else keys[str(name)]
            levels = [*colours, *sorted(set(drawn.dropna()) - set(colours))]
            codes = pd.Categorical(drawn, levels).codes.tolist()
            colourings.append(
                {"name": name, "values": codes, "levels": levels, "colours": [*colours.values()]}
            )
    return {
        "ids": assignments["sample"].iloc[rows].tolist(),
        "x": points[rows, 0].round(3).tolist(),
        "y": points[rows, 1].round(3).tolist(),
        "colourings": colourings,
        "grey": GREY,
        "total": len(assignments),
    }
