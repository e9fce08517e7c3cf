"""Leiden clustering of the graph that fuses all the layers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from analysis.compute.tasks import derive_seeds, run_tasks
from analysis.methods.clustering import base
from analysis.methods.clustering.communities import leiden_labels
from analysis.methods.clustering.embedding import draw_graph, strongest_links
from analysis.methods.components import as_matrices, layer_scores, leading
from analysis.methods.graph import fused_graph, modularity, neighbours_for
from analysis.params.settings import SEED, FusedGraph, checked_seed

STARTS = 10


def best_partition(
    graph: sparse.csr_matrix, resolution: float, seed: int, starts: int
) -> np.ndarray:
    runs = [
        leiden_labels(graph, [resolution], own)[0] for own in derive_seeds(seed, "starts", starts)
    ]
    return max(runs, key=lambda labels: modularity(graph, labels, resolution))


@dataclass(frozen=True)
class FusedRecipe:
    settings: FusedGraph

    def recluster(self, matrices: Sequence[np.ndarray], seed: int, like: np.ndarray) -> np.ndarray:
        graph, wanted = fused_graph(leading(matrices), self.settings), base.count_clusters(like)

        def attempts() -> Iterator[np.ndarray]:
            resolution, step, last = self.settings.resolution, 1.3, 0
            for _ in range(8):
                yield (labels := best_partition(graph, resolution, seed, 3))
                direction = 1 if labels.max() < wanted else -1
                step **= 0.5 if direction == -last else 1
                resolution, last = resolution * step**direction, direction

        return base.nearest_in_number(attempts(), like)


def fused_leiden(
    layers: Mapping[str, pd.DataFrame], *, seed: int = SEED, **settings: Any
) -> base.Clustering:
    """`settings` are the keys of `fused_graph` in the params file."""
    chosen = FusedGraph.of(settings)
    samples, frames = as_matrices(layers)
    matrices = leading(layer_scores(frames))
    [labels] = run_tasks("Leiden on the fused graph", _run, [matrices], chosen, checked_seed(seed))
    return base.Clustering(
        method="leiden",
        name="Leiden",
        description=(
            f"For Leiden clustering [@leiden], each layer's first {chosen.n_components} principal "
            "components were divided by the roots of their singular values, samples were scaled "
            f"to unit length, and each was linked to its {neighbours_for(len(samples), chosen)} "
            "nearest neighbours with the kernel of SNF [@snf]. The layers' graphs were averaged, "
            f"and the best of {STARTS} partitions at resolution {chosen.resolution:g} was taken."
        ),
        clusters=base.as_clusters(labels, samples),
        draw=partial(_picture, matrices, samples, chosen, seed),
        recipe=FusedRecipe(chosen),
        settings=chosen,
        seed=seed,
        chosen={"fused_graph.n_neighbors": neighbours_for(len(samples), chosen)},
    )


def _run(settings: FusedGraph, seed: int, matrices: Sequence[np.ndarray]) -> np.ndarray:
    return best_partition(fused_graph(matrices, settings), settings.resolution, seed, STARTS)


def _picture(
    matrices: Sequence[np.ndarray], samples: pd.Index, settings: FusedGraph, seed: int
) -> pd.DataFrame:
    return base.as_picture(run_tasks("Map", _lay_out, [matrices], settings, seed)[0], samples)


def _lay_out(settings: FusedGraph, seed: int, matrices: Sequence[np.ndarray]) -> np.ndarray:
    return draw_graph(strongest_links(fused_graph(matrices, settings)), matrices, seed)


def _alternatives(settings: FusedGraph, n: int) -> dict[str, Any]:
    return {
        "n_neighbors": base.other_count(neighbours_for(n, settings), max(n // 3, 2)),
        "resolution": min(2 * settings.resolution, 100),
    }


METHOD = base.Method(fused_leiden, "fused_graph", _alternatives)
