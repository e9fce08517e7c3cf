"""What else, besides biology, could have made two clusters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.methods.components import has_layer, side_by_side
from analysis.methods.neighbours import search

# A cause explains a split if it all but tells the two clusters apart.
EXPLAINS = 0.8
FEWEST_PATIENTS = 5


class Cause(NamedTuple):
    """`values` has a number or a category for each sample. `kind` decides the remedy.

    True marks a sample that should not count, and accuses a cluster with half or more of them.
    A number counts only if the clusters' means differ by `margin`. A cause within the layer at
    position `layer` counts only if that layer holds most of the clusters' difference; and with
    `is_axis`, only if its own values are nearly all of that difference.
    """

    kind: str
    name: str
    values: pd.Series
    margin: float = 0
    layer: int | None = None
    is_axis: bool = False


class Link(NamedTuple):
    """`strength` runs from 0 to 1. `accused` holds the clusters that the cause would discredit."""

    strength: float
    accused: tuple[int, ...]
    # Such a cluster is at fault whatever its neighbour is, and has no say about that.
    singly: bool = False


def differences(
    matrices: Sequence[np.ndarray], labels: np.ndarray, pair: tuple[int, int]
) -> np.ndarray:
    """Return, by layer, the distance between two clusters' centres and their samples' spread."""
    found = np.zeros((len(matrices), 2))
    for at, matrix in enumerate(matrices):
        first, second = (matrix[(labels == cluster) & has_layer(matrix)] for cluster in pair)
        if len(first) and len(second):
            spread = np.sqrt(np.vstack([first, second]).var(0).sum())
            found[at] = np.linalg.norm(first.mean(0) - second.mean(0)), spread
    return found


def link(cause: Cause, labels: np.ndarray, pair: tuple[int, int], apart: np.ndarray) -> Link:
    """Measure by rank-biserial correlation or bias-corrected Cramér's V. Chance counts as 0."""
    from scipy import stats

    rows = np.isin(labels, pair) & cause.values.notna().to_numpy()
    values, second = cause.values[rows], labels[rows] == pair[1]
    if pd.api.types.is_bool_dtype(values):
        shares = np.array([values[~second].mean(), values[second].mean()])
        accused = tuple(np.array(pair)[shares >= 0.5].tolist())
        return Link(min(shares.max() / 0.5 * EXPLAINS, 1), accused, True)
    if min(second.sum(), (~second).sum()) < 3 or values.nunique() < 2:
        return Link(0, ())
    margin = cause.margin
    if cause.layer is not None:
        weights = (apart[:, 0] / apart[:, 1].clip(1e-12)) ** 2
        if weights[cause.layer] < weights.sum() / 2:
            return Link(0, ())
        margin = 0.9 * apart[cause.layer, 0] if cause.is_axis else margin
    if pd.api.types.is_numeric_dtype(values):
        test = stats.mannwhitneyu(values[second], values[~second], method="asymptotic")
        signed = 2 * test.statistic / second.sum() / (~second).sum() - 1
        counts = (
            test.pvalue < 0.01 and abs(values[second].mean() - values[~second].mean()) >= margin
        )
        return Link(abs(signed) * counts, pair)
    codes = pd.factorize(values)[0]
    table = np.bincount(2 * codes + second, minlength=2 * codes.max() + 2).reshape(-1, 2)
    statistic, p_value, df, _ = stats.chi2_contingency(table, correction=False)
    n = table.sum()
    strength = np.sqrt(max(statistic - df, 0) / max(n - df, 1))
    return Link(float(strength) * (p_value < 0.01), pair)


def outliers(matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Mark the few samples that are far even from their fifth nearest neighbour."""
    reach = search(np.nan_to_num(side_by_side(matrices)), FEWEST_PATIENTS + 1).distances[:, -1]
    middle = np.median(reach)
    far = reach > max(1.5 * middle, middle + 7 * np.median(np.abs(reach - middle)))
    return np.asarray(far & (far.sum() <= max(len(far) // 10, FEWEST_PATIENTS - 1)))
