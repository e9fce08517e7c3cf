"""One study's results, each computed when first asked for. None means that it does not apply."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, wraps
from typing import Any

import numpy as np
import pandas as pd

from analysis import limits
from analysis.compute.tasks import Runner, using
from analysis.data.prepare.cells import Representation, log_normalised
from analysis.data.read import cells as cell_files
from analysis.errors import InputError
from analysis.methods.audit import verdict as audit
from analysis.methods.audit.null import NullTest, null_test
from analysis.methods.clustering import embedding
from analysis.methods.clustering.gaudi import GaudiFit, gaudi
from analysis.methods.clustering.leiden import leiden_sweep
from analysis.methods.clustering.leiden_result import LeidenSweep
from analysis.methods.clustering.snf import FusionFit, snf
from analysis.methods.components import joint_components
from analysis.methods.explain import enrichment
from analysis.methods.explain.annotations import Associations, associate
from analysis.methods.explain.markers import Markers, Measured, find_markers
from analysis.methods.explain.metagenes import Attribution, attribute
from analysis.methods.partitions import NOISE
from analysis.methods.stability import Stability, at_most
from analysis.methods.survival.compare import Survival, compare_survival
from analysis.methods.survival.cox import Cox, cox_model
from analysis.study import alternatives, provenance
from analysis.study.dataset import Dataset, Files, cell_representation, load_dataset
from analysis.study.decisions import decisions
from analysis.study.request import Request
from analysis.versions.changes import Changes, Snapshot, compare, stored_snapshot


def result[T](compute: Callable[["Study"], T]) -> cached_property[T]:
    """Compute once, on the study's runner."""

    @wraps(compute)
    def on_runner(study: "Study") -> T:
        with using(study.runner):
            return compute(study)

    return cached_property(on_runner)


class Study:
    def __init__(self, request: Request) -> None:
        self.request, self.provenance = request, provenance.gather(request)
        self.params = params = request.params
        self.runner = Runner()
        self.files = Files(request)
        self.data: Dataset = load_dataset(params, self.files)
        self.layers, self.outcome = self.data.layers or None, self.data.outcome
        self.unit = "cell" if params.cells else "sample"
        self.uses_snf = bool(params.layers) and params.integration.method == "snf"
        self.n_genes = self.data.cell_file.n_genes if self.data.cell_file else 0

    def __getstate__(self) -> dict[str, Any]:
        """Hand notebooks the results, without the files or their raw contents."""
        return vars(self) | {
            "request": None,
            "files": None,
            "runner": Runner(1),
            "data": replace(self.data, raw={}, cell_file=None),
        }

    # The clusterings.

    @result
    def fit(self) -> GaudiFit | None:
        if not self.params.layers:
            return None
        settings = self.params.integration.model_dump(exclude={"method"})
        return gaudi(self.data.layers, seed=self.params.seed, **settings)

    @result
    def fusion(self) -> FusionFit | None:
        if not self.params.layers:
            return None
        rows = at_most(limits.MAX_SNF_SAMPLES, len(self.data.annotations), self.params.seed)
        layers = {name: frame.iloc[rows] for name, frame in self.data.layers.items()}
        return snf(layers, seed=self.params.seed, **self.params.snf.model_dump())

    @property
    def methods(self) -> tuple[str, str]:
        """The names of the study's method and of the second opinion."""
        return ("SNF", "GAUDI") if self.uses_snf else ("GAUDI", "SNF")

    @property
    def clustering(self) -> GaudiFit | FusionFit | None:
        return self.fusion if self.uses_snf else self.fit

    @result
    def second_opinion(self) -> pd.Series | None:
        other = self.fit if self.uses_snf else self.fusion
        return other.clusters if other else None

    @result
    def cells(self) -> Representation | None:
        if self.params.cells is None:
            return None
        return cell_representation(self.data, self.params.cells, self.files)

    @result
    def points(self) -> pd.DataFrame:
        """What Leiden clusters."""
        if self.cells:
            return pd.DataFrame(self.cells.points, index=self.annotations.index)
        return joint_components(self.data.layers)

    @result
    def leiden(self) -> LeidenSweep:
        points = self.points
        return leiden_sweep(points.to_numpy(), points.index, self.params.leiden, self.params.seed)

    @result
    def clusters(self) -> pd.Series:
        """The study's clusters, which every later chapter describes."""
        found = (
            self.clustering.clusters if self.clustering else self.leiden.labels[self.leiden.shown]
        )
        return found.rename("cluster").rename_axis("sample")

    @result
    def annotations(self) -> pd.DataFrame:
        return self.data.annotations.iloc[self.cells.kept] if self.cells else self.data.annotations

    @result
    def picture(self) -> pd.DataFrame:
        """Two coordinates for each sample, NaN for those that a large study does not draw."""
        if self.fit:
            return self.fit.factors
        assert self.cells is not None
        assert self.data.cell_file is not None
        stored = self.data.cell_file.representations.get("X_umap")
        if stored is not None and stored.shape[1] == 2:
            drawn = pd.DataFrame(stored[self.cells.kept], columns=["UMAP1", "UMAP2"])
        else:
            points = self.cells.points[:, : self.params.leiden.n_components].astype(np.float32)
            drawn = embedding.picture(points, self.params.leiden.n_neighbors, self.params.seed)
        return drawn.reindex(range(len(self.clusters))).set_axis(self.clusters.index).astype(float)

    @result
    def assignments(self) -> pd.DataFrame:
        if self.stability and self.uses_snf:
            confidence = self.stability.per_sample
        else:
            confidence = (
                self.fit.confidence if self.fit else self.leiden.per_cell[self.leiden.shown]
            ).to_numpy()
        table = self.clusters.reset_index().assign(confidence=confidence)
        return table.join(self.picture.reset_index(drop=True))

    # Whether they are real.

    @result
    def null(self) -> NullTest | None:
        if not (self.clustering and self.params.audit.n_null):
            return None
        return null_test(self.data.layers, self.clustering, n_null=self.params.audit.n_null)

    @result
    def stability(self) -> Stability | None:
        settings = self.params.audit.model_dump()
        if self.clustering is None:
            return None
        return audit.cluster_stability(self.data.layers, self.clustering, **settings)

    @result
    def contributions(self) -> pd.DataFrame | None:
        if self.clustering is None or len(self.data.layers) == 1:
            return None
        return audit.layer_contributions(self.data.layers, self.clustering)

    @result
    def verdict(self) -> audit.Verdict:
        if self.stability:
            p_value = self.null.p_value if self.null else None
            return audit.judge(self.stability.clusters, p_value, self.params.audit.n_null)
        sweep, n_null = self.leiden, self.params.leiden.n_null
        clusters = sweep.clusters[sweep.clusters.resolution == sweep.shown].reset_index(drop=True)
        p_value = (
            float(sweep.summary.set_index("resolution").null_p[sweep.shown]) if n_null else None
        )
        return audit.judge(
            clusters.drop(columns="resolution").rename(columns={"n_cells": "n"}), p_value, n_null
        )

    @result
    def sensitivity(self) -> pd.DataFrame | None:
        if not self.params.alternatives:
            return None
        if self.clustering:
            return alternatives.for_layers(self.params, self.data, self.clustering)
        return alternatives.for_cells(self.params, self.data, self.points, self.leiden)

    # What they mean.

    @result
    def metagenes(self) -> Attribution | None:
        if self.fit is None:
            return None
        return attribute(self.data.layers, self.fit, **self.params.metagenes.model_dump())

    @result
    def survival(self) -> Survival | None:
        if self.data.outcome is None or self.params.survival is None or self.fit is None:
            return None
        count = self.params.survival.n_permutations
        return compare_survival(
            self.data.outcome, self.clusters, self.fit.sweep_labels, count, self.params.seed
        )

    @result
    def cox(self) -> Cox | None:
        if self.survival is None:
            return None
        return cox_model(self.survival.patients, self.data.covariates)

    @result
    def associations(self) -> Associations | None:
        if not self.params.annotations:
            return None
        return associate(self.clusters, self.annotations, self.params.seed)

    @result
    def markers(self) -> Markers | None:
        measured = {
            name: Measured(frame.to_numpy(), frame.columns)
            for name, frame in self.data.layers.items()
        }
        if self.cells and self.params.cells and self.n_genes:
            source = self.params.cells
            adata = cell_files.read_counts(self.files[source.path], source.modality, unscaled=True)
            values = log_normalised(adata.X[self.cells.kept])
            expressed = np.flatnonzero(np.asarray((values != 0).sum(0)).ravel() >= 3)
            measured["genes"] = Measured(values[:, expressed], adata.var_names[expressed])
        return find_markers(measured, self.clusters.to_numpy()) if measured else None

    @result
    def enrichment(self) -> enrichment.Enrichment | None:
        if not (self.data.gene_sets and self.markers):
            return None
        queries = enrichment.marker_queries(self.markers.table)
        if self.metagenes:
            queries += enrichment.metagene_queries(self.metagenes.features)
        return enrichment.enrich(queries, self.markers.measured, self.data.gene_sets)

    # The record.

    @result
    def resolved(self) -> dict[str, Any]:
        return self.request.resolved(self.data.chosen)

    @property
    def snapshot(self) -> Snapshot:
        stable = self.metagenes.features.query("stable") if self.metagenes else None
        features = set() if stable is None else set(zip(stable.layer, stable.feature, strict=True))
        origin = self.provenance
        return Snapshot(
            "this version",
            self.resolved,
            origin.inputs,
            origin.software,
            self.results,
            self.clusters,
            features,
        )

    @result
    def changes(self) -> Changes | None:
        """What differs from the latest earlier version that can still be read."""
        for version in reversed(self.provenance.history):
            with suppress(InputError):
                return compare(stored_snapshot(version), self.snapshot)
        return None

    @result
    def decisions(self) -> pd.DataFrame:
        chosen = dict(self.data.chosen)
        if self.fit and self.fusion and self.metagenes:
            chosen |= {
                "integration.min_pts": self.fit.min_pts,
                "integration.min_pts_grid": self.fit.recipe.grid,
                "snf.n_clusters": int(self.fusion.clusters.max()),
                "metagenes.spread": self.metagenes.settings.spread,
                "metagenes.screen": self.metagenes.settings.screen,
            }
        if self.cells and self.cells.preprocessing:
            chosen["cells.min_genes"] = self.cells.preprocessing.min_genes
        return decisions(self.params, chosen, len(self.clusters))

    @result
    def results(self) -> dict[str, Any]:
        """The contents of results.json."""
        fit = None if self.uses_snf else self.fit
        return {
            "verdict": self.verdict.overall,
            "n_samples": len(self.clusters),
            "n_clusters": int(self.clusters.max()),
            "n_noise": int((self.clusters == NOISE).sum()) if self.clustering else None,
            "min_pts": fit.min_pts if fit else None,
            "silhouette": fit.silhouette if fit and np.isfinite(fit.silhouette) else None,
            "null_p": self.verdict.p_value,
            "survival_p": self.survival.p_value if self.survival else None,
            "recommended_resolution": self.leiden.recommended,
        }
