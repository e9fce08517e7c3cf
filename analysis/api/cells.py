"""Preparing, clustering and auditing cells."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from analysis.api.layers import declared_causes
from analysis.data.prepare.cells import Cells, checked_points, prepared
from analysis.data.read import cells as cell_files
from analysis.data.samples.variables import as_labels, by_sample
from analysis.errors import InputError, suggestion
from analysis.methods.audit import cell_quality, findings
from analysis.methods.audit.causes import FEWEST_PATIENTS, Cause
from analysis.methods.audit.gap import neighbouring_pairs
from analysis.methods.audit.levels import Tree, grow_tree
from analysis.methods.clustering import embedding
from analysis.methods.clustering.base import Clustering, as_picture
from analysis.methods.clustering.choice import compared
from analysis.methods.clustering.given import given
from analysis.methods.clustering.leiden import leiden_sweep
from analysis.methods.clustering.leiden_result import LeidenSweep
from analysis.methods.clustering.merged import from_sweep
from analysis.methods.components import leading
from analysis.params.settings import SEED, Audit, CellPreprocessing, Leiden, as_list, checked_seed

type Column = pd.Series | str | None


def prepare_cells(
    data: Any,
    *,
    modality: str | None = None,
    use_rep: str = "auto",
    select: Mapping[str, Any] | None = None,
    batch: Column = None,
    **settings: Any,
) -> Cells:
    """Take an AnnData, which is never changed, or a file's path, and get coordinates to cluster.

    The keywords are those of `cells` in the params file. The result has `.points`, `.obs`, and the
    record of what was done in `.steps` and `.choices`.
    """
    load: Callable[[bool], Any]
    if isinstance(data, str | PathLike):
        name, file = Path(data).name, cell_files.read_outline(Path(data), use_rep, modality)
        load = partial(_from_file, Path(data), modality)
    else:
        name, file = "The AnnData", cell_files.outline(data, use_rep)
        load = partial(_from_memory, data)
    file = replace(file, obs=file.obs.set_axis(cell_files.unique_names(file.obs)))
    wanted = {column: list(map(str, as_list(values))) for column, values in (select or {}).items()}
    selected = cell_files.select_cells(file.obs, wanted, name)
    batches = column_of(file.obs, batch, "batch")
    return prepared(file, load, use_rep, CellPreprocessing.of(settings), name, selected, batches)


def _from_file(path: Path, modality: str | None, counts: bool) -> Any:
    return cell_files.read_counts(path, modality, unscaled=counts)


def _from_memory(adata: Any, counts: bool) -> Any:
    return cell_files.expression(adata, unscaled=counts)


def as_cells(data: Any, **options: Any) -> Cells:
    return data if isinstance(data, Cells) else prepare_cells(data, **options)


def column_of(obs: pd.DataFrame, column: Column, what: str) -> pd.Series | None:
    if isinstance(column, str):
        if column not in obs:
            raise InputError(f"obs has no {column!r}. {suggestion(column, obs.columns)}")
        return as_labels(obs[column])
    return None if column is None else by_sample(column, obs.index, what, fold=False)


def leiden_stability(
    data: Any,
    resolutions: Sequence[float] | None = None,
    *,
    use_rep: str = "auto",
    seed: int = SEED,
    **settings: Any,
) -> LeidenSweep:
    """Cluster at each resolution, recluster subsamples, and recommend the finest that holds.

    Of an AnnData, `obsm[use_rep]` is used. `auto` takes what its neighbours were found in or
    `X_pca`, and otherwise computes components from the counts. `settings` are the other keys of
    `leiden` in the params file: n_boot, frac, n_neighbors, n_components, threshold and n_null.
    """
    if resolutions is not None:
        settings["resolutions"] = np.atleast_1d(resolutions).tolist()
    chosen = Leiden.of(settings)
    if hasattr(data, "obsm"):
        cells = prepare_cells(data, use_rep=use_rep)
        order = np.argsort(cells.kept)  # the results follow the AnnData's own order
        return leiden_sweep(
            cells.points.to_numpy()[order], data.obs_names[cells.kept[order]], chosen, seed
        )
    data = data.points if isinstance(data, Cells) else data
    if sparse.issparse(data) or not np.ndim(data):
        raise InputError(
            f"leiden_stability cannot cluster a {type(data).__name__}. Pass an AnnData, whose "
            "counts are then preprocessed, or a dense array of components."
        )
    points = checked_points(np.asarray(data))
    names = data.index if isinstance(data, pd.DataFrame) else pd.RangeIndex(len(points))
    return leiden_sweep(points, names, chosen, seed)


def cluster_cells(
    cells: Cells, seed: int, labels: Column, settings: Mapping[str, Any]
) -> Clustering:
    sweep = leiden_stability(cells, seed=seed, **settings)
    names = cells.points.index
    draw = partial(embedding.picture, sweep.points, names, sweep.settings.n_neighbors, seed)
    if cells.umap is not None:
        draw = partial(as_picture, cells.umap, names)
    own = found = from_sweep(sweep, draw)
    if (supplied := column_of(cells.obs, labels, "labels")) is not None:
        found = given(supplied.set_axis(names), draw, seed)
    return compared(found, {own.method: own})


def _matrices(cells: Cells, fit: Clustering) -> list[np.ndarray]:
    if not fit.clusters.index.equals(cells.points.index):
        raise InputError("These are other cells than the clustering's. Pass those it was made of.")
    return [cells.points.to_numpy()[:, : getattr(fit.settings, "n_components", None)]]


def tree_of_cells(cells: Cells, fit: Clustering) -> Tree:
    """Leiden's resolutions give the finer levels, so only the coarser are made here."""
    return grow_tree(
        leading(_matrices(cells, fit)), fit.clusters, np.arange(len(fit.clusters)), n_finer=0
    )


def audit_cells(
    cells: Cells,
    clusters: Any,
    batch: Column,
    donor: Column,
    sex: Column,
    seed: int | None,
    settings: Mapping[str, Any],
) -> findings.Findings:
    chosen, names = Audit.of(settings), cells.points.index
    if not isinstance(clusters, Clustering):
        clusters = given(
            pd.Series(column_of(cells.obs, clusters, "labels")).set_axis(names), pd.DataFrame, SEED
        )
    fit = clusters if seed is None else replace(clusters, seed=checked_seed(seed))
    matrices, labels = _matrices(cells, fit), fit.clusters.to_numpy()
    named = {"batch": cells.batch if batch is None else batch, "donor": donor, "sex": sex}
    columns = {kind: column_of(cells.obs, column, kind) for kind, column in named.items()}
    causes, tables = declared_causes(names, **columns), {}

    def accuse(kind: str, name: str, clusters: pd.Series) -> None:
        causes.append(Cause(kind, name, fit.clusters.isin(clusters)))

    sizes = fit.clusters.value_counts()
    accuse("outliers", "a few outliers", sizes.index[sizes < FEWEST_PATIENTS].to_series())
    if (donors := columns["donor"]) is not None and donors.nunique() > 1:
        tables["donors"] = table = cell_quality.cluster_donors(donors, labels)
        accuse("donor", "one donor's cells", table.cluster[table.one_donor])
    if (genes := cells.expression) and genes.counts is not None:
        quality = cell_quality.cell_quality(genes.counts, genes.genes, SEED)
        pairs = neighbouring_pairs(leading(matrices), labels)
        tables["quality"] = table = cell_quality.cluster_quality(
            quality, genes.counts, genes.genes, labels, pairs
        )
        for flag in cell_quality.checked(table):
            accuse(
                "quality",
                flag,
                table.cluster[table.flag.str.contains(flag) & (table.own_genes < 3)],
            )
    return replace(
        findings.audit(matrices, fit, np.arange(len(names)), causes, chosen), tables=tables
    )
