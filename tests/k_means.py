"""A fourth method, as someone would add it."""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans

from analysis.methods.clustering import base
from analysis.methods.components import arrays, as_matrices, scores
from analysis.methods.partitions import by_falling_size


@dataclass(frozen=True)
class Recipe:
    def recluster(self, matrices, seed, like):
        labels = KMeans(3, n_init=5, random_state=seed).fit_predict(np.hstack(matrices))
        return by_falling_size(labels + 1)


def k_means(layers, *, seed):
    samples, frames = as_matrices(layers)
    return base.Clustering(
        method="k_means",
        name="k-means",
        description="Three clusters were found by k-means.",
        clusters=base.as_clusters(Recipe().recluster(arrays(frames), seed, None), samples),
        draw=lambda: base.as_picture(scores(np.hstack(arrays(frames)))[:, :2], samples),
        recipe=Recipe(),
        seed=seed,
    )


METHOD = base.Method(k_means)
