"""How far other methods, other seeds and other choices agree with a clustering."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from analysis.methods.partitions import adjusted_rand, jaccard_matrix

BASELINES = 3
# How far below the worst of the other seeds an agreement must fall to count.
MARGIN = 0.1


def shared_ari(first: pd.Series, second: pd.Series) -> float:
    """Return the ARI on the samples that both clusterings have."""
    first, second = first.align(second, join="inner")
    return adjusted_rand(first.to_numpy(int), second.to_numpy(int)) if len(first) else 0


def best_matches(ours: pd.Series, theirs: pd.Series) -> pd.Series:
    """Return each of our clusters' Jaccard with the most similar of theirs."""
    overlaps = jaccard_matrix(*(labels.to_numpy() for labels in ours.align(theirs, join="inner")))
    return pd.Series(overlaps.max(1)).reindex(range(1, ours.max() + 1), fill_value=0.0)


def weigh(
    reported: pd.Series,
    other_seeds: Sequence[pd.Series],
    alternatives: Mapping[tuple[str, str, str], pd.Series],
) -> pd.DataFrame:
    """Tabulate each alternative, keyed by setting, reported value and other value."""
    by_seed = [shared_ari(reported, labels) for labels in other_seeds]
    table = pd.DataFrame(
        [
            (*key, labels.to_numpy().max(initial=0), shared_ari(reported, labels))
            for key, labels in alternatives.items()
        ],
        columns=["setting", "reported", "alternative", "n_clusters", "agreement"],
    )
    return table.assign(
        seeds_low=np.min(by_seed),
        seeds_high=np.max(by_seed),
        matters=table.agreement < np.min(by_seed) - MARGIN,
    )
