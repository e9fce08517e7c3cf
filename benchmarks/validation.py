"""How often the methods are right: `python -m benchmarks.validation [SECTION...]`."""

import sys
import warnings
from collections import Counter
from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

import analysis
from analysis.compute.tasks import run_tasks
from analysis.methods.survival.compare import permutation_p
from analysis.methods.survival.logrank import logrank
from benchmarks import new_samples, simulate, single_cells, verdicts
from benchmarks.common import PANEL, cells, cohort, layer_files, master_fits, run_sections
from benchmarks.shortcuts import shortcuts


def _top_ten(layers: Any, fit: Any, layer: str, **settings: Any) -> set[str]:
    table = analysis.metagenes({layer: layers[layer]}, fit, **settings)
    return set(table[table.importance > 0].feature[:10])


def _jaccard(pairs: Any) -> float:
    return float(np.mean([len(a & b) / max(len(a | b), 1) for a, b in pairs]))


def screening() -> pd.DataFrame:
    rows = []
    for name in PANEL:
        first = next(iter(layer_files(name)))
        layers, _ = cohort(name)
        fits = master_fits(name)
        screened = [_top_ten(layers, fit, first) for fit in fits]
        exact = [_top_ten(layers, fit, first, screen="all") for fit in fits]
        overlaps = _jaccard(zip(screened, exact, strict=True)), _jaccard(combinations(exact, 2))
        rows.append((name, layers[first].shape[1], *overlaps))
    return pd.DataFrame(
        rows, columns=["Data", "Features", "Screened against all", "All, seed against seed"]
    )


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
    sections: list[Callable[[], pd.DataFrame]] = [
        *(verdicts.cohorts, verdicts.accuracy, verdicts.seeds, verdicts.no_subtypes),
        *(verdicts.given_labels, verdicts.in_r, single_cells.cell_types, single_cells.cell_cases),
        *(new_samples.missing_layers, new_samples.assigned, new_samples.replication),
        *(screening, leiden, shortcuts, survival),
    ]
    run_sections("validation.md", sections, sys.argv[1:])
