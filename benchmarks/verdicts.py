"""How often the clusters and the verdict are right, for layers."""

from collections import Counter
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

import analysis
from analysis.compute.tasks import run_tasks
from analysis.methods.components import joint_components
from analysis.params.settings import SEED
from benchmarks import peers, simulate
from benchmarks.common import ari_with, benchmark, cohort
from benchmarks.jobs import seconds

SETS = 20
# GAUDI's consensus is of 20 runs. The many repeats of a study make do with fewer.
FEWER_RUNS = 4


def _judge(case: tuple[str, int, dict[str, int]]) -> dict[str, Any]:
    name, seed, settings = case
    layers, truth = cohort(name)
    fit = analysis.cluster(layers, seed=seed, **settings)
    audit = analysis.audit_clusters(layers, fit)
    return {
        "Cohort": name,
        "Chosen": fit.name,
        "Clusters": fit.clusters.max(),
        "ARI": ari_with(truth, fit.clusters),
        **{each.name: ari_with(truth, each.clusters) for each in fit.opinions.values()},
        "Verdict": audit.verdict,
        "Borderline": "yes" * audit.borderline,
    }


@cache
def cohorts() -> pd.DataFrame:
    table = pd.DataFrame(run_tasks("", _judge, [(name, SEED, {}) for name in benchmark().index]))
    table.insert(1, "Part", np.where(table.index % 2, "held out", "tuning"))
    return table


def accuracy() -> pd.DataFrame:
    rows = []
    for part, table in (*cohorts().groupby("Part"), ("all", cohorts())):
        verdicts = table.Verdict[table.ARI >= 0.5]
        rows.append(
            {
                "Cohorts": f"{part} ({len(table)})",
                **table[["ARI", "GAUDI", "SNF", "Leiden"]].mean(),
                "Recovered": len(verdicts),
                "Supported at least in part": (verdicts != "not supported").sum(),
                "In full": (verdicts == "supported").sum(),
            }
        )
    return pd.DataFrame(rows)


def seeds() -> pd.DataFrame:
    held_out = benchmark().index[1::2]
    cases = [(name, s, {"n_seeds": FEWER_RUNS}) for name in held_out for s in range(10)]
    verdicts = pd.DataFrame(run_tasks("", _judge, cases)).groupby("Cohort").Verdict
    same = verdicts.agg(lambda own: Counter(own).most_common(1)[0][1])
    others = ", ".join(f"{name} ({n})" for name, n in same[same < 9].items())
    row = len(same), (same >= 9).sum(), others
    return pd.DataFrame(
        [row], columns=["Held-out cohorts", "Same verdict in 9 of 10", "The others"]
    )


def _claim(case: tuple[str, int]) -> tuple[str, bool]:
    layers = analysis.prepare(simulate.without_subtypes(*case))
    audit = analysis.audit_clusters(layers, analysis.cluster(layers, n_seeds=FEWER_RUNS))
    return audit.verdict, audit.continuum


def no_subtypes() -> pd.DataFrame:
    rows = []
    for kind in (*simulate.NO_SUBTYPES, *simulate.CONTINUA):
        found = run_tasks("", _claim, [(kind, seed) for seed in range(SETS)])
        grades = Counter(grade for grade, _ in found)
        continua = sum(continuum for _, continuum in found)
        rows.append((kind, SETS, grades["supported"], grades["partly supported"], continua))
    return pd.DataFrame(rows, columns=["Data", "Sets", "Supported", "Partly", "Called a continuum"])


def _k_means(layers: Any, k: int, rows: Any = slice(None)) -> np.ndarray:
    return KMeans(k, n_init=3, random_state=0).fit_predict(joint_components(layers)[rows])


def _is_right(case: tuple[str, int]) -> bool:
    kind, seed = case
    raw, truth = simulate.clustered(seed, shift=0.8, n_factors=seed % 3)
    if kind.startswith("k-means"):
        raw = simulate.unclustered(simulate.GAUSSIAN[seed % 3], seed)
    layers = analysis.prepare(raw)
    labels = truth.rename(str)[next(iter(layers.values())).index] + 1
    if kind.startswith("k-means"):
        labels[:] = _k_means(layers, 2 + seed % 4) + 1
    elif kind.startswith("Shuffled"):
        labels[:] = np.random.default_rng(seed).permutation(labels)
    else:
        labels[labels == 3] += _k_means(layers, 2, labels == 3)
    audit = analysis.audit_clusters(layers, labels)
    return audit.merges == [[3, 4]] if kind.startswith("One") else audit.verdict == "not supported"


def given_labels() -> pd.DataFrame:
    kinds = {
        "k-means slices of one cloud": "not supported",
        "Shuffled labels": "not supported",
        "One of three classes cut in two": "merge that pair, and only it",
    }
    rows = [
        (kind, answer, 60, sum(run_tasks("", _is_right, [(kind, seed) for seed in range(60)])))
        for kind, answer in kinds.items()
    ]
    return pd.DataFrame(rows, columns=["Labels", "Right answer", "Sets", "Right"])


def _against_r(case: tuple[str, int]) -> list[float]:
    kind, seed = case
    planted = simulate.clustered(seed, k=2 + seed % 3, shift=0.45, n_factors=seed % 2)[0]
    layers = analysis.prepare(
        planted if kind == "planted groups" else simulate.without_subtypes(kind, seed)
    )
    audits = []
    ours = seconds(
        lambda: audits.append(analysis.audit_clusters(layers, analysis.fused_leiden(layers)))
    )
    return [audits[0].verdict != "not supported", ours, *peers.claims_in_r(layers)]


def in_r() -> pd.DataFrame:
    kinds = "planted groups", *simulate.NO_SUBTYPES
    found = np.array([run_tasks("", _against_r, [(k, seed) for seed in range(5)]) for k in kinds])
    rows = [(kind, *own[:, ::2].sum(0).astype(int)) for kind, own in zip(kinds, found, strict=True)]
    rows.append(("Median seconds", *(f"{s:.1f}" for s in np.median(found[..., 1::2], (0, 1)))))
    return pd.DataFrame(
        rows, columns=["Claims in 5 sets", "cluster-audit", "SigClust", "ConsensusClusterPlus"]
    )
