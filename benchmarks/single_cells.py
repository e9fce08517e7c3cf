"""How often cells' clusters and their verdict are right."""

from typing import Any

import numpy as np
import pandas as pd

import analysis
from analysis.compute.tasks import run_tasks
from analysis.params.settings import SEED
from benchmarks import simulate
from benchmarks.common import ari_with, cells

LABELLED = ("zheng_sorted_pbmc", "mixology_5cl", "cellbench_protocols", "kang_ifnb", "kang_donors")


def _judged(adata: Any, seed: int = SEED) -> tuple[pd.Series, Any, Any]:
    prepared = analysis.prepare_cells(adata, batch="batch" if "batch" in adata.obs else None)
    fit = analysis.cluster(prepared, seed=seed, n_null=0)
    donor = "donor" if "donor" in adata.obs else None
    return prepared.obs.truth, fit, analysis.audit_clusters(prepared, fit, patient=donor)


def _against_truth(name: str) -> tuple[str, int, int, float, str]:
    adata = cells(name)
    if "demuxlet_cls" in adata.obs:
        adata = adata[adata.obs.demuxlet_cls == "SNG"].copy()
    truth, fit, audit = _judged(adata)
    return name, truth.nunique(), fit.clusters.max(), ari_with(truth, fit.clusters), audit.verdict


def cell_types() -> pd.DataFrame:
    columns = ["Data", "Types", "Clusters", "ARI", "Verdict"]
    table = pd.DataFrame(run_tasks("", _against_truth, LABELLED), columns=columns)
    mean = ["**Mean**", "", "", f"{table.ARI.mean():.3f}", ""]
    return pd.DataFrame([*table.to_numpy(), mean], None, columns)


def _is_right(case: tuple[str, int]) -> bool:
    kind, seed = case
    if kind == "pbmc3k":
        prepared = analysis.prepare_cells(cells(kind), use_rep="counts")
        clusters = analysis.cluster(prepared, seed=seed, n_null=0).clusters
        genes = prepared.expression
        assert genes is not None and genes.counts is not None
        # NK cells, cytotoxic T cells and two kinds of monocyte, by a marker's richest cells.
        marked = genes.counts[
            :, pd.Index(genes.genes).get_indexer(["GNLY", "GZMK", "S100A8", "MS4A7"])
        ]
        homes = {clusters.iloc[np.argsort(-own)[:60]].mode()[0] for own in marked.toarray().T}
        return len(homes) == 4 and 7 <= clusters.max() <= 10
    truth, fit, audit = _judged(simulate.cell_counts(kind, seed))
    if kind != "rare":
        return bool(audit.verdict != "supported")
    own = fit.clusters[(truth == "3").to_numpy()].mode()[0]
    is_kept = (truth[(fit.clusters == own).to_numpy()] == "3").mean() > 0.8
    return bool(is_kept and audit.clusters.set_index("cluster").verdict[own] == "supported")


def cell_cases() -> pd.DataFrame:
    cases = {
        "pbmc3k": ("`pbmc3k` from counts", "7 to 10 clusters, NK cells and both monocytes apart"),
        "donors": ("One type from four donors", "anything but supported"),
        "trajectory": ("One trajectory", "anything but supported"),
        "rare": ("A type of 1% of the cells", "kept and supported"),
    }
    rows = [
        (*text, sum(run_tasks("", _is_right, [(kind, seed) for seed in range(10)])))
        for kind, text in cases.items()
    ]
    return pd.DataFrame(rows, columns=["Data", "Right answer", "Right, of 10"])
