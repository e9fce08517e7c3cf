"""Which layers, and how few features, make the clusters."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from analysis.methods.clustering.base import Clustering
from analysis.methods.components import fitted_frames, layer_scores
from analysis.methods.partitions import NOISE, agreement

HANDFUL = 10


def layer_contributions(layers: Mapping[str, pd.DataFrame], fit: Clustering) -> pd.DataFrame:
    """Compare the clusters with those of each layer alone, and of the others without it."""
    frames, clusters = fitted_frames(layers, fit.clusters), fit.clusters.to_numpy()
    everything = range(len(frames))
    alone = [(at,) for at in everything]
    without = [tuple(other for other in everything if other != at) for at in everything]
    subsets = [subset for subset in dict.fromkeys(alone + without) if subset]
    labels = dict(zip(subsets, fit.on_subsets(layer_scores(frames), subsets), strict=True))
    table = pd.DataFrame({"layer": list(frames)})
    for name, chosen in (("alone", alone), ("without", without)):
        runs = [labels.get(subset, np.full(len(clusters), NOISE)) for subset in chosen]
        table[f"n_clusters_{name}"] = [run.max() for run in runs]
        # A sample that has none of a subset's layers is marked -1.
        table[f"ari_{name}"] = [agreement(clusters[run >= 0], run[run >= 0]) for run in runs]
    return table


def handful_of_features(layers: Mapping[str, pd.DataFrame], clusters: pd.Series) -> list[str]:
    """Name the features that hold over half of the clusters' difference, if ten or fewer do."""
    assigned = clusters[clusters != NOISE]
    if assigned.nunique() < 2 or sum(frame.shape[1] for frame in layers.values()) < 10 * HANDFUL:
        return []
    parts = []
    for frame in layers.values():
        values = frame.loc[assigned.index]
        groups, variance = values.groupby(assigned), values.var()
        between = (groups.count() * (groups.mean() - values.mean()) ** 2).sum()
        # Less what any division would get.
        parts.append((between - (assigned.nunique() - 1) * variance) / variance.sum())
    excess = pd.concat(parts).sort_values(ascending=False, kind="stable")
    enough = excess.cumsum()[:HANDFUL] > 0.5 * excess.sum()
    return (
        list(map(str, excess.index[: enough.argmax() + 1]))
        if excess.sum() > 0 and enough.any()
        else []
    )
