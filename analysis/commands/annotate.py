"""`cluster-audit annotate`: a copy of the user's cells, with a version's labels and scores."""

import shutil
from pathlib import Path

import anndata
import h5py
import pandas as pd
from anndata import AnnData
from anndata.io import write_elem

from analysis.compute.disk import replacing
from analysis.data.read.cells import is_current, read_counts, read_outline, read_whole, unique_names
from analysis.errors import InputError
from analysis.methods.clustering.leiden_result import write_to_adata
from analysis.study.dataset import Files
from analysis.study.request import read_request
from analysis.versions.changes import read_table
from analysis.versions.folders import Version

_KEY = "stability"


def annotate(version: Version, target: Path, data: Path | None) -> None:
    if target.exists() or target.suffix != ".h5ad":
        raise InputError(f"{target}: give the name of a new file that ends in .h5ad.")
    request = read_request(version.params_path, data=data)
    params = request.params
    if params.cells is None:
        raise InputError(
            f"{version.folder}: is a study of layers. Its labels are in tables/clusters.csv."
        )
    if request.changed_since(version):
        raise InputError(
            f"An input has changed since {version.label}. Name the originals' folder with "
            "--data DIR."
        )
    files = Files(request)
    source = files[params.cells.path]
    cells = read_table(version, "leiden_cells")
    cells["resolution"] = cells.resolution.astype(float)
    labels, scores = (
        pd.concat(
            {
                r: pd.to_numeric(rows.set_index("cell")[column])
                for r, rows in cells.groupby("resolution")
            },
            axis=1,
        )
        for column in ("cluster", "stability")
    )
    obs = read_outline(source, params.cells.use_rep, params.cells.modality).obs
    annotated = write_to_adata(
        AnnData(obs=obs[[]].set_axis(unique_names(obs))), labels, scores, _KEY
    )
    summary = {"summary": pd.read_csv(version.folder / "tables" / "leiden_summary.csv")}

    with replacing(target) as draft:
        _copy(source, draft, params.cells.modality)
        with h5py.File(draft, "r+") as file:
            # Only the new columns are written, so the others keep whatever encoding they have.
            for name, column in annotated.obs.items():
                write_elem(
                    file["obs"],
                    name,
                    column.array if column.dtype == "category" else column.to_numpy(),
                )
            order = dict.fromkeys([*file["obs"].attrs["column-order"], *annotated.obs])
            file["obs"].attrs["column-order"] = list(order)
            write_elem(file.require_group("uns"), _KEY, summary)


def _copy(source: Path, target: Path, modality: str | None) -> None:
    """Copy a current .h5ad without loading it, and convert anything else."""
    if source.suffix.lower() == ".h5ad" and is_current(source):
        shutil.copyfile(source, target)
    else:
        whole = (
            read_counts(source, modality)
            if source.suffix.lower() == ".h5mu"
            else read_whole(source, modality)
        )
        with anndata.settings.override(allow_write_nullable_strings=True):
            whole.write_h5ad(target)
