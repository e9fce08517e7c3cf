"""Whether survival differs between clusters. Nothing here feeds back into the clustering."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from analysis.compute.tasks import derive_seeds, run_tasks
from analysis.methods.audit.null import monte_carlo_p
from analysis.methods.partitions import NOISE
from analysis.methods.survival.logrank import Statistic, logrank, permuted_statistics

_TIE = 1e-7
_PER_TASK = 25_000
FIRST_LOOK, PLAINLY_LARGE = 4_999, 0.1


@dataclass(frozen=True)
class Survival:
    """The test results are None unless two clusters have follow-up and someone had the event."""

    patients: pd.DataFrame
    n_noise: int
    n_without_follow_up: int
    groups: pd.DataFrame
    curves: pd.DataFrame
    statistic: Statistic | None
    p_value: float | None
    pairs: pd.DataFrame
    sweep: pd.DataFrame
    sweep_p: float | None
    n_permutations: int


def compare_survival(
    outcome: pd.DataFrame,
    clusters: pd.Series,
    sweep_labels: pd.DataFrame,
    n_permutations: int,
    seed: int,
) -> Survival:
    """Test the clusters overall and in pairs, and every column of `sweep_labels` as one family."""
    followed = outcome.reindex(clusters.index).dropna()
    patients = followed.assign(cluster=clusters[followed.index]).query(f"cluster != {NOISE}")
    time, event, labels = (patients[column].to_numpy() for column in ("time", "event", "cluster"))
    pairs = list(combinations(np.unique(labels), 2)) if event.any() else []
    statistic = p_value = None
    tested = []
    if pairs:
        statistic = logrank(time, event, labels)
        p_value = permutation_p(time, event, labels, n_permutations, seed)
        items = [(time[r], event[r], labels[r]) for r in (np.isin(labels, pair) for pair in pairs)]
        tested = run_tasks(
            "Pairwise survival",
            _test_pair,
            items,
            pair_permutations(n_permutations, len(pairs)),
            seed,
        )
    table = pd.DataFrame(
        [(*pair, *result) for pair, result in zip(pairs, tested, strict=True)],
        columns=["cluster_a", "cluster_b", "chi_square", "p_chi_square", "p"],
    )
    table["p_adjusted"] = benjamini_hochberg(table.p.to_numpy(float))
    sweep, sweep_p = _across_sweep(followed, sweep_labels, clusters, n_permutations // 10, seed)
    return Survival(
        patients,
        int((clusters == NOISE).sum()),
        int((clusters != NOISE).sum()) - len(patients),
        *run_tasks("Survival curves", _kaplan_meier, [patients])[0],
        statistic,
        p_value,
        table,
        sweep,
        sweep_p,
        n_permutations,
    )


def pair_permutations(n_permutations: int, n_pairs: int) -> int:
    """Many pairs share the work of ten, but keep enough for one to pass the correction alone."""
    return min(n_permutations, max(10 * n_permutations // max(n_pairs, 1), 50 * n_pairs))


def benjamini_hochberg(p_values: np.ndarray) -> np.ndarray:
    from scipy.stats import false_discovery_control

    return np.asarray(false_discovery_control(p_values)) if len(p_values) else p_values


def permutation_p(
    time: np.ndarray, event: np.ndarray, groups: np.ndarray, n_permutations: int, seed: int
) -> float:
    """Return the log-rank p-value from conditional permutations. Groups count from 1.

    A p-value that is plainly large needs few of them (Besag and Clifford 1991).
    """
    observed = logrank(time, event, groups).chi_square - _TIE
    for count in sorted({min(FIRST_LOOK, n_permutations), n_permutations}):
        [null] = _null(time, event, [groups], groups, count, seed)
        if (p_value := monte_carlo_p(observed, null)) > PLAINLY_LARGE:
            break
    return p_value


def _null(
    time: np.ndarray,
    event: np.ndarray,
    labellings: list[np.ndarray],
    follow_up: np.ndarray,
    count: int,
    seed: int,
) -> np.ndarray:
    sizes = [min(_PER_TASK, count - start) for start in range(0, count, _PER_TASK)]
    items = list(zip(sizes, derive_seeds(seed, "survival", len(sizes)), strict=True))
    return np.hstack(run_tasks("Permutations", _permute, items, time, event, labellings, follow_up))


def _permute(
    time: np.ndarray,
    event: np.ndarray,
    labellings: list[np.ndarray],
    follow_up: np.ndarray,
    item: tuple[int, int],
) -> np.ndarray:
    return permuted_statistics(time, event, labellings, follow_up, *item)


def _test_pair(
    n_permutations: int, seed: int, pair: tuple[np.ndarray, np.ndarray, np.ndarray]
) -> tuple[float, float, float]:
    statistic = logrank(*pair)
    p_value = permutation_p(*pair, n_permutations, seed) if statistic.df else 1.0
    return statistic.chi_square, statistic.p_value, p_value


def _across_sweep(
    outcome: pd.DataFrame, sweep_labels: pd.DataFrame, clusters: pd.Series, count: int, seed: int
) -> tuple[pd.DataFrame, float | None]:
    """Correct for trying every value of a setting, by the smallest p (Westfall and Young 1993)."""
    time, event = outcome.time.to_numpy(), outcome.event.to_numpy()
    usable = {
        value: labels.to_numpy()
        for value, labels in sweep_labels.reindex(outcome.index).items()
        if labels[labels != NOISE].nunique() > 1 and event[labels != NOISE].any()
    }
    columns = [
        str(sweep_labels.columns.name or "setting"),
        "n_groups",
        "n_patients",
        "chi_square",
        "p",
        "p_adjusted",
    ]
    if not usable:
        return pd.DataFrame(columns=columns), None
    labellings = list(usable.values())
    observed = [
        logrank(time[k], event[k], labels[k]) for labels in labellings for k in [labels > 0]
    ]
    null = _null(time, event, labellings, clusters[outcome.index].to_numpy(), count, seed)
    statistics = np.column_stack([[statistic.chi_square for statistic in observed], null])
    p_values = np.array(
        [1 - np.searchsorted(np.sort(row), row - _TIE) / len(row) for row in statistics]
    )
    adjusted = (p_values.min(0) <= p_values[:, [0]]).mean(1)
    n_clusters = [len(np.unique(labels[labels > 0])) for labels in labellings]
    sizes = [(labels > 0).sum() for labels in labellings]
    rows = zip(usable, n_clusters, sizes, statistics[:, 0], p_values[:, 0], adjusted, strict=True)
    return pd.DataFrame(rows, columns=columns), float(adjusted.min())


def _kaplan_meier(patients: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    from lifelines import KaplanMeierFitter
    from lifelines.utils import median_survival_times

    groups, curves = [], []
    for cluster, members in patients.groupby("cluster"):
        fit = KaplanMeierFitter().fit(members.time, members.event)
        limits = median_survival_times(fit.confidence_interval_).iloc[0]
        groups.append(
            (cluster, len(members), int(members.event.sum()), fit.median_survival_time_, *limits)
        )
        band = fit.confidence_interval_.to_numpy().T
        steps = zip(
            fit.timeline,
            fit.survival_function_.iloc[:, 0],
            *band,
            fit.event_table.censored,
            strict=True,
        )
        curves += [(cluster, *step) for step in steps]
    summary = ["cluster", "n", "events", "median", "median_low", "median_high"]
    return (
        pd.DataFrame(groups, columns=summary).replace(np.inf, np.nan),
        pd.DataFrame(curves, columns=["cluster", "time", "survival", "low", "high", "censored"]),
    )
