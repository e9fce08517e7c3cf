"""Clusters of cells that depth, dying cells, doublets or one donor set apart."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from analysis.compute.tasks import run_tasks
from analysis.methods.partitions import NOISE
from analysis.methods.stability import at_most

SCRUBLET_CELLS = 10_000
ONE_DONOR = 0.9
# How far a cluster's median must lie beyond that of each neighbour: in log2, percent and score.
_MARGINS = {"low depth": 1, "mitochondrial share": 5, "doublets": 0.15}


def cell_quality(counts: sparse.csr_matrix, genes: pd.Index, seed: int) -> pd.DataFrame:
    """Return each cell's total, mitochondrial percentage and, for a sample, Scrublet's score."""
    totals, scored = np.asarray(counts.sum(1)).ravel(), at_most(SCRUBLET_CELLS, counts.shape[0], 0)
    mitochondrial = _is_mitochondrial(genes)
    percent = 100 * (counts @ mitochondrial.astype(np.float32)) / totals.clip(1e-9)
    table = pd.DataFrame(
        {
            "depth": totals,
            "mitochondrial": percent if mitochondrial.any() else np.nan,
            "doublet_score": np.nan,
        }
    )
    if min(counts.shape) >= 100:
        table.loc[scored, "doublet_score"] = run_tasks(
            "Doublets", _scrublet, [counts[scored]], seed
        )[0]
    return table


def _is_mitochondrial(genes: pd.Index) -> np.ndarray:
    return np.asarray(genes.str.match(r"(?i)mt[-.]"), dtype=bool)


def _scrublet(seed: int, counts: sparse.csr_matrix) -> np.ndarray:
    import scanpy
    from anndata import AnnData

    adata = AnnData(counts)
    try:
        # Only the scores are used. Giving a threshold spares the search for one.
        scanpy.pp.scrublet(
            adata, threshold=0.25, use_approx_neighbors=False, random_state=seed, verbose=False
        )
    except ValueError:  # too few genes vary for its 30 components
        return np.full(adata.n_obs, np.nan)
    return np.asarray(adata.obs.doublet_score)


def detected_shares(values: sparse.csr_matrix, labels: np.ndarray) -> np.ndarray:
    """Return the share of cells in which each gene is found, with a row for each label from 0."""
    members = sparse.csr_matrix(
        (np.ones(len(labels), np.float32), (labels, np.arange(len(labels))))
    )
    return np.asarray((members @ (values > 0)).toarray() / np.bincount(labels).clip(1)[:, None])


def cluster_quality(
    quality: pd.DataFrame,
    counts: sparse.csr_matrix,
    genes: pd.Index,
    labels: np.ndarray,
    pairs: Sequence[tuple[int, int]],
) -> pd.DataFrame:
    """Flag a cluster that is worse than all its neighbours. Genes of its own make it a type.

    `own_genes` counts those found in 40% of its cells, and twice as often as in any neighbour.
    """
    medians = quality.groupby(labels).median().drop(index=NOISE, errors="ignore")
    badness = dict(
        zip(
            _MARGINS,
            (-np.log2(medians.depth.clip(1e-9)), medians.mitochondrial, medians.doublet_score),
            strict=True,
        )
    )
    shares = detected_shares(counts, labels)[:, ~_is_mitochondrial(genes)]
    flags, own = [], []
    for cluster in medians.index:
        near = [a + b - cluster for a, b in pairs if cluster in (a, b)]
        flags.append(
            ", ".join(
                k for k, bad in badness.items() if bad[cluster] - bad[near].max() >= _MARGINS[k]
            )
        )
        rivals = shares[near].max(0, initial=0)
        own.append(int(((shares[cluster] >= 0.4) & (shares[cluster] >= 2 * rivals)).sum()))
    return medians.assign(own_genes=own, flag=flags).reset_index(names="cluster")


def checked(table: pd.DataFrame) -> list[str]:
    """List the flags that could be raised: a file may name no mitochondrial gene."""
    measures = table[["depth", "mitochondrial", "doublet_score"]].notna().any()
    return [flag for flag, known in zip(_MARGINS, measures, strict=True) if known]


def cluster_donors(donors: pd.Series, labels: np.ndarray) -> pd.DataFrame:
    """Count the donors that give a cluster three cells or more, and name the main one."""
    counts = pd.crosstab(labels, donors.to_numpy()).drop(index=NOISE, errors="ignore")
    top, overall = counts.idxmax(axis=1), counts.sum() / counts.to_numpy().sum()
    share = counts.max(axis=1) / counts.sum(axis=1)
    # A donor who gave most of all the cells gives most of any cluster.
    alone = (share >= ONE_DONOR) & (1 - share < (1 - top.map(overall)) / 4)
    table = {
        "n_donors": (counts >= 3).sum(axis=1),
        "top_donor": top,
        "top_share": share,
        "one_donor": alone,
    }
    return pd.DataFrame(table).rename_axis("cluster").reset_index()
