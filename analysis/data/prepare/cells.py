"""The coordinates that cells are clustered on: stored ones, or Scanpy's standard components."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from analysis import limits
from analysis.compute.tasks import run_tasks
from analysis.data.prepare.batch import harmonised
from analysis.data.prepare.kinds import Choice, log_base
from analysis.data.read.cells import Outline, dense
from analysis.errors import InputError, suggestion
from analysis.params.settings import CellPreprocessing

if TYPE_CHECKING:
    from anndata import AnnData

_CLIP = 10
_BLOCK_VALUES = 20_000_000


class Expression(NamedTuple):
    """Log-normalised values, and the counts behind them if the file has any."""

    values: sparse.csr_matrix
    genes: pd.Index
    counts: sparse.csr_matrix | None


@dataclass(frozen=True, repr=False)
class Cells:
    """The cells in the order of their names. `kept` gives their positions in the file.

    `points` is what is clustered, and `uncorrected` what it was before Harmony. `settings` has no
    `auto` left; `choices` says why, and `steps` what was done.
    """

    points: pd.DataFrame
    obs: pd.DataFrame
    kept: np.ndarray
    use_rep: str
    settings: CellPreprocessing
    steps: list[str]
    choices: dict[str, Choice]
    umap: np.ndarray | None
    load: Callable[[bool], AnnData] | None
    batch: pd.Series | None = None
    uncorrected: pd.DataFrame | None = None

    def __repr__(self) -> str:
        return f"{len(self.points):,} cells in {self.points.shape[1]} dimensions of {self.use_rep}"

    @cached_property
    def expression(self) -> Expression | None:
        """Read the genes only when they are first needed."""
        if self.load is None:
            return None
        adata = self.load(True)
        stored = sparse.csr_matrix(adata.X)[self.kept]
        found = np.flatnonzero(
            np.bincount(stored.indices[stored.data != 0], minlength=adata.n_vars) >= 3
        )
        stored = stored[:, found]
        kind = expression_kind(stored).value if self.settings.kind == "auto" else self.settings.kind
        return Expression(
            log_normalised(stored, kind),
            adata.var_names[found],
            stored if kind == "counts" else None,
        )


def check_representation(file: Outline, use_rep: str, name: str) -> str:
    """Return what `use_rep` stands for: an `obsm` key, `X` for the matrix as it is, or `counts`."""
    key = file.stored if use_rep == "auto" else use_rep
    if key in file.representations:
        return key
    if use_rep not in ("auto", "counts", "X") or not file.n_genes:
        lacks = "" if file.n_genes else ", and no expression matrix to compute one from"
        raise InputError(
            f"{name}: has no representation {key!r}{lacks}. Name one in obsm with `use_rep`. "
            f"{suggestion(key, file.available)}"
        )
    return "X" if use_rep == "X" else "counts"


def prepared(
    file: Outline,
    load: Callable[[bool], AnnData],
    use_rep: str,
    settings: CellPreprocessing,
    name: str,
    selected: np.ndarray,
    batch: pd.Series | None,
) -> Cells:
    """`load` gives the expression matrix: the counts if passed True, and otherwise `X`."""
    rows = selected[np.argsort(file.obs.index[selected].to_numpy(), kind="stable")]
    choices, asked, use_rep = {}, use_rep, check_representation(file, use_rep, name)
    if asked == "auto":
        why = {
            "counts": "the file stores no components",
            "X_pca": "the file stores these components",
        }
        choices["use_rep"] = Choice(
            use_rep, why.get(use_rep, "the file's neighbours were found in it")
        )
    if use_rep in file.representations:
        points, steps = file.representations[use_rep][rows], [f"the stored {use_rep} was used"]
    elif use_rep == "X":
        limits.refuse_past(limits.MAX_VALUES, len(rows) * file.n_genes, "values", name)
        points, steps = dense(load(False).X[rows]), ["the matrix X was used as it is"]
    else:
        adata = load(True)
        batches = None if batch is None else batch.to_numpy()[rows]
        points, kept, steps, made = _from_expression(
            sparse.csr_matrix(adata.X)[rows], settings, name, batches
        )
        rows, choices = rows[kept], choices | made
        steps.insert(0, f"the expression values were taken from {adata.uns['source']}")
    frame = pd.DataFrame(checked_points(points), file.obs.index[rows].rename("sample"))
    batch = None if batch is None else batch.iloc[rows].set_axis(frame.index)
    if settings.correct_batch == "auto":
        choices["correct_batch"] = needs_correction(use_rep, batch)
    used = settings.model_copy(update={k: c.value for k, c in choices.items() if k != "use_rep"})
    umap = file.representations.get("X_umap")
    umap = umap[rows] if umap is not None and umap.shape[1] == 2 else None
    cells = Cells(
        frame,
        file.obs.iloc[rows],
        rows,
        use_rep,
        used,
        steps,
        choices,
        umap,
        load if file.n_genes else None,
        batch,
    )
    if not used.correct_batch:
        return cells
    if batch is None:
        raise InputError(
            f"{name}: `correct_batch` needs a batch. Name its column in `cells.batch`."
        )
    steps.append(f"the components were corrected for {batch.name} with Harmony")
    # A stored UMAP shows the cells before that.
    return replace(cells, points=harmonised(frame, batch), uncorrected=frame, umap=None)


def needs_correction(use_rep: str, batch: pd.Series | None) -> Choice:
    if batch is None or batch.nunique() < 2:
        return Choice(False, "no batches were declared")
    if use_rep in ("counts", "X_pca"):
        return Choice(True, "a batch was declared, and the file names no integration of its own")
    return Choice(False, f"{use_rep} is taken to be integrated already")


def checked_points(points: np.ndarray) -> np.ndarray:
    if points.ndim != 2 or len(points) < limits.MIN_SAMPLES or not points.shape[1]:
        raise InputError(
            f"The representation has shape {points.shape}. It needs a row for each of at least "
            f"{limits.MIN_SAMPLES} cells, and a column for each component."
        )
    limits.refuse_past(limits.MAX_CELLS, len(points), "cells", "The representation")
    points = np.ascontiguousarray(points, dtype=np.float32)
    if not (finite := np.isfinite(points).all(1)).all():
        raise InputError(
            f"The representation has missing or infinite values, first in cell number "
            f"{finite.argmin() + 1}. Remove those cells, or choose another with `use_rep`."
        )
    if not np.ptp(points, axis=0).any():
        raise InputError("The representation is the same for every cell. Choose another `use_rep`.")
    return points


def expression_kind(values: Any) -> Choice:
    """Tell amounts, which need normalising, from values that have had it."""
    from scipy.special import logsumexp

    sample = dense(values[:: max(values.shape[0] // 300, 1)]).astype(float)
    sample = sample[sample.any(1)]
    stored = sample[sample != 0]
    if not stored.size or np.mean(stored < 0) > 0.01:
        return Choice("normalised", "the values have been centred or scaled")
    if np.mean(stored % 1 == 0) > 0.5:
        return Choice("counts", "most values are whole numbers")
    if log_base(stored):
        return Choice("log_counts", "undoing a logarithm gives whole numbers")
    totals = sample.sum(1)
    # Undoing a logarithm that was never taken gives the cells absurdly different totals.
    if (
        np.quantile(stored, 0.999) > 20
        or logsumexp(sample, 1).std() > 1.2
        or totals.std() < 1e-3 * totals.mean()
    ):
        return Choice("counts", "the values are unlogged, as estimated counts and CPM are")
    return Choice("normalised", "the values look log-normalised")


def log_normalised(values: Any, kind: str = "auto") -> Any:
    """Scale amounts to 10,000 a cell and take log(1 + x); leave other values as they are."""
    kind = expression_kind(values).value if kind == "auto" else kind
    if kind == "normalised":
        return values
    values = sparse.csr_matrix(values, dtype=np.float32, copy=True)
    if kind == "log_counts":
        values.data = np.float32(log_base(values.data[:1_000_000]) or np.e) ** values.data - 1
    np.maximum(values.data, 0, out=values.data)
    totals = np.asarray(values.sum(1)).ravel()
    values.data *= np.repeat(1e4 / np.where(totals > 0, totals, 1), np.diff(values.indptr))
    np.log1p(values.data, out=values.data)
    return values


def _from_expression(
    values: sparse.csr_matrix, settings: CellPreprocessing, name: str, batches: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, list[str], dict[str, Choice]]:
    """Return the kept cells' components, their positions, the steps and the choices."""
    n_cells, n_genes = values.shape
    if not np.isfinite(values.data).all():
        raise InputError(
            f"{name}: the expression matrix has missing or infinite values. Fill them."
        )
    choices = {
        "kind": expression_kind(values),
        "min_genes": Choice(200, "Scanpy's usual minimum")
        if n_genes >= 5000
        else Choice(1, "this is a panel of under 5,000 genes"),
    }
    choices = {key: choice for key, choice in choices.items() if getattr(settings, key) == "auto"}
    used = settings.model_copy(update={key: choice.value for key, choice in choices.items()})
    kept = np.flatnonzero(np.asarray((values != 0).sum(1)).ravel() >= used.min_genes)
    values = values[kept]
    genes = np.flatnonzero(np.asarray((values != 0).sum(0)).ravel() >= 3)
    if len(kept) < limits.MIN_SAMPLES or len(genes) < 3:
        raise InputError(
            f"{name}: only {len(kept)} cells have {used.min_genes} genes or more, and only "
            f"{len(genes)} genes occur in 3 of them. It takes {limits.MIN_SAMPLES} cells and 3 "
            "genes. Lower `cells.min_genes`, or use a file with more cells."
        )
    steps = []
    if len(kept) < n_cells:
        steps.append(
            f"of {n_cells:,} cells, the {len(kept):,} with {used.min_genes} or more genes were kept"
        )
    if len(genes) < n_genes:
        steps.append(f"of {n_genes:,} genes, the {len(genes):,} found in 3 cells or more were kept")
    if used.kind != "normalised":
        undone = "the file's logarithm was undone, " * (used.kind == "log_counts")
        steps.append(f"{undone}each cell was scaled to a total of 10,000, and log(1 + x) was taken")
    values = log_normalised(values[:, genes], used.kind)
    batches = None if batches is None else pd.factorize(batches[kept])[0]
    [(points, n_variable)] = run_tasks(
        "Principal components", components, [(values, batches)], used
    )
    if n_variable < len(genes):
        within = "" if batches is None else " within each batch"
        steps.append(
            f"the {n_variable:,} most variable genes were kept, by Seurat's dispersion{within}"
        )
    steps.append(
        f"genes were scaled to unit variance and clipped at {_CLIP}, and {points.shape[1]} "
        "principal components were taken"
    )
    return points, kept, steps, choices


def components(
    settings: CellPreprocessing, item: tuple[sparse.csr_matrix, np.ndarray | None]
) -> tuple[np.ndarray, int]:
    """From log-normalised values and any batches, to the components and their number of genes."""
    values, batches = item
    variable = _variable_genes(values, settings.top_genes, batches)
    return principal_components(values[:, variable], settings.n_pcs), len(variable)


def _variable_genes(values: sparse.csr_matrix, most: int, batches: np.ndarray | None) -> np.ndarray:
    if values.shape[1] <= most or values.min() < 0:
        return np.arange(values.shape[1])
    import scanpy
    from anndata import AnnData

    adata, key = AnnData(values), None
    if batches is not None and np.unique(batches, return_counts=True)[1].min() >= 30:
        adata.obs[key := "batch"] = pd.Categorical(batches)
    found = scanpy.pp.highly_variable_genes(adata, n_top_genes=most, batch_key=key, inplace=False)
    return np.flatnonzero(found.highly_variable)


def principal_components(values: sparse.csr_matrix, n_pcs: int) -> np.ndarray:
    """Equal Scanpy's `scale(max_value=10)` and `pca`, with only some cells dense at a time."""
    from scipy.linalg import eigh
    from sklearn.utils.sparsefuncs import mean_variance_axis

    (n, width), n_pcs = values.shape, min(n_pcs, min(values.shape) - 1)
    mean, variance = mean_variance_axis(values.astype(float), 0)
    deviation = np.sqrt(np.where(variance > 0, variance * n / (n - 1), 1))

    def blocks() -> Iterator[np.ndarray]:
        for start in range(0, n, step := max(_BLOCK_VALUES // width, 1)):
            block = values[start : start + step].toarray().astype(np.float32, copy=False)
            block -= mean
            block /= deviation
            yield block.clip(-_CLIP, _CLIP, out=block)

    if width > n:
        scaled = np.vstack(list(blocks()))
        scaled -= scaled.mean(0)
        sizes, vectors = eigh((scaled @ scaled.T).astype(float), subset_by_index=(n - n_pcs, n - 1))
        return np.asarray((vectors * np.sqrt(sizes.clip(0)))[:, ::-1], dtype=np.float32)
    products, centre = np.zeros((width, width)), np.zeros(width)
    for block in blocks():
        products += block.T @ block
        centre += block.sum(0, dtype=float) / n
    covariance = products - n * np.outer(centre, centre)
    axes = eigh(covariance, subset_by_index=(width - n_pcs, width - 1))[1][:, ::-1].astype(
        np.float32
    )
    return np.vstack([block @ axes for block in blocks()]) - (centre @ axes).astype(np.float32)
