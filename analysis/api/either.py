"""The calls that take layers and cells alike."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from analysis.api import cells, layers
from analysis.data.prepare.cells import Cells
from analysis.errors import InputError, suggestion
from analysis.methods.audit.findings import Findings
from analysis.methods.audit.levels import Tree
from analysis.methods.clustering.base import Clustering, registered
from analysis.params.settings import METHODS, SEED


def _is_cells(data: Any) -> bool:
    if not (isinstance(data, Cells | Mapping) or hasattr(data, "obsm")):
        raise InputError(
            f"A {type(data).__name__} cannot be clustered. Give an AnnData, or the layers by name, "
            'as in analysis.prepare({"rna": frame}).'
        )
    return not isinstance(data, Mapping)


def cluster(
    data: Any, *, seed: int = SEED, labels: pd.Series | str | None = None, **settings: Any
) -> Clustering:
    """Find the clusters that a report would, in prepared layers or in cells.

    For layers, every method is run, and the one that fits the fused graph best gives the result.
    For cells, Leiden's fine clusters are merged until gaps part them. With `labels`, those are the
    clusters, and the methods give other opinions.

    A keyword is a section of the params file, such as `snf={"mu": 0.3}`, or else a key of
    `integration` (for cells, of `leiden`), such as `method="snf"`. The result has `.clusters`,
    `.method`, `.candidates` and `.opinions`.
    """
    main = "leiden" if _is_cells(data) else "integration"
    sections = {key: dict(value) for key, value in settings.items() if isinstance(value, Mapping)}
    known = [main] if main == "leiden" else [registered(key).section for key in METHODS]
    if unknown := [key for key in sections if key not in known]:
        raise InputError(
            f"There is no section {unknown[0]!r} here. {suggestion(unknown[0], known)}"
        )
    sections[main] = sections.get(main, {}) | {
        k: v for k, v in settings.items() if k not in sections
    }
    if main == "leiden":
        return cells.cluster_cells(cells.as_cells(data), seed, labels, sections[main])
    return layers.cluster_layers(data, seed=seed, labels=labels, **sections)


def audit_clusters(
    data: Any,
    clusters: Clustering | pd.Series | str,
    *,
    batch: pd.Series | str | None = None,
    patient: pd.Series | str | None = None,
    sex: pd.Series | str | None = None,
    seed: int | None = None,
    **settings: Any,
) -> Findings:
    """Judge each cluster and each pair of neighbours, and check what else could have made them.

    `clusters` is a method's result, or labels by sample with NaN where there is none. For cells,
    any Series can be the name of an `obs` column, and `patient` is the donor. `settings` are the
    keys of `audit` in the params file. The result has `.verdict`, `.clusters` and `.pairs`.
    """
    if _is_cells(data):
        prepared = cells.as_cells(data, batch=batch)
        return cells.audit_cells(prepared, clusters, batch, patient, sex, seed, settings)
    return layers.audit_layers(
        data, clusters, batch=batch, patient=patient, sex=sex, seed=seed, **settings
    )


def cluster_tree(data: Any, fit: Clustering, *, patient: pd.Series | None = None) -> Tree:
    """Merge and split the clusters at their gaps, and say at which levels every gap is clear."""
    if _is_cells(data):
        return cells.tree_of_cells(cells.as_cells(data), fit)
    return layers.tree_of_layers(data, fit, patient=patient)
