"""Labels that were made elsewhere, by a method that cannot be run again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.errors import InputError, examples
from analysis.methods.clustering import base
from analysis.methods.discriminant import held_out_classes
from analysis.methods.partitions import NOISE

_MOST_CLUSTERS = 200


@dataclass(frozen=True)
class Prediction:
    """In place of the method, each sample is assigned from the labels of other samples."""

    def recluster(self, matrices: Sequence[np.ndarray], seed: int, like: np.ndarray) -> np.ndarray:
        return held_out_classes(matrices, like, seed)


def given(labels: pd.Series, draw: Callable[[], pd.DataFrame], seed: int) -> base.Clustering:
    """Number text labels, with NaN for a sample that has none. Labels 1 to k keep their numbers."""
    sizes = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    if not 2 <= len(sizes) <= min(_MOST_CLUSTERS, labels.count() // 2):
        raise InputError(
            f"The labels in {str(labels.name)!r} make {len(sizes):,} groups of {labels.count():,} "
            f"samples ({examples(sizes.index)}). An audit takes 2 to {_MOST_CLUSTERS} groups, of "
            "several samples each. Name the column of cluster labels."
        )
    numbered = [str(number) for number in range(1, len(sizes) + 1)]
    order = numbered if set(sizes.index) == set(numbered) else list(sizes.index)
    clusters = labels.map({label: at for at, label in enumerate(order, 1)}).fillna(NOISE)
    return base.Clustering(
        method="given",
        name="The supplied labels",
        description=(
            "The clusters were supplied as labels. The method that made them was not run again, so "
            "it was not tested whether another seed, subsample or setting of it gives the same "
            "ones."
        ),
        again="assigned to clusters by a discriminant fitted to the labels of other samples",
        clusters=base.as_clusters(clusters.to_numpy(), labels.index),
        names={} if order == numbered else dict(enumerate(order, 1)),
        draw=draw,
        recipe=Prediction(),
        seed=seed,
    )
