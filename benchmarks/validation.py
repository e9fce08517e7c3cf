"""How often the methods are right: `python -m benchmarks.validation [SECTION...]`."""

import sys
import warnings
from collections import Counter
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

import analysis
from analysis.compute.tasks import derive_seeds, run_tasks
from analysis.methods.audit import null
from analysis.methods.components import as_matrices, layer_scores
from analysis.methods.partitions import adjusted_rand
from analysis.methods.survival.compare import permutation_p
from analysis.methods.survival.logrank import logrank
from analysis.params.settings import ALPHA, Audit
from benchmarks import peers, simulate
from benchmarks.common import (
    LAYERS,
    MASTER_SEEDS,
    PANEL,
    ari_with,
    cells,
    cohort,
    master_fits,
    run_sections,
)
from benchmarks.shortcuts import shortcuts

PUBLISHED: dict[str, Any] = {"min_pts": "published", "n_seeds": 1}


def _between(fits: list[Any]) -> float:
    pairs = combinations([fit.clusters.to_numpy() for fit in fits], 2)
    return float(np.mean([adjusted_rand(*pair) for pair in pairs]))


def _top_ten(layers: Any, fit: Any, layer: str, **settings: Any) -> set[str]:
    table = analysis.metagenes({layer: layers[layer]}, fit, **settings)
    return set(table[table.importance > 0].feature[:10])


def _jaccard(pairs: Any) -> float:
    return float(np.mean([len(a & b) / max(len(a | b), 1) for a, b in pairs]))


def panel() -> pd.DataFrame:
    rows = {}
    for name, (first, *_) in LAYERS.items():
        (layers, truth), (z_scores, _) = cohort(name), cohort(name, scale=True)
        ours = master_fits(name)
        scaled = [analysis.gaudi(z_scores, seed=seed) for seed in MASTER_SEEDS if name in PANEL]
        published = [analysis.gaudi(z_scores, seed=seed, **PUBLISHED) for seed in range(5)]
        tops = [_top_ten(layers, fit, first) for fit in ours]
        rows[name] = {
            "Clusters": ", ".join(map(str, sorted({fit.clusters.max() for fit in ours}))),
            "ARI": np.mean([ari_with(truth, fit.clusters) for fit in ours]),
            "ARI, z-scores": np.mean([ari_with(truth, fit.clusters) for fit in scaled]),
            "ARI, published": np.mean([ari_with(truth, fit.clusters) for fit in published]),
            "Seeds": _between(ours),
            "Seeds, z-scores": _between(scaled),
            "Seeds, published": _between(published),
            "SNF": ari_with(truth, analysis.snf(layers).clusters),
            "snfpy": ari_with(truth, peers.snfpy_labels(z_scores)),
            "Top 10": _jaccard(combinations(tops, 2)),
            "Top 10, published": _jaccard(
                combinations([_top_ten(z_scores, fit, first) for fit in published], 2)
            ),
        }
    table = pd.DataFrame.from_dict(rows, orient="index")
    mean = table.loc[list(PANEL)].mean(numeric_only=True).to_frame("**Panel mean**").T
    return pd.concat([table.loc[list(PANEL)], mean, table.drop(list(PANEL))]).reset_index(
        names="Data"
    )


def screening() -> pd.DataFrame:
    rows = []
    for name, (first, *_) in PANEL.items():
        layers, _ = cohort(name)
        fits = master_fits(name)
        screened = [_top_ten(layers, fit, first) for fit in fits]
        exact = [_top_ten(layers, fit, first, screen="all") for fit in fits]
        overlaps = _jaccard(zip(screened, exact, strict=True)), _jaccard(combinations(exact, 2))
        rows.append((name, layers[first].shape[1], *overlaps))
    return pd.DataFrame(
        rows, columns=["Data", "Features", "Screened against all", "All, seed against seed"]
    )


def _rejects(layers: Any, fit: Any) -> bool:
    """Decide as `null_test` does, but stop once enough rotations have tied or won."""
    frame = null.shared_frame(layer_scores(as_matrices(layers)[1]))
    n_null, beaten = Audit().n_null, 0
    for seed in derive_seeds(fit.seed, "null", n_null):
        beaten += (
            null.null_run(fit.recipe, frame, len(fit.clusters), seed).score >= fit.observed.score
        )
        if (beaten + 1) / (n_null + 1) > ALPHA:
            return False
    return True


def _false_alarm(case: tuple[str, int]) -> tuple[bool, int]:
    layers = analysis.prepare(simulate.unclustered(*case))
    fit = analysis.gaudi(layers, seed=case[1])
    return _rejects(layers, fit), analysis.gaudi(layers, seed=case[1], **PUBLISHED).clusters.max()


def _false_alarms(kinds: tuple[str, ...], each: int) -> pd.DataFrame:
    rows = []
    for kind in kinds:
        alarms, found = np.array(run_tasks(kind, _false_alarm, [(kind, s) for s in range(each)])).T
        rows.append((kind, each, alarms.sum(), (found > 1).sum(), f"{np.median(found):g}"))
        print(rows[-1], flush=True)
    headings = ["Data", "Sets", "False alarms", "Published finds clusters in", "Median found"]
    table = pd.DataFrame(rows, columns=headings)
    table.loc[len(table)] = ["**All**", *table.iloc[:, 1:4].sum(), ""]
    return table


def gaussian() -> pd.DataFrame:
    return _false_alarms(simulate.GAUSSIAN, 34)


def not_gaussian() -> pd.DataFrame:
    return _false_alarms(simulate.OTHER, 18)


def _detection(case: tuple[int, int, float, int]) -> tuple[float, bool]:
    seed, k, shift, n_factors = case
    raw, truth = simulate.clustered(seed, k=k, shift=shift, n_factors=n_factors)
    layers = analysis.prepare(raw)
    single = analysis.gaudi(layers, seed=seed + 1000, n_seeds=1).sweep_labels
    best = max(ari_with(truth.rename(str)[single.index], labels) for _, labels in single.items())
    return best, best >= 0.6 and _rejects(layers, analysis.gaudi(layers, seed=seed))


def power() -> pd.DataFrame:
    counts = (2, 3, 4, 5)
    designs: dict[str, list[tuple[int, float, int]]] = {
        "Independent noise": [
            (k, shift + 0.015 * k, 0) for k in counts for shift in np.linspace(0.22, 0.36, 9)
        ],
        "1, 3 or 5 shared factors": [
            (k, shift + 0.05 * n_factors, n_factors)
            for k in counts
            for n_factors in (1, 3, 5)
            for shift in (0.35, 0.45, 0.55)
        ],
    }
    rows = []
    for design, cases in designs.items():
        items = [(seed, *case) for seed, case in enumerate(cases)]
        found = pd.DataFrame(run_tasks("power", _detection, items), columns=["ari", "rejected"])
        for band, (low, high) in {"0.6 to 0.8": (0.6, 0.8), "0.8 or more": (0.8, 2)}.items():
            rejected = found.rejected[found.ari.between(low, high, "left")]
            rows.append((design, band, len(rejected), rejected.sum()))
    return pd.DataFrame(rows, columns=["Groups in", "One run's best ARI", "Sets", "Rejected"])


def leiden() -> pd.DataFrame:
    import anndata
    import scstability

    mixology = cells("mixology_5cl")
    sets = {
        "zheng_sorted_pbmc": [cells("zheng_sorted_pbmc").obsm["X_pca"]] * 10,
        "pbmc3k": [cells("pbmc3k").obsm["X_pca"]] * 10,
        "mixology_5cl, single cells": [mixology.obsm["X_pca"][mixology.obs.demuxlet_cls == "SNG"]]
        * 10,
        "One elongated Gaussian cloud": [simulate.elongated_cloud(seed) for seed in range(10)],
    }

    def tally(answers: list[str]) -> str:
        return "; ".join(f"{answer} in {n}" for answer, n in Counter(answers).most_common())

    rows = []
    for name, samples in sets.items():
        ours, theirs = [], []
        for seed, points in enumerate(samples):
            sweep = analysis.leiden_stability(points, seed=seed)
            found = f"{sweep.recommended} ({sweep.labels[sweep.shown].max()} clusters)"
            ours.append(found if sweep.recommended else "none")
            if seed < 3:
                adata = anndata.AnnData(np.zeros((len(points), 0)), obsm={"X_pca": points})
                grid = sweep.settings.resolutions
                peer = scstability.stability_sweep(adata, grid, random_state=seed, progress=False)
                row = peer.summary().set_index("resolution").loc[peer.recommend()]
                theirs.append(
                    f"{row.name}" + ("" if row.min_cluster_stability >= 0.75 else ", unstable,")
                )
        rows.append((name, tally(ours), tally(theirs)))
    return pd.DataFrame(rows, columns=["Data", "Recommended, 10 seeds", "scstability, 3 seeds"])


def _survival_p(unequal: bool, seed: int) -> tuple[float, float]:
    time, event, groups = simulate.small_cluster_survival(seed, unequal)
    return permutation_p(time, event, groups, 999, seed), logrank(time, event, groups).p_value


def survival() -> pd.DataFrame:
    rows = []
    for unequal in (False, True):
        p_values = np.array(run_tasks("survival", _survival_p, range(4000), unequal))
        for test, column in zip(("Permutation", "Chi-square"), p_values.T, strict=True):
            rates = (f"{(column <= level).mean():.1%}" for level in (0.05, 0.01))
            rows.append(
                ("Three times longer in the small clusters" if unequal else "Equal", test, *rates)
            )
    return pd.DataFrame(rows, columns=["Follow-up", "Test", "p ≤ 0.05", "p ≤ 0.01"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sections = [panel, screening, gaussian, not_gaussian, power, leiden, shortcuts, survival]
    run_sections("validation.md", sections, sys.argv[1:])
