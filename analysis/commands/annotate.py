"""`cluster-audit annotate`: a copy of the user's cells, with a version's clusters and scores."""

import shutil
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from anndata.io import read_elem, write_elem

from analysis.api.cells import prepare_cells
from analysis.compute.cache import Cache, default_folder
from analysis.compute.disk import replacing
from analysis.compute.runner import report_runner
from analysis.compute.tasks import using
from analysis.data.read.cells import is_current, modalities, read_counts, read_whole, unique_names
from analysis.errors import InputError
from analysis.methods.clustering.leiden_result import write_to_adata
from analysis.params.model import CellStudy
from analysis.study.dataset import Files
from analysis.study.request import read_request
from analysis.versions.changes import read_table
from analysis.versions.folders import Version

KEY, _SWEEP = "cluster_audit", "stability"


def annotate(version: Version, target: Path, data: Path | None) -> None:
    request = read_request(version.params_path, data=data)
    params, files = request.params, Files(request)
    sources = {
        files[each.path] for each in ([params.cells] if params.cells else params.clustered.values())
    }
    source = sources.pop()
    if not params.cells and (sources or source.suffix.lower() != ".h5mu"):
        raise InputError(
            f"{version.folder}: is a study of tables. Its labels are in tables/clusters.csv."
        )
    endings = [".h5ad"] * bool(params.cells) + [".h5mu"] * (source.suffix.lower() == ".h5mu")
    if target.exists():
        raise InputError(f"{target}: exists already, and is never overwritten. Name a new file.")
    if target.suffix not in endings:
        raise InputError(
            f"{target}: give the name of a new file that ends in {' or '.join(endings)}."
        )
    if request.changed_since(version):
        raise InputError(
            f"An input has changed since {version.label}. Name the originals' folder with --data "
            "DIR."
        )
    with replacing(target) as draft:
        _copy(source, draft, target.suffix, params.cells.modality if params.cells else None)
        with h5py.File(draft, "r+") as file:
            groups = [file]
            if target.suffix == ".h5mu" and params.cells:
                groups.append(file["mod"][params.cells.modality or modalities(source)[0]])
            for group in groups:
                _write(group, version, _points(source, params.cells) if params.cells else None)


def _copy(source: Path, target: Path, ending: str, modality: str | None) -> None:
    """Copy a file of today's layout without loading it, and convert anything else."""
    if source.suffix.lower() == ending and (ending == ".h5mu" or is_current(source)):
        shutil.copyfile(source, target)
        return
    if source.suffix.lower() == ".h5mu":
        adata = read_counts(source, modality)
    else:
        adata = read_whole(source, modality)
        if (
            adata.raw is not None and "_index" in adata.raw.var
        ):  # SeuratDisk's, which anndata refuses
            adata.raw.var.index = adata.raw.var.pop("_index").to_numpy()
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(target)


def _points(source: Path, cells: CellStudy) -> pd.DataFrame:
    with report_runner(1, Cache(default_folder())) as runner, using(runner):
        return prepare_cells(source, **cells.preparation()).points


def _write(group: Any, version: Version, points: pd.DataFrame | None) -> None:
    """Write only what is new, so that the rest keeps whatever encoding it has."""
    names = unique_names(read_elem(group["obs"]))
    table = read_table(version, "clusters").set_index("sample").reindex(names)
    labels = table.get("name", table.cluster).where(table.cluster != "0")
    order = labels.groupby(pd.to_numeric(table.cluster)).first().dropna()
    columns = {
        KEY: pd.Categorical(labels, order),
        f"{KEY}_confidence": pd.to_numeric(table.confidence).to_numpy(),
    }
    sweep = read_table(version, "leiden_cells").astype({"resolution": float})
    if (sweep := sweep[sweep.cell.isin(names)]).size:
        found = (
            sweep.pivot(index="cell", columns="resolution", values=c).apply(pd.to_numeric)
            for c in ("cluster", "stability")
        )
        scored = write_to_adata(
            anndata.AnnData(obs=pd.DataFrame(index=names)), next(found), next(found), _SWEEP
        ).obs
        columns |= {
            name: c.array if c.dtype == "category" else c.to_numpy() for name, c in scored.items()
        }
    for name, column in columns.items():
        write_elem(group["obs"], name, column)
    group["obs"].attrs["column-order"] = list(
        dict.fromkeys([*group["obs"].attrs["column-order"], *columns])
    )
    drawn = table[["UMAP1", "UMAP2"]].apply(pd.to_numeric)
    for key, frame in ((f"X_{KEY}_umap", drawn), (f"X_{KEY}", points)):
        if frame is not None:
            write_elem(group.require_group("obsm"), key, frame.reindex(names).to_numpy(np.float32))
    write_elem(
        group.require_group("uns"),
        _SWEEP,
        {"summary": pd.read_csv(version.folder / "tables/leiden_summary.csv")},
    )
