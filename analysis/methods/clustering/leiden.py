"""Leiden over a range of resolutions, and how stable each is under subsampling."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis import limits
from analysis.compute.tasks import derive_seeds, run_tasks
from analysis.errors import InputError
from analysis.methods import neighbours
from analysis.methods.audit.leiden_null import against_clouds
from analysis.methods.clustering.communities import leiden_labels
from analysis.methods.clustering.leiden_result import LeidenSweep
from analysis.methods.partitions import adjusted_rand
from analysis.methods.stability import Draw, Stability, score_draws, subsample
from analysis.params.settings import ALPHA, Leiden, checked_seed

# The most typical draw is sought among this many, by their labels for this many cells.
_CANDIDATES, _COMPARED_CELLS = 20, 5_000


class _Cells(NamedTuple):
    points: np.ndarray
    wide: neighbours.Neighbours
    n_neighbors: int


class _Job(NamedTuple):
    """Cluster a share of the cells, from scratch or from the labels of a draw."""

    frac: float
    seed: int
    resolutions: Sequence[float]
    start: Draw | None = None


def leiden_sweep(points: np.ndarray, names: pd.Index, settings: Leiden, seed: int) -> LeidenSweep:
    seed = checked_seed(seed)
    # In the order of their names, cells give one result however the file was sorted.
    order = np.argsort(names.to_numpy(), kind="stable")
    points, restore = _checked(points, settings), np.argsort(order)
    ordered, resolutions = points[order], settings.resolutions
    wide = neighbours.wide_search(ordered, _reach(settings))
    found = _stabilities(_Cells(ordered, wide, settings.n_neighbors), settings, seed)

    rows, tables, labels, per_cell = [], [], {}, {}
    for resolution, (reference, stability) in zip(resolutions, found, strict=True):
        table, scores = stability.clusters, stability.per_sample
        table.insert(0, "resolution", resolution)
        # A mean within its error of the threshold would qualify with one seed and not the next.
        table["stable"] = table.jaccard_mean - table.jaccard_se.fillna(0) >= settings.threshold
        tables.append(table.rename(columns={"n": "n_cells"}))
        labels[resolution], per_cell[resolution] = reference[restore], scores[restore]
        rows.append(
            {
                "resolution": resolution,
                "n_clusters": len(table),
                "min_cluster_stability": table.jaccard_mean.min(),
                "median_cluster_stability": table.jaccard_mean.median(),
                "frac_cells_stable": (scores[~np.isnan(scores)] >= settings.threshold).mean(),
            }
        )
    summary = pd.DataFrame(rows).join(against_clouds(ordered, settings, seed))
    holds = [len(table) > 1 and table.stable.all() for table in tables]
    return LeidenSweep(
        summary.assign(qualifies=~(summary.null_p > ALPHA) & np.array(holds)),
        pd.concat(tables, ignore_index=True),
        pd.DataFrame(labels, index=names),
        pd.DataFrame(per_cell, index=names),
        points,
        settings,
        seed,
    )


def partitions(
    sweep: LeidenSweep, points: np.ndarray, variants: Sequence[tuple[Leiden, int]]
) -> list[np.ndarray]:
    """Cluster all the cells at the sweep's resolution, once for each pair of settings and seed."""

    @cache
    def searched(n_components: int | None, reach: int) -> tuple[np.ndarray, neighbours.Neighbours]:
        used = _checked(points, Leiden(n_components=n_components))
        return used, neighbours.wide_search(used, reach)

    items = []
    for settings, seed in variants:
        # Asking for the sweep's own search, where that reaches far enough, finds it in the cache.
        reach = max(_reach(sweep.settings), settings.n_neighbors)
        cells = _Cells(*searched(settings.n_components, reach), settings.n_neighbors)
        items.append((cells, _Job(1.0, seed, [sweep.shown])))
    return run_tasks("Leiden with other choices", _partition, items)


def _checked(points: np.ndarray, settings: Leiden) -> np.ndarray:
    if points.ndim != 2 or len(points) < limits.MIN_SAMPLES or not points.shape[1]:
        raise InputError(
            f"The representation has shape {points.shape}. It needs a row for each of at least "
            f"{limits.MIN_SAMPLES} cells, and a column for each component."
        )
    limits.refuse_past(limits.MAX_CELLS, len(points), "cells", "The representation")
    points = np.ascontiguousarray(points[:, : settings.n_components], dtype=np.float32)
    if not (finite := np.isfinite(points).all(1)).all():
        raise InputError(
            f"The representation has missing or infinite values, first in cell number "
            f"{finite.argmin() + 1}. Remove those cells, or choose another with `use_rep`."
        )
    if not np.ptp(points, axis=0).any():
        raise InputError("The representation is the same for every cell. Choose another `use_rep`.")
    return points


def _reach(settings: Leiden) -> int:
    """Search far enough that nearly every cell keeps its neighbours in any draw."""
    k, frac = settings.n_neighbors, settings.frac
    return max(int((k + 4 * np.sqrt(k * (1 - frac))) / frac), 2 * k)


def _stabilities(cells: _Cells, settings: Leiden, seed: int) -> list[tuple[np.ndarray, Stability]]:
    """Return each resolution's partition of all the cells, and how well the draws repeat it.

    One unlucky partition would make every draw look unstable, so it starts from the most typical
    draw. That draw would flatter it, and a spare one is scored in its place.
    """
    *jobs, spare_job = (
        _Job(settings.frac, own, settings.resolutions)
        for own in derive_seeds(seed, "subsamples", settings.n_boot + 1)
    )
    runs = run_tasks("Leiden subsamples", _recluster, jobs, cells)
    by_resolution = [list(draws) for draws in zip(*runs, strict=True)]
    starts = [draws.pop(_most_typical(draws, len(cells.points))) for draws in by_resolution]
    jobs = [
        _Job(1.0, seed, [resolution], start)
        for resolution, start in zip(settings.resolutions, starts, strict=True)
    ]
    spares, *wholes = run_tasks("Leiden on all", _recluster, [spare_job, *jobs], cells)
    return [
        (whole.labels, score_draws(whole.labels, [*draws, spare]))
        for [whole], draws, spare in zip(wholes, by_resolution, spares, strict=True)
    ]


def _most_typical(draws: Sequence[Draw], n: int) -> int:
    """Find the draw that agrees best with the others, on the cells that each two share."""
    labels = [_spread(draw, n)[:: -(-n // _COMPARED_CELLS)].copy() for draw in draws[:_CANDIDATES]]
    totals = np.zeros(len(labels))
    for a, b in combinations(range(len(labels)), 2):
        shared = (labels[a] > 0) & (labels[b] > 0)
        totals[[a, b]] += adjusted_rand(labels[a][shared], labels[b][shared])
    return int(totals.argmax())


def _spread(draw: Draw, n: int) -> np.ndarray:
    """Label all `n` cells, with 0 for those not drawn."""
    labels = np.zeros(n, dtype=np.int32)
    labels[draw.drawn] = draw.labels
    return labels


def _recluster(cells: _Cells, job: _Job) -> list[Draw]:
    n = len(cells.points)
    drawn = subsample(n, job.frac, job.seed).astype(np.int32)
    nearest = neighbours.restrict(cells.points, cells.wide, drawn, cells.n_neighbors)
    start = None if job.start is None else _spread(job.start, n)
    found = leiden_labels(neighbours.connectivities(nearest), job.resolutions, job.seed, start)
    return [Draw(drawn, labels) for labels in found]


def _partition(item: tuple[_Cells, _Job]) -> np.ndarray:
    return _recluster(*item)[0].labels
