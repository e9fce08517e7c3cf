"""Patients who lack a layer, new samples, and validation cohorts."""

import numpy as np
import pandas as pd

import analysis
from analysis.compute.tasks import run_tasks
from analysis.data.examples import simulated_cohort
from analysis.methods.audit.null import rotate
from benchmarks import simulate
from benchmarks.common import ari_with, benchmark, cohort, raw_layers, subtypes
from benchmarks.verdicts import cohorts


def _with_holes(case: tuple[str, int]) -> float:
    name, draw = case
    raw, samples = raw_layers(name), cohort(name)[1].index
    random = np.random.default_rng(draw)
    lacks = pd.Series(random.integers(len(raw), size=len(samples)), samples)
    lacks = lacks.sample(frac=0.3, random_state=draw)
    layers = analysis.prepare(
        {
            layer: frame.drop(lacks.index[lacks == at], errors="ignore")
            for at, (layer, frame) in enumerate(raw.items())
        }
    )
    clusters = analysis.cluster(layers).clusters
    return ari_with(subtypes(name).reindex(clusters.index), clusters)


def missing_layers() -> pd.DataFrame:
    names = list(benchmark().index[benchmark().str.contains(" ")])
    whole = cohorts().set_index("Cohort").ARI[names].mean()
    draws = [np.mean(run_tasks("", _with_holes, [(name, d) for name in names])) for d in range(3)]
    row = len(names), f"{whole:.3f}", f"{np.mean(draws):.3f}", ", ".join(f"{d:.3f}" for d in draws)
    return pd.DataFrame(
        [row],
        columns=["Cohorts", "ARI, complete", "ARI, 30% lack a layer", "In each of three draws"],
    )


def assigned() -> pd.DataFrame:
    rows = []
    for name in ("golub", "breast_er"):
        (layers, truth), other = cohort(name), f"{name}_validation"
        fit = analysis.cluster(layers, labels=truth, n_seeds=1)
        classifier = analysis.fit_classifier(layers, fit)
        assert classifier is not None
        found = (analysis.assign(classifier, raw_layers(other), centre=c) for c in (False, True))
        right = [(each["name"] == subtypes(other)[each.index]).mean() for each in found]
        rows.append((other, len(subtypes(other)), *right))
    return pd.DataFrame(rows, columns=["Cohort", "Samples", "Right, one by one", "Right, centred"])


def _smeared(layers: dict[str, pd.DataFrame], seed: int) -> dict[str, pd.DataFrame]:
    """Keep the means and covariances, and remove the groups."""
    rotated = rotate([frame.to_numpy() for frame in layers.values()], seed)
    return {name: pd.DataFrame(own) for name, own in zip(layers, rotated, strict=True)}


def _slices(seed: int) -> str:
    """Cut the example's largest subtype along its gradient, and look for the halves again."""
    (first, clinical), (second, _) = (
        simulated_cohort(2 * seed + at, 120, f"C{at}") for at in (0, 1)
    )
    layers = analysis.prepare({"rna": first["rna"]})
    fast = (layers["rna"].filter(like="GROWTH").mean(axis=1) > 0) & (clinical.subtype == "A")
    fit = analysis.cluster(layers, labels=clinical.subtype.mask(fast, "A2"), n_seeds=1)
    table = analysis.validate(layers, fit, {"rna": second["rna"]}).clusters
    n_halves = table.cluster[table.replicated].map(fit.names).isin(["A", "A2"]).sum()
    return ("not replicated", "partly replicated", "replicated")[n_halves]


def _replication(case: tuple[str, int]) -> str:
    kind, seed = case
    if kind.startswith("The halves"):
        return _slices(seed)
    both = simulate.clustered(seed, n=200, shift=0.5, n_factors=seed % 3)[0]
    second = {
        "The same clusters": {name: frame[120:] for name, frame in both.items()},
        "Gradients along the same markers": _smeared({n: f[120:] for n, f in both.items()}, seed),
        "Other clusters": simulate.clustered(seed + 1000, n=80, shift=0.5, n_factors=seed % 3)[0],
        "No clusters": simulate.unclustered(simulate.GAUSSIAN[seed % 3], seed + 1000, 80),
    }[kind]
    layers = analysis.prepare({name: frame[:120] for name, frame in both.items()})
    second = {name: frame.rename("new{}".format) for name, frame in second.items()}
    return analysis.validate(layers, analysis.fused_leiden(layers), second).verdict


def replication() -> pd.DataFrame:
    rows = []
    for kind in (
        "The same clusters",
        "Gradients along the same markers",
        "Other clusters",
        "No clusters",
        "The halves of a cluster that was cut in two",
    ):
        found = run_tasks("", _replication, [(kind, seed) for seed in range(20)])
        rows.append((kind, 20, found.count("replicated"), found.count("partly replicated")))
    return pd.DataFrame(rows, columns=["Second cohort", "Sets", "Replicated", "Partly"])
