"""Side questions about cells' clusters: the batch correction, the donors and the genes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from analysis.compute.tasks import derive_seeds, run_tasks
from analysis.data.prepare.batch import harmony
from analysis.data.prepare.cells import Cells, components
from analysis.methods.clustering.base import Clustering, Recipe
from analysis.methods.clustering.merged import CellRecipe
from analysis.methods.discriminant import thinned
from analysis.methods.neighbours import search
from analysis.methods.partitions import adjusted_rand
from analysis.methods.stability import Draw, at_most, score_draws, subsample
from analysis.params.settings import CellPreprocessing, Leiden

# These are asked of a sample of the cells.
SIDE_CELLS = 10_000
FRESH_DRAWS, FEWEST_DONORS, _MOST_DONOR_DRAWS = 5, 4, 10


def batch_check(cells: Cells, fit: Clustering, **settings: object) -> pd.DataFrame:
    """Cluster with and without Harmony, and say how well the batches mix in each.

    `mixing` is the share of a cell's neighbours from other batches, over what chance would give.
    """
    assert cells.batch is not None
    rows = at_most(SIDE_CELLS, len(cells.points), 0)
    spaces = {"corrected" if cells.uncorrected is not None else "as clustered": cells.points}
    spaces |= {} if cells.uncorrected is None else {"uncorrected": cells.uncorrected}
    batches, items = (
        pd.factorize(cells.batch)[0][rows] + 1,
        [frame.to_numpy()[rows] for frame in spaces.values()],
    )
    found = run_tasks("Batch check", _mixing, items, Leiden.of(settings), batches, fit.seed)
    own = fit.clusters.to_numpy()[rows]
    table = [
        (name, mixing, labels.max(), adjusted_rand(labels, batches), adjusted_rand(labels, own))
        for name, (mixing, labels) in zip(spaces, found, strict=True)
    ]
    return pd.DataFrame(
        table, columns=["components", "mixing", "n_clusters", "ari_with_batch", "ari_with_reported"]
    )


def _mixing(
    settings: Leiden, batches: np.ndarray, seed: int, points: np.ndarray
) -> tuple[float, np.ndarray]:
    others = (batches[search(points, 16).indices[:, 1:]] != batches[:, None]).mean()
    chance = 1 - ((np.bincount(batches) / len(batches)) ** 2).sum()
    return float(others / max(chance, 1e-9)), CellRecipe(settings).afresh(points, seed)


def stricter_stability(
    cells: Cells, fit: Clustering, donors: pd.Series | None = None
) -> pd.DataFrame:
    """Give each cluster's mean Jaccard with whole donors left out, and with genes chosen afresh.

    A column is absent where there are too few donors, or no counts.
    """
    labels = fit.clusters.to_numpy()
    # A plain sample would lose a rare type, so each cluster keeps at least its first cells.
    rows = np.union1d(at_most(SIDE_CELLS, len(labels), 0), thinned(labels, 50))
    labels, table = labels[rows], pd.DataFrame({"cluster": np.arange(1, labels.max() + 1)})
    if donors is not None and donors.nunique() >= FEWEST_DONORS:
        codes = pd.factorize(donors)[0][rows] % min(donors.nunique(), _MOST_DONOR_DRAWS)
        kept = [np.flatnonzero(codes != code) for code in np.unique(codes)]
        draws = run_tasks(
            "Donors left out",
            _again,
            kept,
            fit.recipe,
            cells.points.to_numpy()[rows],
            labels,
            fit.seed,
        )
        table["jaccard_without_donors"] = score_draws(labels, draws).clusters.jaccard_mean
    if (genes := cells.expression) and genes.counts is not None:
        batches = (
            np.zeros(len(rows), int)
            if cells.uncorrected is None or cells.batch is None
            else pd.factorize(cells.batch)[0][rows]
        )
        shared = fit.recipe, genes.values[rows], batches, labels, cells.settings
        draws = run_tasks(
            "Genes chosen afresh", _afresh, derive_seeds(fit.seed, "genes", FRESH_DRAWS), *shared
        )
        table["jaccard_genes_afresh"] = score_draws(labels, draws).clusters.jaccard_mean
    return table


def _again(
    recipe: Recipe, points: np.ndarray, labels: np.ndarray, seed: int, drawn: np.ndarray
) -> Draw:
    return Draw(drawn, recipe.recluster([points[drawn]], seed, labels[drawn]))


def _afresh(
    recipe: Recipe,
    values: sparse.csr_matrix,
    batches: np.ndarray,
    labels: np.ndarray,
    settings: CellPreprocessing,
    seed: int,
) -> Draw:
    drawn = subsample(len(labels), 0.8, seed)
    points, _ = components(settings, (values[drawn], batches[drawn] if batches.any() else None))
    return Draw(drawn, recipe.recluster([harmony(batches[drawn], points)], seed, labels[drawn]))


def donors_with_marker(
    cells: Cells, labels: np.ndarray, donors: pd.Series, markers: pd.DataFrame
) -> Sequence[str]:
    """Say, for each marker, in how many of the donors with both kinds of cell it holds."""
    assert cells.expression is not None
    values, genes, _ = cells.expression
    codes = pd.factorize(donors)[0] + 1
    n_donors, n_labels = codes.max() + 1, labels.max() + 1
    groups = codes * n_labels + labels
    members = sparse.csr_matrix(
        (np.ones(len(groups)), (groups, np.arange(len(groups)))), (n_donors * n_labels, len(groups))
    )
    columns = (
        pd.Series(np.arange(len(genes)), genes).groupby(level=0).first()[markers.feature].to_numpy()
    )
    sums = (members @ values[:, columns]).toarray().reshape(n_donors, n_labels, -1)[1:]
    sizes = np.bincount(groups, minlength=n_donors * n_labels).reshape(n_donors, n_labels)[1:]
    own = markers.cluster.to_numpy(int)
    inside, n_inside = sums[:, own, np.arange(len(own))], sizes[:, own]
    n_outside = sizes.sum(1, keepdims=True) - n_inside
    difference = inside / n_inside.clip(1) - (sums.sum(1) - inside) / n_outside.clip(1)
    usable = (n_inside >= 3) & (n_outside >= 3)
    holds = usable & (difference * markers.effect.to_numpy() > 0)
    return [f"{a} of {b}" for a, b in zip(holds.sum(0), usable.sum(0), strict=True)]
