"""Running every method, and choosing among them by a rule that sees no label or outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from analysis.compute.tasks import run_tasks
from analysis.methods.clustering.base import Clustering, TooFewWhole, registered
from analysis.methods.components import as_matrices, layer_scores, leading, whole_rows
from analysis.methods.graph import fused_graph, modularity
from analysis.methods.partitions import NOISE, agreement
from analysis.params.settings import METHODS

# With a smaller share of complete samples, modularity is counted among all.
ENOUGH_WHOLE = 0.5


def every_opinion(
    layers: Mapping[str, pd.DataFrame],
    seed: int,
    settings: Mapping[str, Mapping[str, Any]],
    needed: str = "",
) -> dict[str, Clustering]:
    """Run each method that can be. `settings` is by section of the params file."""
    found = {}
    for key in METHODS:
        method = registered(key)
        try:
            found[key] = method.fit(layers, seed=seed, **settings.get(method.section or "", {}))
        except TooFewWhole:
            if key == needed:
                raise
    return found


def modularities(
    layers: Mapping[str, pd.DataFrame], clusterings: Sequence[Clustering]
) -> list[float]:
    """Score the samples with every layer, if they are most.

    Some methods place the others by this very graph, which would flatter their clusters.
    """
    matrices = leading(layer_scores(as_matrices(layers)[1]))
    [graph] = run_tasks("Fused graph", fused_graph, [matrices])
    rows = (whole := whole_rows(matrices)) | (whole.mean() < ENOUGH_WHOLE)
    graph = graph[rows][:, rows]
    return [round(modularity(graph, each.clusters.to_numpy()[rows]), 9) for each in clusterings]


def best(layers: Mapping[str, pd.DataFrame], clusterings: Sequence[Clustering]) -> Clustering:
    """Take the clusters that keep most of the fused graph's links inside them, beyond chance.

    Of equal ones the last is taken, which among the built-in methods is the quickest to repeat.
    """
    scores = modularities(layers, clusterings) if len(clusterings) > 1 else [0]
    return clusterings[max(range(len(scores)), key=lambda at: (scores[at], at))]


def compared(
    own: Clustering,
    opinions: Mapping[str, Clustering],
    layers: Mapping[str, pd.DataFrame] | None = None,
) -> Clustering:
    """Attach the methods' results to a clustering, with a table that sets them side by side."""
    everyone = {own.method: own} | {
        key: each for key, each in opinions.items() if key != own.method
    }
    labelled = own.clusters.to_numpy() != NOISE if own.method not in opinions else slice(None)
    candidates = pd.DataFrame(
        {
            "method": list(everyone),
            "n_clusters": [each.clusters.max() for each in everyone.values()],
            "n_noise": [(each.clusters == NOISE).sum() for each in everyone.values()],
            "modularity": modularities(layers, list(everyone.values())) if layers else float("nan"),
            "ari": [
                agreement(own.clusters.to_numpy()[labelled], each.clusters.to_numpy()[labelled])
                for each in everyone.values()
            ],
            "chosen": [key == own.method for key in everyone],
        }
    )
    return replace(own, opinions=dict(opinions), candidates=candidates)
