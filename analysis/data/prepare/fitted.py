"""A layer's preprocessing once it is fitted. It treats each sample without regard to the others."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.data.prepare.kinds import UNLOGGED
from analysis.params.settings import Preprocessing


@dataclass(frozen=True)
class Fitted:
    """`settings` has no `auto` left.

    `reference` is the typical level of the features that measure loading, and `total` a typical
    sample's sum. `base` undoes an earlier logarithm, and `offset` is added before ours. Where the
    file's values were raised to a `floor`, `offset` is the new floor of the normalised ones.
    `features` has a row for each one kept: what fills its gaps, its centre and its divisor.
    """

    settings: Preprocessing
    base: float
    floor: float
    reference: pd.Series
    total: float
    offset: float
    features: pd.DataFrame

    @property
    def multiplies(self) -> bool:
        """Whether loading is a factor of the values, and not a shift."""
        return (
            self.settings.transform in ("log2", "log_cpm", "clr") or self.settings.kind in UNLOGGED
        )

    def amounts(self, values: np.ndarray) -> np.ndarray:
        """Return a copy with undetected values missing, and any earlier logarithm undone."""
        values = values.astype(float, order="C")
        if self.settings.zeros == "missing":
            values[values <= 0] = np.nan
        return self.base ** values.clip(max=40) - 1 if self.base else values

    def levels(self, amounts: np.ndarray) -> np.ndarray:
        """Put amounts on the scale on which loading is a shift."""
        return (
            np.log2(np.where(amounts > self.floor, amounts, np.nan)) if self.multiplies else amounts
        )

    def loading(self, frame: pd.DataFrame) -> np.ndarray:
        """Measure each sample's depth or loading against the typical sample's, as a shift."""
        amounts = self.amounts(frame.reindex(columns=self.reference.index).to_numpy())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a sample with none of these features gets 0
            if self.settings.transform == "clr":
                shift = np.log2(np.expm1(np.nanmean(np.log1p(amounts.clip(0)), 1)) + 1)
            elif self.settings.normalise == "total" and self.multiplies:
                shift = np.log2(np.nansum(amounts, 1) / self.total)
            else:
                average = np.nanmean if self.settings.normalise == "total" else np.nanmedian
                shift = average(self.levels(amounts) - self.reference.to_numpy(), 1)
        return np.nan_to_num(shift, nan=0, neginf=0)

    def transformed(self, values: np.ndarray, loading: np.ndarray) -> np.ndarray:
        amounts, kind = self.amounts(values), self.settings.transform
        shift = loading[:, None] * (self.settings.normalise != "none")
        if kind == "clr":
            return np.log2(amounts.clip(0) + 1) - loading[:, None]
        if kind == "m_values":
            return np.log2((beta := (amounts - shift).clip(0.001, 0.999)) / (1 - beta))
        if kind == "none":
            return amounts / 2**shift if self.multiplies else amounts - shift
        unit = 1e6 / self.total if kind == "log_cpm" else 1
        scaled = np.where(amounts <= self.floor, 0, amounts) * (unit / 2**shift)
        return np.log2(np.maximum(scaled, self.offset) if self.floor else scaled + self.offset)

    def limits(self, frame: pd.DataFrame, loading: np.ndarray) -> np.ndarray:
        """Estimate the lowest value that each sample could have detected."""
        if self.settings.impute != "low":
            return np.zeros(len(frame))
        values = self.transformed(
            frame.iloc[:, :: max(frame.shape[1] // 5000, 1)].to_numpy(), loading
        )
        return np.nanquantile(values, 0.01, axis=1)

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Preprocess samples of the same platform. A batch correction is not carried over."""
        loading, kept = self.loading(frame), self.features
        values = self.transformed(frame.reindex(columns=kept.index).to_numpy(), loading)
        values = filled(values, kept, self.limits(frame, loading), self.settings.impute)
        values[:, ~kept.index.isin(frame.columns)] = np.nan  # not measured is not the same as low
        scaled = (values - kept.centre.to_numpy()) / kept.divisor.to_numpy()
        return pd.DataFrame(np.nan_to_num(scaled), frame.index, kept.index)


def fill_values(block: np.ndarray, method: str) -> pd.DataFrame:
    """Describe each feature as far as filling its gaps needs."""
    fill = np.zeros(block.shape[1])
    if method != "zero":
        fill = (
            pd.DataFrame(block).median().to_numpy() if method == "median" else np.nanmin(block, 0)
        )
    return pd.DataFrame({"fill": fill, "mean": np.nanmean(block, 0), "sd": np.nanstd(block, 0)})


def filled(
    block: np.ndarray, features: pd.DataFrame, limits: np.ndarray, method: str
) -> np.ndarray:
    """Fill gaps in place.

    `low` takes the feature's mean below the sample's detection limit, and no less than its
    minimum. One value for all would set the lightly loaded samples apart.
    """
    rows, columns = np.nonzero(np.isnan(block))
    fill, mean, sd = features[["fill", "mean", "sd"]].to_numpy()[columns].T
    if method == "low" and len(rows):
        from scipy.special import erfcx

        z = (limits[rows] - mean) / np.maximum(sd, 1e-9)
        fill = np.maximum(fill, mean - sd * np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2)))
    block[rows, columns] = fill
    return block
