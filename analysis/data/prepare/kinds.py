"""What a layer's values are, judged by their bulk, so that no single cell decides."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.params.settings import Kind, Preprocessing

UNLOGGED = ("counts", "abundances", "shares")
# With fewer features, a sample's overall level is as likely biology as loading.
MIN_NORMALISED = 20
_COMPONENT = re.compile(r"(x_)?(pca?|lsi|ica?|factor|comp(onent)?|dim|harmony)[ _.-]?\d+", re.I)


class Choice(NamedTuple):
    value: Any
    why: str


def log_base(values: np.ndarray) -> float | None:
    """Return the base in which log(1 + count) gives these values, if one does."""
    for base in (2, np.e, 10):
        for ceiling in (16, 2000):  # a rounded log tells small counts apart best
            counts = base ** values[(values > 0) & (values < np.log(ceiling) / np.log(base))] - 1
            if len(counts) >= 30 and len(np.unique(counts)) > 1:
                if (np.abs(counts - np.maximum(counts.round(), 1)) < 0.12).mean() > 0.7:
                    return float(base)
                break
    return None


def diagnose(block: np.ndarray, totals: np.ndarray, features: pd.Index) -> Choice:
    """Name the kind of a layer, from a sample of its features and each sample's total."""
    values = block[~np.isnan(block)]
    positive = values[values > 0]
    if _are_components(block, features):
        return Choice("components", "the features are named or uncorrelated as components are")
    low, top, peak = np.quantile(values, [0.01, 0.99, 0.999])
    if not len(positive) or (np.mean(values % 1 == 0) > 0.99 and peak - low <= 8):
        return Choice("calls", "the values are a few small whole numbers")
    floor, middle, high = np.quantile(positive, [0.01, 0.5, 0.99])
    one_sided = top > -3 * low and np.mean(values < 0) < 0.4
    if low >= 0 and len(features) > 2:
        total = np.median(totals)
        if (
            np.mean(np.abs(totals / total - 1) < 0.02) > 0.9
            and min(abs(total - 1), abs(total / 100 - 1)) < 0.02
        ):
            return Choice("shares", f"each sample's values sum to {total:.0f}")
        whole = np.mean(positive % 1 == 0) > 0.5
        if whole and floor <= 50 and len(features) >= MIN_NORMALISED:
            return Choice("counts", "most values are whole numbers, some of them small")
        if peak <= 1 and high > 0.5:
            return Choice("proportions", "the values lie between 0 and 1, as methylation does")
    skewed = high > 5 * middle and (peak > 30 or high < 0.5)
    if one_sided and (
        high > 100 or skewed or (low > 0 and _typical_skew(block) > 1.5 and high > 3 * middle)
    ):
        return Choice("abundances", "the values are skewed as unlogged amounts are")
    if low >= 0 and log_base(values):
        return Choice("log_counts", "undoing a logarithm gives whole numbers")
    # Genes differ in level more than samples do. Copy numbers and ratios do not.
    levels = np.nanstd(np.nanmedian(block, 0)) > 0.7 * np.median(np.nanstd(block, 0))
    if low == 0 and levels and floor < middle / 4:
        return Choice("log_counts", "the values rise from 0 as log2(x + 1) does")
    if one_sided and (middle > 6 or (middle > 1 and levels)):
        return Choice("log_abundances", "the values are positive, and not skewed")
    return Choice(
        "ratios", "the values scatter around one level, as log ratios and copy numbers do"
    )


def _typical_skew(block: np.ndarray) -> float:
    centred = block - np.nanmean(block, 0)
    return float(np.nanmedian(np.nanmean(centred**3, 0) / np.nanstd(block, 0) ** 3))


def _are_components(block: np.ndarray, features: pd.Index) -> bool:
    """Components carry their weight in their variance, which scaling would erase."""
    n, width = block.shape
    if all(_COMPONENT.fullmatch(feature) for feature in features):
        return True
    if not 3 < width <= min(200, n // 2):
        return False
    # Even independent features correlate by chance, about 0.8 / sqrt(n); components do not.
    correlations = np.corrcoef(block.T)[np.triu_indices(width, 1)]
    return bool(np.abs(correlations).mean() < 0.25 / np.sqrt(n))


def zeros(kind: Kind, block: np.ndarray) -> Choice:
    """A zero is a measurement if other values come close to it."""
    if kind in ("abundances", "log_abundances") and np.mean(block < 0) < 0.01:
        floor, middle = np.quantile(block[block > 0], [0.01, 0.5])
        # Deep counts pass for abundances, but reach down to 1.
        if floor > (20 if kind == "abundances" else middle / 4) and not (block == 1).any():
            return Choice("missing", "no measured value comes near 0, so 0 means not detected")
    return Choice("keep", "0 is a possible measurement here")


def transform(kind: Kind) -> Choice:
    if kind in ("counts", "log_counts"):
        return Choice("log_cpm", "counts are compared per million, on a log scale")
    if kind in UNLOGGED:
        return Choice("log2", "unlogged, the largest features would drown the rest")
    return Choice("none", "the values need no logarithm")


def normalise(kind: Kind, settings: Preprocessing, n_features: int, n_common: int) -> Choice:
    """`n_common` counts the features that nearly all samples have."""
    if settings.transform == "clr":
        return Choice("none", "the centred log-ratio does that itself")
    if kind not in (*UNLOGGED, "log_counts", "log_abundances") or settings.transform == "m_values":
        return Choice("none", "a shift of all features can be biology in such values")
    if kind in UNLOGGED and settings.transform == "none":
        return Choice("none", "the values were declared ready as they are")
    if min(n_features, n_common) >= MIN_NORMALISED:
        return Choice("median", "a sample's overall level reflects depth or loading")
    if settings.transform == "log_cpm":
        return Choice("total", "too few features are found in all samples for a median")
    return Choice("none", "too few features are found in all samples to measure loading")


def impute(kind: Kind, block: np.ndarray) -> Choice:
    """Values are missing for being low if the features with more gaps are the weaker ones."""
    gaps = pd.Series(np.isnan(block).mean(0))
    if kind in (*UNLOGGED, "log_counts", "log_abundances") and gaps.nunique() > 1:
        link = gaps.rank().corr(pd.Series(np.nanmedian(block, 0)).rank())
        if link < -max(0.15, 2.5 / np.sqrt(len(gaps))):
            return Choice(
                "low", "weaker features have more gaps, so gaps are undetected low values"
            )
    return Choice("median", "nothing suggests that values are missing for being low")


def rank_by(spread: np.ndarray) -> Choice:
    low, high = np.quantile(spread, [0.25, 0.75])
    if 0.9 < low <= high < 1.1 and high - low < 0.06:
        return Choice("correlation", "the features are z-scores, so all vary alike")
    return Choice("variance", "the features differ in how much they vary")


def scale(kind: Kind, is_binary: bool) -> Choice:
    if kind == "components" or is_binary:
        return Choice(False, "0/1 calls and components carry their weight in their variance")
    return Choice(
        "pareto", "a feature that barely varies should not count as much as one that does"
    )
