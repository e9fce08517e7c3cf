"""The public data sets, and writing a measured table into a page of the docs."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import analysis
from analysis.methods.partitions import adjusted_rand

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("CLUSTER_AUDIT_DATA") or ROOT.parent / "shared" / "data")
PANEL = ("tcga_acc", "tcga_gbm", "tcga_brca_mixomics", "tcga_brca_jive", "cptac_brca", "nutrimouse")
MASTER_SEEDS = (101, 102, 103)
_OTHERS = {
    "gaudi_sim": "omics1 omics2 omics3",
    "snare_cellmix": "rna atac",
    **dict.fromkeys(["golub", "golub_validation", "breast_er", "breast_er_validation"], "mrna"),
}


def benchmark() -> pd.Series:
    """Return the layers of each cohort of the benchmark. Every second one was kept from tuning."""
    return pd.read_csv(DATA / "benchmark.csv", index_col="folder").layers


def layer_files(name: str) -> dict[str, Path]:
    layers = _OTHERS.get(name) or benchmark()[name]
    return {layer: DATA / name / f"{layer}.csv.gz" for layer in layers.split()}


@cache
def raw_layers(name: str) -> dict[str, pd.DataFrame]:
    return {layer: analysis.read_layer(path) for layer, path in layer_files(name).items()}


def subtypes(name: str) -> pd.Series:
    return pd.read_csv(DATA / name / "clinical.csv.gz", dtype=str).set_index("id").subtype


def cohort(name: str, **preprocessing: Any) -> tuple[dict[str, pd.DataFrame], pd.Series]:
    """Return a data set's prepared layers and its `subtype`."""
    layers = analysis.prepare(raw_layers(name), **preprocessing)
    return layers, subtypes(name).reindex(next(iter(layers.values())).index)


@cache
def master_fits(name: str) -> list[Any]:
    layers, _ = cohort(name)
    return [analysis.gaudi(layers, seed=seed) for seed in MASTER_SEEDS[: 3 if name in PANEL else 2]]


def cells(name: str) -> Any:
    import anndata

    return anndata.read_h5ad(DATA / name / f"{name}.h5ad")


def ari_with(truth: pd.Series, labels: Any) -> float:
    """Return the ARI over the samples that have a label. Noise counts as one group."""
    codes = pd.factorize(truth)[0]
    return adjusted_rand(codes[codes >= 0], np.asarray(labels)[codes >= 0])


def markdown(table: pd.DataFrame) -> str:
    def cell(value: object) -> str:
        return (
            ("" if np.isnan(value) else f"{value:.2f}") if isinstance(value, float) else str(value)
        )

    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join("| " + " | ".join(map(cell, row)) + " |" for row in rows)


def run_sections(
    page: str, sections: Sequence[Callable[[], pd.DataFrame]], wanted: Sequence[str]
) -> None:
    """Measure the wanted sections (or all), and put each between its markers in the page."""
    known = {section.__name__: section for section in sections}
    if unknown := set(wanted) - set(known):
        raise SystemExit(f"No section {sorted(unknown)}. Choose from {list(known)}.")
    path = ROOT / "docs" / page
    for name in wanted or known:
        table = markdown(known[name]())
        print(f"{name}\n{table}\n", flush=True)
        before, _, after = re.split(
            rf"(?s)<!-- {name} -->(.*?)<!-- end -->", path.read_text("utf-8")
        )
        path.write_text(f"{before}<!-- {name} -->\n{table}\n<!-- end -->{after}", "utf-8")
