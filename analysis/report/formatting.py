"""A table as the page shows it: headings in words, and numbers rounded for reading."""

from typing import Any

import numpy as np
import pandas as pd

from analysis.phrases import p_digits

_HEADINGS = {
    "n": "n",
    "min_pts": "min_pts",
    "jaccard_mean": "stability",
    "jaccard_se": "its standard error",
    "p_adjusted": "adjusted p",
    "p_gap": "p of the gap",
    "p_wald": "p",
    "p_proportional": "p against proportional hazards",
    "cluster_a": "cluster",
    "cluster_b": "and cluster",
    "name_a": "name",
    "name_b": "name",
    "chi_square": "χ²",
    "p_chi_square": "p by χ²",
    "median_low": "from",
    "median_high": "to",
    "seeds_low": "worst other seed",
    "seeds_high": "best other seed",
    "stand_ins": "stand-ins",
    "min_cluster_stability": "weakest cluster",
    "median_cluster_stability": "median cluster",
}
# The least that 9,999 simulated tables, or 99,999 permutations, can give.
_FLOORS = (1e-4, 1e-5)
_WORDS = {"ari": "ARI", "sd": "SD", "se": "SE", "fdr": "FDR", "jaccard": "Jaccard", "igp": "IGP"}


def heading(column: str) -> str:
    if " " in column or column in _HEADINGS:
        return _HEADINGS.get(column, column)
    return " ".join(_WORDS.get(word, word) for word in column.removeprefix("n_").split("_"))


def format_column(values: pd.Series) -> list[str]:
    column = str(values.name)
    is_p = column in ("p", "fdr") or column.startswith("p_") or column.endswith("_p")

    def cell(value: Any) -> str:
        if isinstance(value, bool | np.bool_):
            return "yes" if value else ""
        if (
            value is None
            or value is pd.NA
            or value is pd.NaT
            or (isinstance(value, float) and np.isnan(value))
        ):
            return ""
        if not isinstance(value, float):
            return str(value)
        if column in ("jaccard_mean", "min_cluster_stability"):
            return f"{value:.3f}"  # two digits can round across the edge of a band
        if is_p:
            return "≤ " * (value in _FLOORS) + p_digits(value)
        if column == "resolution" or (
            0 < abs(value) < 0.005
            and column not in ("confidence", "effect")
            and not column.startswith("ari")
        ):
            return f"{value:.2g}" if column != "resolution" else f"{value:g}"
        return f"{value:.0f}" if abs(value) >= 100 else f"{round(value, 2) + 0:.2f}"

    return [cell(value) for value in values.tolist()]
