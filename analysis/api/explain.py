"""What the clusters mean: their markers, their annotations and their outcome."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from analysis.api.cell_checks import donors_with_marker
from analysis.data.prepare.cells import Cells
from analysis.methods.explain.markers import Markers, Measured, rank_markers
from analysis.methods.survival import compare
from analysis.params.model import Outcome
from analysis.params.settings import SEED


def find_markers(
    data: Cells | Mapping[str, pd.DataFrame],
    clusters: pd.Series,
    *,
    donors: pd.Series | None = None,
) -> Markers | None:
    """Rank the features that set each cluster apart. It is None for cells that have no genes."""
    labels = clusters.to_numpy()
    if not isinstance(data, Cells):
        return rank_markers(
            {n: Measured(f.reindex(clusters.index).to_numpy(), f.columns) for n, f in data.items()},
            labels,
        )
    if data.expression is None:
        return None
    found = rank_markers({"genes": Measured(data.expression.values, data.expression.genes)}, labels)
    if donors is None or donors.nunique() < 2 or found.table.empty:
        return found
    return replace(
        found,
        table=found.table.assign(donors=donors_with_marker(data, labels, donors, found.table)),
    )


def compare_survival(
    outcome: pd.DataFrame,
    clusters: pd.Series,
    *,
    sweep: pd.DataFrame | None = None,
    n_permutations: int = Outcome.model_fields["n_permutations"].default,
    seed: int = SEED,
) -> compare.Survival:
    """Test `time` and `event` between the clusters, and between those of each column of `sweep`."""
    return compare.compare_survival(
        outcome, clusters, pd.DataFrame() if sweep is None else sweep, n_permutations, seed
    )
