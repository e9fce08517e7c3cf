"""Fitting one layer's way from raw values to the matrix that is clustered, with its record."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.data.prepare import kinds
from analysis.data.prepare.batch import combat
from analysis.data.prepare.fitted import Fitted, fill_values, filled
from analysis.data.prepare.sex import is_sex_linked
from analysis.errors import InputError, examples
from analysis.params.settings import Preprocessing

_AFTER_THE_SURVEY = {"top_features", "scale"}
_BLOCK_VALUES = 5_000_000
_SURVEYED_VALUES = 1_000_000
_REFERENCE_FEATURES = 2_000
# In reads of a shallow sample. With fewer, the logarithm's bias at low counts follows depth.
_PRIOR_READS = 5
_FILLS = {
    "median": "the feature's median",
    "minimum": "the feature's minimum",
    "zero": "zero",
    "low": "the feature's expected value below the sample's detection limit",
}


class Step(NamedTuple):
    """What was done, and the layer as that leaves it."""

    step: str
    samples: int
    features: int
    missing: int
    minimum: float
    maximum: float


class Survey(NamedTuple):
    """What is learnt before features are selected and scaled, which is most of the work.

    `subject` is the settings, samples and features that it holds for.
    `ranges` has each feature's spread, minimum and maximum, and `shared` its shared variation.
    `quality` has the samples' loading, gaps and sex.
    """

    subject: tuple[object, ...]
    fitted: Fitted
    choices: dict[str, kinds.Choice]
    steps: list[Step]
    columns: np.ndarray
    quality: pd.DataFrame
    loading: np.ndarray
    limits: np.ndarray
    ranges: np.ndarray
    shared: np.ndarray | None = None


class Preprocessed(NamedTuple):
    """`choices` says what each `auto` came to."""

    frame: pd.DataFrame
    fitted: Fitted
    choices: dict[str, kinds.Choice]
    steps: list[Step]
    survey: Survey


def too_incomplete(frame: pd.DataFrame, settings: Preprocessing) -> pd.Index:
    """Name the samples that lack too many of the features that most samples have."""
    missing = frame.isna().to_numpy()
    empty = missing.all(1)
    if empty.all():
        return frame.index
    # A failed run leaves a column of zeros, where other samples have hardly any.
    zero_shares = (frame.to_numpy() == 0).mean(1)
    if (
        np.median(zero_shares) < 0.5
        and frame.shape[1] >= kinds.MIN_NORMALISED
        and frame.iloc[:200].max(axis=None) > 8
    ):
        empty |= zero_shares == 1
    usable = missing[~empty].mean(0) <= settings.max_missing_features
    if not usable.any():
        return frame.index[empty]
    return frame.index[empty | (missing[:, usable].mean(1) > settings.max_missing_samples)]


def preprocess(
    frame: pd.DataFrame,
    settings: Preprocessing,
    name: str,
    batch: pd.Series | None = None,
    earlier: Survey | None = None,
) -> Preprocessed:
    """Filter, normalise, transform, impute, correct, select and scale.

    An `earlier` survey of the same values is reused, if its samples and settings are these too.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # of features that are wholly missing
        return _Fitting(frame, settings, name).run(batch, earlier)


class _Fitting:
    def __init__(self, frame: pd.DataFrame, settings: Preprocessing, name: str) -> None:
        self.frame, self.values, self.name = frame, frame.to_numpy(), name
        self.fitted = Fitted(settings, 0, 0, pd.Series(), 1, 1, pd.DataFrame())
        self.choices: dict[str, kinds.Choice] = {}
        self.steps: list[Step] = []
        # Sorting makes every later tie independent of the order of the columns.
        self.columns = np.argsort(frame.columns.to_numpy(), kind="stable")

    @property
    def settings(self) -> Preprocessing:
        return self.fitted.settings

    def run(self, batch: pd.Series | None, survey: Survey | None) -> Preprocessed:
        asked = self.settings.model_dump(exclude=_AFTER_THE_SURVEY)
        subject = asked, self.frame.index.tolist(), self.frame.columns.tolist()
        late = self.settings.model_dump(include=_AFTER_THE_SURVEY)
        if survey is None or survey.subject != subject:
            survey = self.survey(subject)
        self.fitted = replace(
            survey.fitted, settings=survey.fitted.settings.model_copy(update=late)
        )
        self.choices, self.steps = dict(survey.choices), list(survey.steps)
        self.columns = survey.columns
        selected, shared = self.select(survey, batch)
        frame = pd.DataFrame(self.scale(selected), self.frame.index, self.fitted.features.index)
        return Preprocessed(
            frame, self.fitted, self.choices, self.steps, survey._replace(shared=shared)
        )

    def survey(self, subject: tuple[object, ...]) -> Survey:
        gaps = self.filter()
        loading = self.normalise()
        limits = self.fitted.limits(self.frame, loading)
        ranges = self.complete_ranges(loading, limits)
        self.decide("rank_by", kinds.rank_by(np.nanstd(self.surveyed(self.columns), 0, ddof=1)))
        quality = pd.DataFrame(
            {"loading": loading, "missing": gaps, "sex": self.sex(loading)}, self.frame.index
        )
        if self.settings.kind not in (*kinds.UNLOGGED, "log_counts", "log_abundances"):
            quality["loading"] = np.nan
        return Survey(
            subject,
            self.fitted,
            self.choices,
            self.steps,
            self.columns,
            quality,
            loading,
            limits,
            ranges,
        )

    def decide(self, key: str, choice: kinds.Choice) -> None:
        if getattr(self.settings, key) == "auto":
            self.choices[key] = choice
            self.fitted = replace(
                self.fitted, settings=self.settings.model_copy(update={key: choice.value})
            )

    def record(self, step: str, missing: int, low: np.ndarray, high: np.ndarray) -> None:
        shape = len(self.frame), len(self.columns)
        self.steps.append(Step(step, *shape, int(missing), np.nanmin(low), np.nanmax(high)))

    def blocks(self) -> Iterator[np.ndarray]:
        """Cut the columns up, so that a wide layer is never copied whole."""
        n_blocks = max(1, len(self.columns) * len(self.frame) // _BLOCK_VALUES)
        return (self.values[:, part] for part in np.array_split(self.columns, n_blocks))

    def surveyed(self, columns: np.ndarray) -> np.ndarray:
        step = min(len(columns) * len(self.frame) // _SURVEYED_VALUES, len(columns) // 200)
        return self.values[:, columns[:: max(step, 1)]].astype(float)

    def ranges(self) -> np.ndarray:
        """Return each feature's number of gaps, its minimum and its maximum."""
        blocks = map(self.fitted.amounts, self.blocks())
        return np.hstack(
            [[np.isnan(b).sum(0), np.fmin.reduce(b), np.fmax.reduce(b)] for b in blocks]
        )

    def filter(self) -> np.ndarray:
        """Settle what the values are, drop features, and return each sample's share of gaps."""
        n, allowed = len(self.frame), self.settings.max_missing_features
        gaps, low, high = self.ranges()
        if np.isinf(low).any() or np.isinf(high).any():
            row, column = np.argwhere(np.isinf(self.values))[0]
            raise InputError(
                f"{self.name}: sample {self.frame.index[row]!r} has an infinite "
                f"{self.frame.columns[column]!r}. Replace it, or make it missing."
            )
        if not (low < high).any():
            raise InputError(
                f"{self.name}: no feature varies between the samples. Leave the layer out."
            )
        self.record("as read", gaps.sum(), low, high)
        varying = self.columns[low < high]
        block, totals = (
            self.surveyed(varying),
            sum(np.nansum(b, 1, dtype=float) for b in self.blocks()),
        )
        self.decide("kind", kinds.diagnose(block, np.asarray(totals), self.frame.columns[varying]))
        self.decide("zeros", kinds.zeros(self.settings.kind, block))
        self.decide("transform", kinds.transform(self.settings.kind))
        if self.settings.zeros == "missing":
            before, (gaps, low, high) = gaps.sum(), self.ranges()
            if gaps.sum() > before:
                self.record("zeros were taken as missing values", gaps.sum(), low, high)
        block = self.fitted.amounts(block)
        self.decide("impute", kinds.impute(self.settings.kind, block))
        self.check_range(block)

        usable = (gaps <= allowed * n) & (low < high)
        if not usable.any():
            raise InputError(
                f"{self.name}: every feature is missing in more than {allowed:.0%} of the samples. "
                "Raise `max_missing_features`, or leave the layer out."
            )
        names = self.frame.columns[self.columns]
        linked = usable & is_sex_linked(names) & (self.settings.sex_linked == "drop")
        everything = self.columns
        for kept, step in (
            (usable, f"features that were constant or over {allowed:.0%} missing were dropped"),
            (
                usable & ~linked,
                f"sex-linked features ({examples(names[linked], 2)}) were set aside",
            ),
        ):
            if 0 < kept.sum() < len(self.columns):
                self.columns = everything[kept]
                self.record(step, gaps[kept].sum(), low[kept], high[kept])
        return np.asarray(np.isnan(block).mean(1))

    def sex(self, loading: np.ndarray) -> np.ndarray:
        """Return the leading component of the sex-linked features, whether or not they are used."""
        linked = np.flatnonzero(is_sex_linked(self.frame.columns))
        if not len(linked) or (self.settings.kind == "ratios" and len(linked) > 30):
            return np.full(len(loading), np.nan)  # regions of X are gained and lost in tumours too
        values = self.fitted.transformed(
            self.values[:, linked[self.frame.columns[linked].argsort()]], loading
        )
        centred = np.nan_to_num(values - np.nanmean(values, 0))
        left, sizes, _ = np.linalg.svd(centred, full_matrices=False)
        return np.asarray(left[:, 0] * sizes[0])

    def check_range(self, block: np.ndarray) -> None:
        kind, (low, high) = self.settings.transform, np.nanquantile(block, [0.001, 0.999])
        signed = low < 0 and self.settings.kind not in kinds.UNLOGGED
        if kind != "none" and (signed or (kind == "m_values" and high > 1)):
            needs = "between 0 and 1" if kind == "m_values" else "of 0 or more"
            raise InputError(
                f"{self.name}: `transform: {kind}` needs values {needs}, but these run from "
                f"{low:g} to {high:g}. If they are transformed already, set `transform: none`."
            )

    def normalise(self) -> np.ndarray:
        """Fit the reference sample and the logarithm's offset, and return each sample's loading."""
        block = self.surveyed(self.columns)
        if self.settings.kind == "log_counts" and self.settings.transform != "none":
            self.fitted = replace(self.fitted, base=kinds.log_base(block.ravel()) or 2)
        lowest = float(np.nanquantile(block, 0.001))
        if (
            self.settings.transform in ("log2", "log_cpm")
            and not self.fitted.base
            and lowest > 1
            and np.mean(block == lowest) > 0.02
        ):
            # Normalising would move a threshold, and set samples apart by where it lands.
            self.fitted = replace(self.fitted, floor=lowest)
        levels = (self.fitted.levels(self.fitted.amounts(b)) for b in self.blocks())
        found, typical = np.hstack([[(~np.isnan(b)).mean(0), np.nanmean(b, 0)] for b in levels])
        common = np.flatnonzero(found >= 0.9)
        self.decide(
            "normalise", kinds.normalise(self.settings.kind, self.settings, len(found), len(common))
        )
        if self.settings.transform == "log_cpm" and self.settings.normalise == "none":
            self.fitted = replace(
                self.fitted, settings=self.settings.model_copy(update={"normalise": "total"})
            )
        used = np.arange(len(found))
        if self.settings.normalise != "total" and self.settings.transform != "clr" and len(common):
            # The stronger half is clear of detection limits and of counting noise.
            strong = common[np.argsort(-typical[common], kind="stable")][
                : max(len(common) // 2, 200)
            ]
            used = np.sort(strong[:: -(-len(strong) // _REFERENCE_FEATURES)])
        totals = np.sum([np.nansum(self.fitted.amounts(b).clip(0), 1) for b in self.blocks()], 0)
        reference = pd.Series(typical[used], self.frame.columns[self.columns[used]])
        total = float(np.exp(np.log(totals[totals > 0]).mean())) if totals.any() else 1
        self.fitted = replace(self.fitted, reference=reference, total=total)
        loading = self.fitted.loading(self.frame)
        if self.settings.transform in ("log2", "log_cpm"):
            self.fitted = replace(
                self.fitted, offset=self.offset(self.fitted.amounts(block), loading)
            )
        return loading

    def offset(self, amounts: np.ndarray, loading: np.ndarray) -> float:
        """Choose what to add before the logarithm: about the size of the noise at zero."""
        shallow, deep = 2 ** np.quantile(loading * (self.settings.normalise != "none"), [0.1, 0.9])
        positive, negative = amounts[amounts > 0], amounts[amounts < 0]
        # Estimated counts can be all fractions. Unlike TPM, they still differ in depth.
        offset = (
            _PRIOR_READS if deep > 2 * shallow or self.settings.kind == "counts" else 1
        ) / shallow
        if self.fitted.floor:
            offset = self.fitted.floor / shallow
        elif len(negative) > amounts.size / 100:
            offset = -_PRIOR_READS * np.median(negative) / shallow
        elif self.settings.kind == "shares" or np.quantile(positive, 0.9) < 4:
            offset = np.quantile(positive, 0.02)
        if self.settings.transform == "log_cpm":
            offset = max(offset * 1e6 / self.fitted.total, 1)
        return float(f"{offset:.2g}")

    def complete(self, values: np.ndarray, loading: np.ndarray, limits: np.ndarray) -> np.ndarray:
        block, method = self.fitted.transformed(values, loading), self.settings.impute
        gappy = np.isnan(block).any(0)
        block[:, gappy] = filled(part := block[:, gappy], fill_values(part, method), limits, method)
        return block

    def complete_ranges(self, loading: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Return each feature's spread, minimum and maximum, once transformed and filled."""
        blocks = (self.complete(values, loading, limits) for values in self.blocks())
        _, low, high = ranges = np.hstack([[b.std(0, ddof=1), b.min(0), b.max(0)] for b in blocks])
        n_gaps = self.steps[-1].missing
        if done := _describe(self.fitted):
            self.record(done, n_gaps, low, high)
        if n_gaps:
            self.record(f"gaps were filled with {_FILLS[self.settings.impute]}", 0, low, high)
        return ranges

    def select(
        self, survey: Survey, batch: pd.Series | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the features that are kept, and all features' shared variation if it is known."""
        (spread, low, high), loading, shared = survey.ranges.copy(), survey.loading, survey.shared
        complete = partial(self.complete, loading=loading, limits=survey.limits)
        whole = None
        if self.settings.correct_batch:
            whole = combat(complete(self.values[:, self.columns]), batch, self.name)
            spread = whole.std(0)
            self.record("the batch's effect was removed with ComBat", 0, whole, whole)
        varies = np.flatnonzero(spread > 1e-10 * np.maximum(np.abs(low), np.abs(high)))
        if not varies.size:
            raise InputError(
                f"{self.name}: no feature varies once preprocessed. Leave the layer out."
            )
        most = len(varies) if self.settings.top_features == "all" else self.settings.top_features
        by_variance = self.settings.rank_by == "variance"
        if most < len(varies) and not by_variance:
            if shared is None:
                blocks = (complete(values).astype(np.float32) for values in self.blocks())
                shared = _shared_variation(
                    (np.hstack([*blocks]) if whole is None else whole)[:, varies]
                )
            spread[varies] = shared
        top = np.sort(varies[np.argsort(-spread[varies].astype(np.float32), kind="stable")[:most]])
        n_before, self.columns = len(self.columns), self.columns[top]
        result = complete(self.values[:, self.columns]) if whole is None else whole[:, top]
        if len(top) < n_before:
            which = (
                "most variable features" if by_variance else "features that vary most with others"
            )
            self.record(f"the {len(top):,} {which} were kept", 0, result, result)
        features = fill_values(
            self.fitted.transformed(self.values[:, self.columns], loading), self.settings.impute
        )
        self.fitted = replace(
            self.fitted, features=features.set_axis(self.frame.columns[self.columns])
        )
        return result, shared

    def scale(self, result: np.ndarray) -> np.ndarray:
        self.decide(
            "scale", kinds.scale(self.settings.kind, bool(np.isin(result, (0, 1)).mean() > 0.999))
        )
        centre, divisor = np.zeros(result.shape[1]), np.ones(result.shape[1])
        if self.settings.scale:
            pareto = self.settings.scale == "pareto"
            centre, divisor = result.mean(0), result.std(0, ddof=1) ** (0.5 if pareto else 1)
            result = (result - centre) / divisor
            by = (
                "the root of its standard deviation (Pareto scaling)"
                if pareto
                else "its standard deviation"
            )
            self.record(f"each feature was centred and divided by {by}", 0, result, result)
        self.fitted = replace(
            self.fitted, features=self.fitted.features.assign(centre=centre, divisor=divisor)
        )
        return result


def _describe(fitted: Fitted) -> str:
    used = fitted.settings
    normalised = {
        "median": "each sample was normalised by its median ratio to the typical sample",
        "total": "each sample was normalised by its total",
    }
    transformed = {
        "log2": f"log2(x + {fitted.offset:g}) was taken",
        "log_cpm": f"log2(counts per million + {fitted.offset:g}) was taken",
        "m_values": "M-values were taken",
        "clr": "centred log-ratios were taken within each sample",
    }
    undone = "the file's logarithm was undone" if fitted.base else None
    if fitted.floor:
        transformed[used.transform] = f"log2 was taken, of no less than {fitted.offset:g}"
    done = list(
        filter(None, [undone, normalised.get(used.normalise), transformed.get(used.transform)])
    )
    return " and ".join(filter(None, [", ".join(done[:-1]), *done[-1:]]))


def _shared_variation(values: np.ndarray) -> np.ndarray:
    """Return how much of each feature the ten leading components explain."""
    from sklearn.utils.extmath import randomized_svd

    standard = ((values - values.mean(0)) / values.std(0)).astype(np.float32)
    _, sizes, axes = randomized_svd(
        standard, min(10, max(min(values.shape) // 5, 1)), random_state=0
    )
    # Weighting by size discounts the components that are only noise.
    return np.asarray(((sizes**2)[:, None] ** 2 * axes**2).sum(0))
