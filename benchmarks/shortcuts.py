"""Each shortcut for large studies against the exact way, beside one seed against another."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

import analysis
from analysis.methods import neighbours
from analysis.methods.audit import leiden_null
from analysis.methods.audit.sensitivity import shared_ari
from analysis.methods.clustering import consensus, density, leiden
from analysis.methods.clustering.communities import leiden_labels
from analysis.methods.explain import metagenes
from analysis.methods.partitions import adjusted_rand
from analysis.methods.stability import subsample
from analysis.params.settings import ALPHA, Leiden
from benchmarks.common import MASTER_SEEDS, cells, cohort, master_fits

type Row = tuple[str, str, str, str, str]

_CELLS = ("zheng_sorted_pbmc", "melanoma_16k")
_COHORTS = ("tcga_brca_jive", "gaudi_sim", "snare_cellmix")


def shortcuts() -> pd.DataFrame:
    rows = [
        *_neighbours(),
        *_leiden_null(),
        *_early_stop(),
        *_consensus_tree(),
        *_silhouette(),
        *_fusion(),
        *_metagenes(),
    ]
    columns = ["Shortcut", "Data", "Measure", "Against exact", "Seed against seed"]
    return pd.DataFrame(rows, columns=columns)


def _compared(
    measure: Callable[[Any, Any], float], exact: Sequence[Any], short: Sequence[Any]
) -> tuple[str, str]:
    """Both sequences hold one result for each seed."""
    against = np.mean([measure(*pair) for pair in zip(exact, short, strict=True)])
    between = np.mean([measure(*pair) for pair in combinations(exact, 2)])
    return f"{against:.3f}", f"{between:.3f}"


def _mean_ari(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.mean([adjusted_rand(*pair) for pair in zip(first, second, strict=True)]))


def _points(name: str) -> np.ndarray:
    return np.asarray(cells(name).obsm["X_pca"], dtype=np.float32)


def _neighbours() -> Iterator[Row]:
    k = Leiden().n_neighbors
    for name in _CELLS:
        points = _points(name)
        wide = neighbours.approximate_search(2 * k, points)
        near = neighbours.restrict(points, wide, np.arange(len(points)), k)
        exact, short = (
            [leiden_labels(graph, Leiden().resolutions, seed) for seed in range(10)]
            for graph in map(neighbours.connectivities, (neighbours.search(points, k), near))
        )
        yield "Approximate neighbours", name, "ARI", *_compared(_mean_ari, exact, short)


def _leiden_null() -> Iterator[Row]:
    def passes(points: np.ndarray, most: int) -> list[pd.Series]:
        with mock.patch.object(leiden_null, "NULL_CELLS", most):
            tests = [leiden_null.against_clouds(points, Leiden(), seed) for seed in MASTER_SEEDS]
        return [test.null_p <= ALPHA for test in tests]

    for name in _CELLS:
        points = _points(name)
        exact, short = passes(points, len(points)), passes(points, len(points) // 5)
        figures = _compared(lambda a, b: (a == b).mean(), exact, short)
        yield "Leiden null on a fifth", name, "Share of equal outcomes", *figures


def _early_stop() -> Iterator[Row]:
    def qualifies(points: np.ndarray, past: int) -> list[pd.Series]:
        with mock.patch.object(leiden, "STOP_EARLY_CELLS", past):
            sweeps = [analysis.leiden_stability(points, seed=s, n_null=0) for s in range(10)]
        return [sweep.summary.qualifies for sweep in sweeps]

    for name in ("pbmc3k", *_CELLS):
        points = _points(name)
        exact, short = qualifies(points, len(points)), qualifies(points, 0)
        figures = _compared(lambda a, b: (a == b).mean(), exact, short)
        yield "Settled resolutions stop halfway", name, "Share of equal outcomes", *figures


def _consensus_tree() -> Iterator[Row]:
    for name in _COHORTS:
        fits = master_fits(name)
        with mock.patch.object(consensus, "LANDMARKS", len(fits[0].clusters) // 5):
            short = [consensus.consensus_labels(fit.run_labels, fit.min_pts) for fit in fits]
        exact = [fit.clusters.to_numpy() for fit in fits]
        yield "Consensus tree on a fifth", name, "ARI", *_compared(adjusted_rand, exact, short)


def _silhouette() -> Iterator[Row]:
    for name in _COHORTS:
        fit = master_fits(name)[0]
        runs = list(zip(fit.run_embeddings, fit.run_labels, strict=True))
        exact = [density.silhouette(*run) for run in runs]
        with mock.patch.object(density, "SILHOUETTE_SAMPLES", len(fit.clusters) // 5):
            short = [density.silhouette(*run) for run in runs]
        figures = _compared(lambda a, b: abs(a - b), exact, short)
        yield "Silhouette of a fifth", name, "Difference", *figures


def _metagenes() -> Iterator[Row]:
    def top_ten(layers: Any, fit: Any, most: int) -> set[str]:
        with mock.patch.object(metagenes, "FITTED_SAMPLES", most):
            return set(analysis.metagenes(dict([next(iter(layers.items()))]), fit).feature[:10])

    for name in _COHORTS:
        layers, truth = cohort(name)
        exact, short = (
            [top_ten(layers, fit, most) for fit in master_fits(name)]
            for most in (len(truth), len(truth) // 2)
        )
        figures = _compared(lambda a, b: len(a & b) / len(a | b), exact, short)
        yield "Metagenes on half", name, "Jaccard of the top 10", *figures


def _fusion() -> Iterator[Row]:
    for name in _COHORTS:
        layers, truth = cohort(name)
        exact, short = [], []
        for seed in MASTER_SEEDS:
            rows = subsample(len(truth), 0.5, seed)
            half = {layer: frame.iloc[rows] for layer, frame in layers.items()}
            exact.append(analysis.snf(layers, seed=seed).clusters)
            short.append(analysis.snf(half, seed=seed).clusters)
        yield "SNF on half", name, "ARI", *_compared(shared_ari, exact, short)
