"""The coordinates that cells are clustered on: stored ones, or Scanpy's standard components."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from analysis import limits
from analysis.data.prepare.kinds import Choice, log_base
from analysis.data.read.cells import Outline, dense
from analysis.errors import InputError, suggestion
from analysis.params.settings import CellPreprocessing

if TYPE_CHECKING:
    from anndata import AnnData

_CLIP = 10
_BLOCK_VALUES = 20_000_000


@dataclass(frozen=True)
class Representation:
    """`kept` gives the cells' positions in the file; `preprocessing` is None if none was needed."""

    points: np.ndarray
    kept: np.ndarray
    use_rep: str
    preprocessing: CellPreprocessing | None = None
    steps: list[str] = field(default_factory=list)
    choices: dict[str, Choice] = field(default_factory=dict)


def check_representation(file: Outline, use_rep: str, name: str) -> str:
    """Return what `use_rep` stands for: an `obsm` key, `X` for the matrix as it is, or `counts`."""
    key = file.stored if use_rep == "auto" else use_rep
    if key in file.representations:
        return key
    if use_rep not in ("auto", "counts", "X") or not file.n_genes:
        lacks = "" if file.n_genes else ", and no expression matrix to compute one from"
        raise InputError(
            f"{name}: has no representation {key!r}{lacks}. "
            f"Name one in obsm with `use_rep`. {suggestion(key, file.available)}"
        )
    return "X" if use_rep == "X" else "counts"


def representation(
    file: Outline,
    load: Callable[[bool], AnnData],
    use_rep: str,
    settings: CellPreprocessing,
    name: str,
    selected: np.ndarray | None = None,
) -> Representation:
    """`load` gives the expression matrix: the counts if passed True, and otherwise `X`."""
    rows = np.arange(len(file.obs)) if selected is None else selected
    use_rep = check_representation(file, use_rep, name)
    if use_rep in file.representations:
        return Representation(file.representations[use_rep][rows], rows, use_rep)
    adata = load(use_rep == "counts")
    if use_rep == "X":
        limits.refuse_past(limits.MAX_VALUES, len(rows) * adata.n_vars, "values", name)
        return Representation(dense(adata.X[rows]), rows, "X")
    computed = _from_expression(sparse.csr_matrix(adata.X[rows]), settings, name)
    source = f"the expression values were taken from {adata.uns['source']}"
    return replace(computed, kept=rows[computed.kept], steps=[source, *computed.steps])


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
    values: sparse.csr_matrix, settings: CellPreprocessing, name: str
) -> Representation:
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
    steps = [
        f"the {len(kept):,} of {n_cells:,} cells with at least {used.min_genes} genes were kept, "
        f"and the {len(genes):,} of {n_genes:,} genes found in at least 3 of them"
    ]
    if used.kind != "normalised":
        undone = "the file's logarithm was undone, " * (used.kind == "log_counts")
        steps.append(f"{undone}each cell was scaled to a total of 10,000, and log(1 + x) was taken")
    values = log_normalised(values[:, genes], used.kind)
    variable = variable_genes(values, used.top_genes)
    if len(variable) < len(genes):
        steps.append(f"the {len(variable):,} most variable genes were kept, by Seurat's dispersion")
    points = principal_components(values[:, variable], used.n_pcs)
    steps.append(
        f"genes were scaled to unit variance and clipped at {_CLIP}, and {points.shape[1]} "
        "principal components were taken"
    )
    return Representation(points, kept, "counts", used, steps, choices)


def variable_genes(values: sparse.csr_matrix, most: int) -> np.ndarray:
    if values.shape[1] <= most or values.min() < 0:
        return np.arange(values.shape[1])
    import scanpy
    from anndata import AnnData

    found = scanpy.pp.highly_variable_genes(AnnData(values), n_top_genes=most, inplace=False)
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
