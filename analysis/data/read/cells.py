"""Single-cell files, read no further than the job needs."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from analysis import limits
from analysis.data.read import tenx, vocabulary
from analysis.data.read.ids import feature_names
from analysis.data.read.text import reading, refuse_foreign
from analysis.data.samples.variables import as_labels
from analysis.errors import InputError, examples, suggestion

if TYPE_CHECKING:
    from anndata import AnnData


_COUNT_LAYER = re.compile(r"(?i)(raw.?|umi.?)?counts?(.?(raw|rna))?|raw|umis?")
_NOTES = "cluster_audit_notes"
_ABOUT_GENES = {"highly_variable", "gene_ids", "n_cells", "dispersions", "feature_types"}
_ABOUT_CELLS = {"nCount_RNA", "orig.ident", "n_genes", "n_genes_by_counts", "seurat_clusters"}


@dataclass(frozen=True)
class Outline:
    """All that a file holds but its expression matrix.

    `stored` is the `obsm` key that its neighbours were found in, or else `X_pca`.
    """

    obs: pd.DataFrame
    representations: dict[str, np.ndarray]
    available: list[str]
    n_genes: int
    stored: str = "X_pca"
    notes: list[str] = field(default_factory=list)


def is_cell_file(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".h5ad", ".h5mu", ".h5")


@contextmanager
def _opened(path: Path, modality: str | None = None) -> Iterator[tuple[Any, Any]]:
    """Yield the group that holds one AnnData and the file's root, or None if it is read whole."""
    import h5py

    refuse_foreign(path)
    with reading(path, "single-cell data", TypeError, AttributeError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # old formats and repeated names are expected here
        if _is_zarr(path):
            import zarr

            store: Any = nullcontext(zarr.open_group(path, mode="r"))
        elif path.suffix.lower() in (".h5ad", ".h5mu"):
            store = h5py.File(path)
        elif path.is_dir() or path.suffix.lower() == ".h5":
            yield None, None
            return
        else:
            raise InputError(
                f"{path.name}: cells come as .h5ad, .h5mu, zarr or 10x files. Write a Seurat or "
                "SingleCellExperiment object to .h5ad with anndataR; give a table under `layers`."
            )
        with store as root:
            group = root
            if "mod" in root:
                names = list(root["mod"])
                if modality not in names and (modality or len(names) > 1):
                    raise InputError(f"{path.name}: set `modality` to one of {examples(names, 9)}.")
                group = root["mod"][modality or names[0]]
            frames = [group[name] for name in ("obs", "var", "raw/var") if name in group]
            if any(frame.attrs.get("encoding-type") != "dataframe" for frame in frames):
                yield None, None  # as anndata before 0.7, and SeuratDisk, write them
                return
            limits.refuse_past(limits.MAX_CELLS, _length(group["obs"]), "cells", path.name)
            limits.refuse_past(limits.MAX_FEATURES, _length(group["var"]), "features", path.name)
            turned = group is root and _is_turned(*(_head(frame) for frame in frames[:2]))
            yield (None, None) if turned else (group, root)


def is_current(path: Path, modality: str | None = None) -> bool:
    """Say whether a file is laid out as anndata writes one today."""
    with _opened(path, modality) as (group, _):
        return group is not None and "encoding-type" in group.attrs


def _is_zarr(path: Path) -> bool:
    return (path / "zarr.json").exists() or (path / ".zgroup").exists()


def _index(frame: Any) -> Any:
    index = frame[frame.attrs["_index"]]
    return index if hasattr(index, "shape") else index["codes" if "codes" in index else "values"]


def _length(frame: Any) -> int:
    return int(_index(frame).shape[0])


def _head(frame: Any) -> tuple[list[str], list[str]]:
    names = [
        n.decode(errors="replace") if isinstance(n, bytes) else str(n) for n in _index(frame)[:20]
    ]
    return names, list(frame)


def _is_turned(obs: tuple[list[str], list[str]], var: tuple[list[str], list[str]]) -> bool:
    """Say whether `obs` holds genes and `var` cells, given the first names and columns of each."""

    def cell_signs(names: list[str], columns: list[str]) -> int:
        barcodes, genes = (
            bool(names) and all(map(pattern.fullmatch, names))
            for pattern in (vocabulary.SAMPLE_NAME, vocabulary.FEATURE_NAME)
        )
        return barcodes - genes + bool(_ABOUT_CELLS & {*columns}) - bool(_ABOUT_GENES & {*columns})

    return cell_signs(*var) - cell_signs(*obs) >= 2


def modalities(path: Path) -> list[str]:
    import h5py

    with reading(path, "MuData"), h5py.File(path) as file:
        return list(file["mod"])


def read_obs(path: Path) -> pd.DataFrame:
    """Read the table of cells; of an .h5mu, the one that its modalities share."""
    import h5py
    from anndata.io import read_elem

    if path.suffix.lower() != ".h5mu":
        return read_outline(path, "auto").obs
    with reading(path, "MuData"), h5py.File(path) as file:
        return read_elem(file["obs"])


def read_outline(path: Path, use_rep: str, modality: str | None = None) -> Outline:
    """Read `obs` and, where they exist, the representation and a UMAP."""
    from anndata.io import read_elem

    with _opened(path, modality) as (group, root):
        if group is None:
            return outline(read_whole(path, modality), use_rep)
        obs, obsm = _text_index(read_elem(group["obs"])), dict(_members(group, "obsm"))
        rows: dict[str, np.ndarray] = {}
        if root is not group:  # what the modalities of an .h5mu share
            shared = _text_index(read_elem(root["obs"]))
            if shared.index.is_unique and obs.index.isin(shared.index).all():
                at = shared.index.get_indexer(obs.index)
                obs = obs.assign(**{c: shared[c].array[at] for c in shared if c not in obs})
                common = {k: v for k, v in _members(root, "obsm") if k not in root["mod"]}
                rows = dict.fromkeys(set(common) - set(obsm), at)
                obsm = common | obsm
        named = "uns/neighbors/params/use_rep"
        stored = _stored(read_elem(group[named]) if named in group else None, obsm)
        keys = stored if use_rep == "auto" else use_rep, "X_pca", "X_umap"
        found = {k: dense(read_elem(obsm[k]))[rows.get(k, slice(None))] for k in keys if k in obsm}
        return Outline(
            obs, found, list(obsm), _length(group["var"]) if _matrices(group) else 0, stored
        )


def outline(adata: AnnData, use_rep: str) -> Outline:
    stored = _stored(adata.uns.get("neighbors", {}).get("params", {}).get("use_rep"), adata.obsm)
    keys = stored if use_rep == "auto" else use_rep, "X_pca", "X_umap"
    found = {key: dense(adata.obsm[key]) for key in keys if key in adata.obsm}
    n_genes = adata.n_vars if adata.X is not None or _count_layer(adata.layers) else 0
    notes = list(adata.uns.get(_NOTES, []))
    return Outline(_text_index(adata.obs), found, list(adata.obsm), n_genes, stored, notes)


def _stored(named: object, obsm: Any) -> str:
    return named if isinstance(named, str) and named in obsm else "X_pca"


def _members(group: Any, name: str) -> list[tuple[str, Any]]:
    return [(key, group[name][key]) for key in group[name]] if name in group else []


def _text_index(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.Index(frame.index.astype(str), dtype=object))


def _count_layer(names: Iterable[str | None]) -> str | None:
    return next((name for name in names if name and _COUNT_LAYER.fullmatch(name)), None)


def _matrices(group: Any) -> list[str]:
    """List where a file has expression values, the counts first."""
    counts = _count_layer(name for name, _ in _members(group, "layers"))
    has_x = "X" in group and group["X"].attrs.get("encoding-type") != "null"
    return [f"layers/{counts}"] * bool(counts) + ["X"] * has_x


def read_counts(path: Path, modality: str | None = None, *, unscaled: bool = False) -> AnnData:
    """Read `X`, with symbols as names. `unscaled` prefers counts, and `raw` to scaled values."""
    from anndata.io import read_elem

    with _opened(path, modality) as (group, _):
        if group is None:
            return expression(read_whole(path, modality), unscaled=unscaled)
        if not (places := _matrices(group)):
            raise InputError(f"{path.name}: has no expression matrix (X). Save it with one.")
        source = places[0 if unscaled else -1]
        values, var = read_elem(group[source]), read_elem(group["var"])
        if unscaled and "raw/X" in group and values.min() < 0:
            source, values, var = "raw", read_elem(group["raw/X"]), read_elem(group["raw/var"])
        return _named(values, read_elem(group["obs"]), var, source, [])


def expression(adata: AnnData, *, unscaled: bool = True) -> AnnData:
    """Choose among an AnnData's matrices as `read_counts` does among a file's."""
    source, values, var = "X", adata.X, adata.var
    if (layer := _count_layer(adata.layers)) and (unscaled or values is None):
        source, values = f"layers/{layer}", adata.layers[layer]
    elif unscaled and adata.raw is not None and values.min() < 0:
        source, values, var = "raw", adata.raw.X, adata.raw.var
    return _named(values, adata.obs, var, source, list(adata.uns.get(_NOTES, [])))


def _named(
    values: Any, obs: pd.DataFrame, var: pd.DataFrame, source: str, notes: list[str]
) -> AnnData:
    from anndata import AnnData

    ids = pd.Index(var.get("_index", var.index))  # as SeuratDisk leaves `raw`
    ids, symbols = ids.astype(str), None
    if ids.str.match("ENS").mean() > 0.5 if len(ids) else False:
        column = next(filter(vocabulary.SYMBOL.fullmatch, map(str, var)), None)
        symbols = var[column].astype(object).fillna("").astype(str).tolist() if column else None
    genes = pd.DataFrame(index=pd.Index(feature_names(ids, symbols), dtype=object))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # repeated names are dealt with later
        return AnnData(values, _text_index(obs[[]]), genes, uns={"source": source, "notes": notes})


def read_whole(path: Path, genome: str | None) -> AnnData:
    import anndata

    if _is_zarr(path):
        adata = anndata.read_zarr(path)
    elif path.suffix.lower() == ".h5ad":
        adata = anndata.read_h5ad(path)
    else:
        return tenx.read_folder(path) if path.is_dir() else tenx.read_h5(path, genome)
    if _is_turned(*((list(f.index[:20].astype(str)), list(f)) for f in (adata.obs, adata.var))):
        adata = adata.T
        adata.uns[_NOTES] = [
            "The file has genes in `obs` and cells in `var`, so it was transposed."
        ]
    return adata


def unique_names(obs: pd.DataFrame) -> pd.Index:
    from anndata.utils import make_index_unique

    return make_index_unique(obs.index.astype(str))


def dense(values: Any) -> np.ndarray:
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values)


def select_cells(obs: pd.DataFrame, select: Mapping[str, Sequence[str]], name: str) -> np.ndarray:
    """Return the positions of the cells that have one of the given values in every column."""
    keep = np.ones(len(obs), dtype=bool)
    for column, wanted in select.items():
        if column not in obs:
            raise InputError(f"{name}: obs has no {column!r}. {suggestion(column, obs.columns)}")
        labels = as_labels(obs[column])
        present = labels.dropna().unique()
        for value in wanted:
            if value not in present:
                raise InputError(
                    f"{name}: no cell has {column} {value!r}. {suggestion(value, present)}"
                )
        keep &= labels.isin(wanted).to_numpy()
    return np.flatnonzero(keep)
