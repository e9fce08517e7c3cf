"""Cell Ranger's folders and .h5 files, also as GEO and CellBender pass them on."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from analysis import limits
from analysis.errors import InputError, examples

if TYPE_CHECKING:
    from anndata import AnnData


def read_folder(folder: Path) -> AnnData:
    """Scanpy's reader takes only some of the names, and of the columns, that these files have."""
    from anndata import AnnData
    from scipy import io

    def part(*names: str) -> Path:
        found = sorted(file for name in names for file in folder.glob(f"[!.]*{name}*"))
        found = found or sorted(file for name in names for file in folder.glob(f"{name}*"))
        if len({file.name.removesuffix(".gz") for file in found}) != 1:
            raise InputError(
                f"{folder.name}: a 10x folder has one {names[0]}, but this has "
                f"{examples(file.name for file in found) or 'none'}. Give one sample's folder; for "
                f'files of one sample each, a pattern such as "{folder.name}/*.tsv".'
            )
        return found[0]

    matrix = part("matrix.mtx")
    n_genes, n_cells = io.mminfo(matrix)[:2]
    limits.refuse_past(limits.MAX_CELLS, n_cells, "cells", folder.name)
    limits.refuse_past(limits.MAX_FEATURES, n_genes, "features", folder.name)
    cells, genes = (
        pd.read_csv(file, sep="\t", header=None, dtype=str, keep_default_na=False)
        for file in (part("barcodes.tsv"), part("features.tsv", "genes.tsv"))
    )
    var = pd.DataFrame({"kind": genes.get(2, "")}, index=genes.index).set_axis(
        genes.get(1, genes[0]).to_numpy()
    )
    values = io.mmread(matrix).T.tocsr().astype("float32")
    return _genes_only(AnnData(values, pd.DataFrame(index=cells[0].to_numpy()), var))


def read_h5(path: Path, genome: str | None) -> AnnData:
    import h5py
    from anndata import AnnData
    from scipy import sparse

    with h5py.File(path) as file:
        names = [
            name
            for name, group in file.items()
            if isinstance(group, h5py.Group) and "indptr" in group
        ]
        if not names:
            raise InputError(
                f"{path.name}: is no 10x file. If it is an AnnData, end its name in .h5ad."
            )
        if len(names) > 1 and genome not in names:
            raise InputError(
                f"{path.name}: holds several genomes. Set `modality` to one of {examples(names)}."
            )
        group = file[genome if genome in names else names[0]]
        n_genes, n_cells = group["shape"][:]
        limits.refuse_past(limits.MAX_CELLS, n_cells, "cells", path.name)
        parts = group["data"][:].astype("float32"), group["indices"][:], group["indptr"][:]
        text = {
            key: group[place][:].astype(str)
            for key, place in (
                ("cell", "barcodes"),
                ("gene", "gene_names"),
                ("gene", "features/name"),
                ("kind", "features/feature_type"),
                ("genome", "features/genome"),
            )
            if place in group
        }
    var = pd.DataFrame({"kind": text.get("kind", "")}, index=text["gene"])
    adata = AnnData(
        sparse.csr_matrix(parts, (n_cells, n_genes)), pd.DataFrame(index=text["cell"]), var
    )
    if genome and "genome" in text:
        if genome not in text["genome"]:
            raise InputError(
                f"{path.name}: set `modality` to one of {examples(set(text['genome']))}."
            )
        adata = adata[:, text["genome"] == genome]
    return _genes_only(adata)


def _genes_only(adata: AnnData) -> AnnData:
    is_gene = adata.var.kind == "Gene Expression"
    adata = adata[:, is_gene].copy() if is_gene.any() else adata.copy()
    adata.var_names_make_unique()
    return adata
