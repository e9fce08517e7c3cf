"""The log-rank test, with p-values from permutations that respect unequal follow-up."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

_BATCH_VALUES = 500_000


class Statistic(NamedTuple):
    chi_square: float
    df: int

    @property
    def p_value(self) -> float:
        from scipy.special import chdtrc

        return float(chdtrc(self.df, self.chi_square)) if self.df else 1.0


def logrank(
    time: np.ndarray, event: np.ndarray, groups: np.ndarray, strata: np.ndarray | None = None
) -> Statistic:
    """Return (O - E)' V⁻¹ (O - E), summing O - E and V over strata as R's survdiff does."""
    codes = np.unique(groups, return_inverse=True)[1]
    ranks = np.unique(time, return_inverse=True)[1]
    strata = np.zeros(len(time)) if strata is None else strata
    parts = [
        _moments(ranks[None, rows], event[None, rows] > 0, codes[None, rows], int(codes.max()) + 1)
        for rows in (strata == stratum for stratum in np.unique(strata))
    ]
    excess, variance = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
    df = np.linalg.matrix_rank(variance[0], tol=1e-8)
    return Statistic(float(_quadratic_form(excess, variance)[0]), int(df))


def _moments(
    ranks: np.ndarray, events: np.ndarray, codes: np.ndarray, n_groups: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return O - E and its variance for each row of patients. Times are given as ranks."""
    n_rows, n_times = len(ranks), int(ranks.max()) + 1
    row = np.arange(n_rows)[:, None]
    # Time runs backwards here, so that a cumulative sum counts those still at risk.
    slot = row * n_times + (n_times - 1 - ranks)
    leaving = np.bincount((slot * n_groups + codes).ravel(), minlength=n_rows * n_times * n_groups)
    at_risk = leaving.reshape(n_rows, n_times, n_groups).cumsum(1, dtype=float)
    deaths = np.bincount(slot[events], minlength=n_rows * n_times).reshape(n_rows, n_times)
    observed = np.bincount((row * n_groups + codes)[events], minlength=n_rows * n_groups)
    total = np.maximum(at_risk @ np.ones(n_groups), 1)
    hazard = deaths / total
    weight = hazard * (total - deaths) / np.maximum(total - 1, 1)
    excess = observed.reshape(n_rows, n_groups) - (hazard[:, None] @ at_risk)[:, 0]
    variance = -(at_risk.transpose(0, 2, 1) * (weight / total)[:, None]) @ at_risk
    variance[:, range(n_groups), range(n_groups)] += (weight[:, None] @ at_risk)[:, 0]
    return excess, variance


def _quadratic_form(excess: np.ndarray, variance: np.ndarray) -> np.ndarray:
    # V is singular, but O - E lies in its range, so a tiny ridge gives the generalised inverse.
    ridge = 1e-10 * np.eye(excess.shape[1])
    return np.asarray(
        (excess * np.linalg.solve(variance + ridge, excess[..., None])[..., 0]).sum(1)
    )


def _product_limit(ranks: np.ndarray, ends: np.ndarray, n_times: int) -> np.ndarray:
    """Return the Kaplan-Meier distribution function at each rank."""
    at_risk = np.bincount(ranks, minlength=n_times)[::-1].cumsum()[::-1]
    hazard = np.bincount(ranks[ends], minlength=n_times) / np.maximum(at_risk, 1)
    return 1 - np.cumprod(1 - hazard)


def _beyond(
    distribution: np.ndarray, start: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    """Draw ranks from a distribution, given more than the probability `start` has passed."""
    return np.searchsorted(distribution, 1 - (1 - start) * random.random((count, len(start))))


def null_outcomes(
    ranks: np.ndarray,
    events: np.ndarray,
    follow_up: np.ndarray,
    count: int,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Permute survival times while every patient keeps their own follow-up.

    Heinze, Gnant and Schemper (Biometrics 59(4), 2003): impute the survival time of the
    censored from the pooled curve, and the follow-up of the dead from the curve of their group in
    `follow_up`; shuffle the survival times; then censor them again.
    """
    n_times = int(ranks.max()) + 1
    survival, censoring = np.tile(ranks, (count, 1)), np.tile(ranks, (count, 1))
    pooled = _product_limit(ranks, events, n_times)
    survival[:, ~events] = _beyond(pooled, pooled[ranks[~events]], count, random)
    for group in np.unique(follow_up):
        members = follow_up == group
        curve = _product_limit(ranks[members], ~events[members], n_times)
        before = np.append(0, curve)[ranks[members & events]]
        censoring[:, members & events] = _beyond(curve, before, count, random)
    censoring = np.minimum(censoring, n_times - 1)
    survival = random.permuted(survival, axis=1)
    return np.minimum(survival, censoring), survival <= censoring


def permuted_statistics(
    time: np.ndarray,
    event: np.ndarray,
    labellings: Sequence[np.ndarray],
    follow_up: np.ndarray,
    count: int,
    seed: int,
) -> np.ndarray:
    """Return each labelling's chi-square in the same `count` permutations. Label 0 is left out."""
    events = event > 0
    # Only the order against the event times matters, and fewer ranks are less work. Rank 0 is
    # before the first event.
    ranks = np.searchsorted(np.unique(time[events]), time, side="right")
    random = np.random.default_rng(seed)
    coded = [
        (labels > 0, np.unique(labels[labels > 0], return_inverse=True)[1]) for labels in labellings
    ]
    widest = max(
        len(time), (int(ranks.max()) + 1) * max(int(codes.max()) + 1 for _, codes in coded)
    )

    def batches() -> Iterator[list[np.ndarray]]:
        size = max(_BATCH_VALUES // widest, 1)
        for start in range(0, count, size):
            times, ends = null_outcomes(ranks, events, follow_up, min(size, count - start), random)
            yield [
                _quadratic_form(
                    *_moments(times[:, kept], ends[:, kept], codes[None], int(codes.max()) + 1)
                )
                for kept, codes in coded
            ]

    return np.hstack(list(batches()))
