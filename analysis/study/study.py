"""One study: its params, its data, and the results that its chapters have made, by name."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.limits import MIN_SAMPLES
from analysis.methods.partitions import NOISE
from analysis.study.dataset import Dataset, Files, load_dataset
from analysis.study.names import checked_names
from analysis.study.provenance import Provenance
from analysis.study.request import Request

if TYPE_CHECKING:
    from analysis.api.classifier import Classifier
    from analysis.api.validation import Validation
    from analysis.data.prepare.cells import Cells
    from analysis.data.prepare.layers import Layers
    from analysis.methods.audit.findings import Findings
    from analysis.methods.audit.levels import Tree
    from analysis.methods.clustering.base import Clustering
    from analysis.methods.clustering.gaudi import GaudiFit
    from analysis.methods.clustering.leiden_result import LeidenSweep
    from analysis.methods.explain.annotations import Associations
    from analysis.methods.explain.enrichment import Enrichment
    from analysis.methods.explain.markers import Markers
    from analysis.methods.explain.metagenes import Attribution
    from analysis.methods.survival.compare import Survival
    from analysis.methods.survival.cox import Cox


class Study:
    """A chapter keeps a result by setting an attribute, and any other reads it by that name.

    `make` runs the chapter that sets a name, if that has not run yet. The results below are None
    where their chapter does not apply.
    """

    layers: Layers | None
    cells: Cells | None
    clustering: Clustering
    tree: Tree | None
    gaudi: GaudiFit | None
    audit: Findings
    contributions: pd.DataFrame | None
    handful: list[str] | None
    metagenes: Attribution | None
    leiden: LeidenSweep | None
    survival: Survival | None
    cox: Cox | None
    associations: Associations | None
    markers: Markers | None
    enrichment: Enrichment | None
    mutations: pd.DataFrame | None
    classifier: Classifier | None
    validation: dict[str, Validation] | None
    sensitivity: pd.DataFrame | None
    decisions: pd.DataFrame | None

    def __init__(
        self, request: Request, provenance: Provenance, make: Callable[[str], None]
    ) -> None:
        self.request, self.params, self.provenance = request, request.params, provenance
        self.files, self.unit = Files(request), "cell" if request.params.cells else "sample"
        self._make = make

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and not hasattr(Study, name):
            self._make(name)
        if name in vars(self):
            return vars(self)[name]
        if name in ("clustering", "audit"):
            raise InputError(
                f"No chapter sets study.{name}. One that replaces a built-in must do so."
            )
        if name in Study.__annotations__:
            return None
        raise AttributeError(f"No chapter sets study.{name}.")

    def settings(self, section: str, *without: str) -> dict[str, Any]:
        """Return a section of the params, as keywords for the call that takes it."""
        found: dict[str, Any] = getattr(self.params, section).model_dump(exclude=set(without))
        return found

    @cached_property
    def data(self) -> Dataset:
        return load_dataset(self.params, self.files)

    @property
    def prepared(self) -> Any:
        """The layers or the cells, whichever this study has."""
        if (found := self.cells if self.params.cells else self.layers) is None:
            raise InputError("No chapter sets study.layers or study.cells. The Data chapter must.")
        return found

    @property
    def samples(self) -> pd.Index:
        found: pd.Index = (
            self.prepared.points.index
            if self.params.cells
            else next(iter(self.prepared.values())).index
        )
        return found

    @property
    def cell_path(self) -> Path:
        assert self.params.cells is not None
        return self.files[self.params.cells.path]

    @property
    def has_whole_samples(self) -> bool:
        """Whether enough samples have every layer for GAUDI."""
        return bool(self.params.layers) and (self.completeness == 1).sum() >= MIN_SAMPLES

    @property
    def mutation_layers(self) -> dict[str, pd.DataFrame]:
        """The layers of 0/1 calls, whether or not they are clustered on."""
        layers = {**(self.layers or {}), **self.data.shown}
        return {
            name: f
            for name, f in layers.items()
            if np.isin(np.nan_to_num(f.to_numpy()), (0, 1)).all()
        }

    @property
    def annotations(self) -> pd.DataFrame:
        return self.data.annotations.reindex(self.samples)

    @property
    def batch(self) -> pd.Series | None:
        return self.annotations[self.params.batch] if self.params.batch else None

    @property
    def patients(self) -> pd.Series | None:
        """Whose each sample or cell is, where that is declared."""
        donor = self.params.cells and self.params.cells.donor
        return self.annotations[donor] if donor else self.data.patients

    @property
    def clusters(self) -> pd.Series:
        return self.clustering.clusters.rename_axis("sample")

    def with_names(self, clustering: Clustering) -> Clustering:
        """Attach the params' names, unless one would land on other samples than before."""
        return checked_names(clustering, self.params.cluster_names, self.provenance.history)

    @property
    def names(self) -> dict[int, str]:
        """Every cluster's name, which is its number unless it was given another."""
        return {c: self.clustering.names.get(c, str(c)) for c in range(1, self.clusters.max() + 1)}

    def named(self, table: pd.DataFrame) -> pd.DataFrame:
        """Put the clusters' names, if any has one, beside their numbers in a table."""
        table = table.copy()
        for column in ("cluster", "cluster_a", "cluster_b"):
            if (
                self.clustering.names
                and column in table
                and (name := column.replace("cluster", "name")) not in table
            ):
                table.insert(list(table).index(column) + 1, name, table[column].map(self.names))
        return table

    @property
    def assignments(self) -> pd.DataFrame:
        own = self.clustering.confidence
        confidence = self.audit.stability.per_sample if own is None else own.to_numpy()
        if own is None and self.clusters.max() < 2:  # nothing was drawn
            confidence = np.full(len(confidence), np.nan)
        table = self.clusters.reset_index().assign(confidence=confidence * self.completeness)
        return self.named(table.join(self.clustering.picture.reset_index(drop=True)))

    @property
    def completeness(self) -> np.ndarray:
        """A sample's confidence is scaled by the root of the share of the layers that it has."""
        has = [frame.iloc[:, 0].notna() for frame in (self.layers or {}).values()]
        return np.sqrt(np.mean(has, axis=0)) if has else np.ones(len(self.samples))

    @property
    def results(self) -> dict[str, Any]:
        """The contents of results.json."""
        audit, own = self.audit, self.clustering.results
        validation = {name: found.verdict for name, found in (self.validation or {}).items()}
        return {
            "verdict": audit.verdict,
            "method": self.clustering.method,
            "n_samples": len(self.clusters),
            "n_clusters": int(self.clusters.max()),
            "n_noise": None if self.params.cells else int((self.clusters == NOISE).sum()),
            "min_pts": own.get("min_pts"),
            "silhouette": own.get("silhouette"),
            "null_p": audit.null.p_value if audit.null else None,
            "survival_p": self.survival.p_value if self.survival else None,
            "recommended_resolution": self.leiden.recommended if self.leiden else None,
            "borderline": audit.borderline,
            "confounded_by": ", ".join(audit.causes.cause[audit.causes.explains != ""]) or None,
            "validation": validation or None,
        }
