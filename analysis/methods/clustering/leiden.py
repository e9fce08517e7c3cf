"""Leiden over a range of resolutions, and how stable each is under subsampling."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.compute.tasks import derive_seeds, run_tasks
from analysis.methods import neighbours
from analysis.methods.audit.leiden_null import against_clouds
from analysis.methods.clustering.communities import leiden_labels
from analysis.methods.clustering.leiden_result import LeidenSweep
from analysis.methods.partitions import adjusted_rand
from analysis.methods.stability import Draw, is_stable, score_draws, subsample
from analysis.params.settings import ALPHA, Leiden, checked_seed

# The most typical draw is sought among this many, by their labels for this many cells.
_CANDIDATES, _COMPARED_CELLS = 20, 5_000
# Past this many cells, a resolution that is this many standard errors from the threshold stops
# halfway, though not before this many draws.
STOP_EARLY_CELLS, SETTLED_ERRORS, _FEWEST_DRAWS = 10_000, 3, 10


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
    if settings.show:
        settings = settings.changed(resolutions=[*settings.resolutions, settings.show])
    # In the order of their names, cells give one result however the file was sorted.
    order = np.argsort(names.to_numpy(), kind="stable")
    points, restore = _first(points, settings), np.argsort(order)
    ordered, resolutions = points[order], settings.resolutions
    wide = neighbours.wide_search(ordered, _search_width(settings))
    found = _stabilities(_Cells(ordered, wide, settings.n_neighbors), settings, seed)

    rows, tables, labels, per_cell = [], [], {}, {}
    for resolution, (reference, draws) in zip(resolutions, found, strict=True):
        stability = score_draws(reference, draws, settings.threshold)
        table, scores = stability.clusters, stability.per_sample
        table.insert(0, "resolution", resolution)
        tables.append(table.rename(columns={"n": "n_cells"}))
        labels[resolution], per_cell[resolution] = reference[restore], scores[restore]
        rows.append(
            {
                "resolution": resolution,
                "n_clusters": len(table),
                "min_cluster_stability": table.jaccard_mean.min(),
                "median_cluster_stability": table.jaccard_mean.median(),
                "frac_cells_stable": (scores[~np.isnan(scores)] >= settings.threshold).mean(),
                "n_subsamples": len(draws),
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
        {
            r: [Draw(order[d.drawn].astype(np.int32), d.labels) for d in draws]
            for r, (_, draws) in zip(resolutions, found, strict=True)
            if r == _described(settings)
        },
    )


def _described(settings: Leiden) -> float:
    """Return the resolution that a study's clusters are made from."""
    return settings.show or settings.resolutions[-1]


def _first(points: np.ndarray, settings: Leiden) -> np.ndarray:
    return np.ascontiguousarray(points[:, : settings.n_components])


def _search_width(settings: Leiden) -> int:
    """Search far enough that nearly every cell keeps its neighbours in any draw."""
    k, frac = settings.n_neighbors, settings.frac
    return max(int((k + 4 * np.sqrt(k * (1 - frac))) / frac), 2 * k)


def _stabilities(cells: _Cells, settings: Leiden, seed: int) -> list[tuple[np.ndarray, list[Draw]]]:
    """Return each resolution's partition of all the cells, and the draws to score it on."""
    seeds, n_first = derive_seeds(seed, "subsamples", settings.n_boot + 1), settings.n_boot
    if len(cells.points) > STOP_EARLY_CELLS:
        n_first = max(settings.n_boot // 2, _FEWEST_DRAWS)
    first = _partitions(cells, settings, seed, seeds[: n_first + 1])
    found = dict(zip(settings.resolutions, first, strict=True))
    if rest := seeds[n_first + 1 :]:
        unsettled = [
            resolution
            for resolution, own in found.items()
            if resolution == _described(settings) or not _is_settled(*own, settings.threshold)
        ]
        jobs = [_Job(settings.frac, own, unsettled) for own in rest]
        for run in run_tasks("More Leiden subsamples", _recluster, jobs, cells):
            for resolution, draw in zip(unsettled, run, strict=True):
                found[resolution][1].append(draw)
    return list(found.values())


def _is_settled(reference: np.ndarray, draws: Sequence[Draw], threshold: float) -> bool:
    """More draws would not change whether all the clusters are stable."""
    table = score_draws(reference, draws).clusters
    at_worst, at_best = (
        is_stable(table.jaccard_mean, errors * table.jaccard_se, threshold).all()
        for errors in (SETTLED_ERRORS, -SETTLED_ERRORS)
    )
    return bool(at_worst == at_best)


def _partitions(
    cells: _Cells, settings: Leiden, seed: int, draw_seeds: Sequence[int]
) -> list[tuple[np.ndarray, list[Draw]]]:
    """Cluster the draws, and then all the cells, at every resolution.

    One unlucky partition would make every draw look unstable, so it starts from the most typical
    draw. That draw would flatter it, and a spare one is scored in its place.
    """
    *jobs, spare_job = (_Job(settings.frac, own, settings.resolutions) for own in draw_seeds)
    runs = run_tasks("Leiden subsamples", _recluster, jobs, cells)
    by_resolution = [list(draws) for draws in zip(*runs, strict=True)]
    starts = [draws.pop(_most_typical(draws, len(cells.points))) for draws in by_resolution]
    jobs = [
        _Job(1.0, seed, [resolution], start)
        for resolution, start in zip(settings.resolutions, starts, strict=True)
    ]
    spares, *wholes = run_tasks("Leiden on all", _recluster, [spare_job, *jobs], cells)
    return [
        (whole.labels, [*draws, spare])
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
