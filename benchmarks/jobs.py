"""The timed work. Each job returns its seconds, after a warm-up if it has a peer."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd

import analysis
from analysis.compute.tasks import Runner, using
from analysis.methods.survival.compare import permutation_p
from analysis.params.settings import Leiden
from benchmarks import peers, simulate
from benchmarks.common import cells, cohort

GRID = [5, 8, 12, 20, 30]
SEEDS = 20


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def _points(name: str | int) -> np.ndarray:
    return simulate.cell_blobs(name, 0) if isinstance(name, int) else cells(name).obsm["X_pca"]


def our_leiden(name: str | int, jobs: int | None) -> float:
    points = _points(name)
    with using(Runner(jobs)):
        analysis.leiden_stability(points[:500], n_boot=4, n_null=0)
        return seconds(analysis.leiden_stability, points)


def their_leiden(name: str | int) -> float:
    import anndata
    import scstability

    def sweep(points: np.ndarray, resolutions: list[float], n_boot: int) -> None:
        adata = anndata.AnnData(np.zeros((len(points), 0)), obsm={"X_pca": points})
        scstability.stability_sweep(adata, resolutions, n_boot=n_boot, progress=False)

    points = _points(name)
    sweep(points[:11_000], [1.0], 2)  # large enough to compile its approximate search
    return seconds(sweep, points, Leiden().resolutions, Leiden().n_boot)


def _ours(layers: dict[str, pd.DataFrame], n_seeds: int, grid: list[int]) -> None:
    analysis.metagenes(layers, analysis.gaudi(layers, n_seeds=n_seeds, min_pts_grid=grid))


def integration(name: str, ours: bool) -> float:
    layers, _ = cohort(name, top_features="all", max_missing_features=1)
    work = _ours if ours else peers.plain_recipe
    work({name: frame.iloc[:60, :50] for name, frame in layers.items()}, 4, GRID)
    return seconds(work, layers, SEEDS, GRID)


def paired_cells(n: int) -> float:
    layers, _ = simulate.clustered(0, n=n, k=10, shift=0.8, widths=(50, 30))
    return seconds(analysis.gaudi, layers)


def permutations(n: int, count: int) -> float:
    death, follow_up = np.random.default_rng(0).exponential(size=(2, n))
    patients = np.minimum(death, follow_up), death < follow_up, np.arange(n) % 5 + 1
    return seconds(permutation_p, *patients, count, 0)


def given_labels(n: int) -> float:
    def audit(seed: int) -> float:
        layers, truth = simulate.clustered(seed, n=n, k=4, widths=(2000, 500))
        return seconds(analysis.audit_clusters, layers, truth + 1)

    return [audit(0), audit(1)][-1]


def given_cell_labels(n: int) -> float:
    from anndata import AnnData
    from sklearn.cluster import KMeans

    def audit(points: np.ndarray) -> float:
        obs = pd.DataFrame({"labels": KMeans(15, random_state=0).fit_predict(points)}).rename(str)
        return seconds(analysis.audit_clusters, AnnData(obs=obs, obsm={"X_pca": points}), "labels")

    return [audit(simulate.cell_blobs(500, 1)), audit(simulate.cell_blobs(n, 0))][-1]
