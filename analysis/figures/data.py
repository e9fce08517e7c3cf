"""Who has which layers."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap

from analysis.figures.style import ACCENT, FAINT, Plot, canvas, short, styled


@styled
def plot_coverage(layers: Mapping[str, pd.DataFrame]) -> Plot:
    has = np.array([frame.iloc[:, 0].notna() for frame in layers.values()])
    figure = canvas(0.6 + 0.22 * len(has))
    axes = figure.subplots()
    ordered = has[:, np.lexsort([*~has[::-1], -has.sum(0)])]
    axes.imshow(
        ordered,
        cmap=ListedColormap([FAINT, ACCENT]),
        vmin=0,
        vmax=1,
        aspect="auto",
        interpolation="none",
    )
    axes.hlines(np.arange(len(has) - 1) + 0.5, -0.5, has.shape[1] - 0.5, color="white", lw=2)
    axes.set_yticks(
        range(len(has)),
        [f"{short(name)} ({n:,})" for name, n in zip(layers, has.sum(1), strict=True)],
    )
    axes.set_xlabel("Samples")
    axes.spines[:].set_visible(False)
    return figure
