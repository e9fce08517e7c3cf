"""The features that set each cluster apart. No p-values: the same data made the clusters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from analysis.methods.partitions import NOISE

# Cohen's large effect, and a cap that keeps lists specific.
MIN_EFFECT = 0.8
MOST = 100
HEAT_MAP_SAMPLES = 600
_HEAT_MAP_ROWS = 40


class Measured(NamedTuple):
    """A dense or sparse matrix with samples in rows."""

    values: Any
    features: pd.Index


@dataclass(frozen=True)
class Markers:
    """`heat_maps` holds z-scores of each layer's leading markers, in the samples at `shown`."""

    table: pd.DataFrame
    heat_maps: dict[str, pd.DataFrame]
    shown: np.ndarray
    measured: dict[str, list[str]]


def find_markers(layers: Mapping[str, Measured], labels: np.ndarray) -> Markers:
    """Rank features, up and down, by Cohen's d of a cluster against the other clusters."""
    shown = display_order(labels, HEAT_MAP_SAMPLES)
    columns = ["layer", "cluster", "direction", "rank", "feature", "effect", "mean_in", "mean_out"]
    rows, heat_maps = [], {}
    for name, (values, features) in layers.items():
        if labels.max() < 2:
            break
        leading: list[int] = []
        for cluster, (effect, inside, outside) in enumerate(effect_sizes(values, labels), start=1):
            best = {}
            for direction, signed in (("up", effect), ("down", -effect)):
                order = np.argsort(-signed.round(6), kind="stable")[:MOST]
                best[direction] = order = order[signed[order] >= MIN_EFFECT]
                rows += [
                    (
                        name,
                        cluster,
                        direction,
                        rank,
                        features[at],
                        effect[at],
                        inside[at],
                        outside[at],
                    )
                    for rank, at in enumerate(order, start=1)
                ]
            quota = np.clip(_HEAT_MAP_ROWS // labels.max(), 1, 8)
            leading += [at for at in [*best["up"], *best["down"]] if at not in leading][:quota]
        if leading:
            block = values[shown][:, leading]
            frame = pd.DataFrame(block.toarray() if sparse.issparse(block) else block, dtype=float)
            heat_maps[name] = (
                ((frame - frame.mean()) / frame.std()).fillna(0).T.set_axis(features[leading])
            )
    measured = {name: list(layer.features) for name, layer in layers.items()}
    return Markers(pd.DataFrame(rows, columns=columns), heat_maps, shown, measured)


def effect_sizes(values: Any, labels: np.ndarray) -> np.ndarray:
    """Return d and both means, by cluster and feature.

    d = (mean inside - mean outside) / sqrt((variance inside + variance outside) / 2)
    """
    members = sparse.csr_matrix((np.ones(len(labels)), (labels, np.arange(len(labels)))))[1:]
    counts = np.asarray(members.sum(1))
    totals = np.zeros((2, members.shape[0], values.shape[1]))
    for start in range(0, len(labels), 20_000):
        block, chosen = (
            values[start : start + 20_000].astype(float),
            members[:, start : start + 20_000],
        )
        if sparse.issparse(block):
            totals += [(chosen @ block).toarray(), (chosen @ block.power(2)).toarray()]
        else:
            totals += [chosen @ block, chosen @ block**2]

    def moments(sums: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = sums[0] / n
        return mean, np.maximum(sums[1] - n * mean**2, 0) / np.maximum(n - 1, 1)

    inside, inside_variance = moments(totals, counts)
    outside, outside_variance = moments(
        totals.sum(1, keepdims=True) - totals, counts.sum() - counts
    )
    difference = inside - outside
    # The floor caps d at 100 where both groups are constant.
    spread = np.maximum(np.sqrt((inside_variance + outside_variance) / 2), np.abs(difference) / 100)
    effect = np.where(np.abs(difference) > 1e-9, difference / np.maximum(spread, 1e-300), 0)
    return np.stack([effect, inside, outside], axis=1)


def display_order(labels: np.ndarray, most: int, *, with_noise: bool = False) -> np.ndarray:
    """Order samples by cluster, thinning large clusters evenly so that small ones stay visible."""
    clusters = [*range(1, labels.max() + 1), *([NOISE] if with_noise else [])]
    parts = [np.flatnonzero(labels == cluster) for cluster in clusters]
    share = min(most / max(sum(map(len, parts)), 1), 1)
    quotas = [min(len(part), max(round(len(part) * share), 10)) for part in parts]
    thinned = [p[np.arange(q) * len(p) // max(q, 1)] for p, q in zip(parts, quotas, strict=True)]
    return np.concatenate([np.empty(0, dtype=int), *thinned])
