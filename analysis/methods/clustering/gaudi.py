"""GAUDI (Castellano-Escuder et al., Nat Commun 16:5771, 2025), as a consensus over seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from analysis.compute.tasks import derive_seeds, run_tasks
from analysis.errors import InputError
from analysis.limits import MAX_LAYER_DIMS, MAX_NEIGHBOURS
from analysis.methods.clustering import base, embedding
from analysis.methods.clustering.consensus import consensus_labels
from analysis.methods.clustering.density import assign_noise, hdbscan_labels, silhouette
from analysis.methods.components import arrays, as_matrices, layer_scores, leading
from analysis.methods.graph import links_to, on_whole_rows, placed, usable_rows, vote
from analysis.methods.neighbours import neighbour_graph
from analysis.methods.partitions import NOISE, agreement, mean_agreement
from analysis.methods.stability import Draw, score_draws
from analysis.params.settings import SEED, Integration, checked_seed

# Side questions (a layer left out, another setting) get a consensus of this many runs. Past
# SIDE_SAMPLES they get one run, and a subsample is cut to that size.
SIDE_SEEDS, SIDE_SAMPLES = 5, 3_000


class Run(NamedTuple):
    layer_embeddings: list[np.ndarray]
    embedding: np.ndarray


class Cuts(NamedTuple):
    """HDBSCAN's labels and their silhouette at each value of a grid."""

    labels: np.ndarray
    silhouettes: np.ndarray

    def score(self) -> float:
        """Return the best silhouette times the share of samples clustered."""
        return float((np.nan_to_num(self.silhouettes) * (self.labels != NOISE).mean(1)).max())


@dataclass(frozen=True)
class GaudiRecipe:
    """`min_pts` is for `n` samples."""

    settings: Integration
    grid: list[int]
    min_pts: int
    n: int

    def recluster(self, matrices: Sequence[np.ndarray], seed: int, like: np.ndarray) -> np.ndarray:
        smallest = min(np.unique(like[like != NOISE], return_counts=True)[1], default=len(like))

        def cluster(whole: list[np.ndarray]) -> np.ndarray:
            points, share = _run(whole, None, self.settings, seed).embedding, len(whole[0]) / self.n
            # A cluster must not fail only because too few of its members were drawn to be one.
            first = max(min(round(self.min_pts * share), smallest), (self.min_pts + 1) // 2, 2)
            others = sorted(
                (max(round(m * share), 2) for m in self.grid), key=lambda m: abs(m - first)
            )
            cuts = (hdbscan_labels(points, int(min_pts)) for min_pts in (first, *others))
            labels = base.nearest_in_number(cuts, like)
            # Being noise in one run says little about a sample that the consensus places.
            return assign_noise(points, labels) if like.all() else labels

        return on_whole_rows(matrices, cluster, SIDE_SAMPLES)


@dataclass(frozen=True, kw_only=True, repr=False)
class GaudiFit(base.Clustering):
    """`whole` marks the samples that have every layer, which alone are in the runs.

    `run_embeddings` and `run_labels` hold every seed's aligned embedding and its own labels.
    """

    settings: Integration
    confidence: pd.Series
    recipe: GaudiRecipe
    whole: np.ndarray
    individual_factors: dict[str, pd.DataFrame]
    silhouette: float
    min_pts: int
    sweep: pd.DataFrame
    n_reassigned: int
    run_embeddings: np.ndarray
    run_labels: np.ndarray
    side_runs: list[Run] = field(compare=False)

    @property
    def factors(self) -> pd.DataFrame:
        return self.picture

    def __repr__(self) -> str:
        return f"{super().__repr__()}; min_pts {self.min_pts}, silhouette {self.silhouette:.2f}"

    def on_subsets(
        self, matrices: Sequence[np.ndarray], subsets: Sequence[tuple[int, ...]]
    ) -> list[np.ndarray]:
        """Reuse the runs' layer embeddings; one layer alone needs no second UMAP."""
        seeds = derive_seeds(self.seed, "gaudi", len(self.side_runs))
        items = [
            ([run.layer_embeddings[at] for at in subset], seed)
            for subset in subsets
            for run, seed in zip(self.side_runs, seeds, strict=True)
        ]
        labels = run_tasks("Layers alone and left out", _cluster_subset, items, self.recipe)
        found = np.full((len(subsets), len(self.whole)), -1)
        by_subset = np.reshape(labels, (len(subsets), len(seeds), -1))
        found[:, self.whole] = [consensus_labels(runs, self.min_pts) for runs in by_subset]
        return list(found)

    def briefly(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """A side question gets a short consensus, at the fit's own `min_pts`."""
        brief: dict[str, Any] = {"n_seeds": len(self.side_runs)}
        if "min_pts" not in changes:
            brief |= {"min_pts": self.min_pts, "min_pts_grid": [self.min_pts]}
        return super().briefly(brief | dict(changes))


def published_min_pts(n_samples: int) -> int:
    return max(3 * n_samples // 100, 2)


def automatic_grid(n_samples: int) -> list[int]:
    """Space seven values on a log scale from 5 to a sixth of the samples (8 to 500)."""
    values = np.geomspace(5, np.clip(n_samples / 6, 8, 500), 7).round().astype(int)
    return sorted({min(int(value), n_samples // 2) for value in values})


def _fixed_min_pts(settings: Integration, n: int) -> int | None:
    if settings.min_pts == "auto":
        return None
    return published_min_pts(n) if settings.min_pts == "published" else settings.min_pts


def checked_grid(settings: Integration, n: int) -> list[int]:
    """Return the values of `min_pts` to search, which include any that is fixed."""
    grid = automatic_grid(n) if settings.min_pts_grid == "auto" else settings.min_pts_grid
    grid = sorted({*grid, _fixed_min_pts(settings, n) or grid[0]})
    if grid[-1] > n:
        raise InputError(
            f"integration.min_pts is {grid[-1]}, but there are only {n} samples. Lower it."
        )
    return grid


def gaudi(layers: Mapping[str, pd.DataFrame], *, seed: int = SEED, **settings: Any) -> GaudiFit:
    """Embed each layer with UMAP, embed those together, and cluster with HDBSCAN, for many seeds.

    `settings` are the keys of `integration` in the params file: min_pts, min_pts_grid, n_seeds,
    consensus, noise, n_neighbors, min_dist and layer_dims.
    `min_pts="published", n_seeds=1` is the published method.
    """
    chosen = Integration.of(settings)
    if chosen.method not in ("gaudi", "auto"):
        raise InputError("gaudi() runs only GAUDI. For another method, call cluster().")
    samples, frames = as_matrices(layers)
    whole = base.enough(usable_rows(arrays(frames)), "GAUDI")
    n, matrices = int(whole.sum()), [matrix[whole] for matrix in arrays(frames)]
    published = published_min_pts(n)
    fixed, grid = _fixed_min_pts(chosen, n), checked_grid(chosen, n)
    shown = sorted({*grid, published})

    # Only what shapes an embedding goes to its task, so other changes find it in the cache.
    shape = Integration(**chosen.model_dump(include={"n_neighbors", "min_dist", "layer_dims"}))
    graphs = run_tasks("Neighbours", neighbour_graph, matrices, shape.n_neighbors)
    seeds = derive_seeds(checked_seed(seed), "gaudi", chosen.n_seeds)
    runs = run_tasks("GAUDI runs", _run, seeds, _for_layout(matrices, graphs), graphs, shape)
    cuts = run_tasks("min_pts sweep", _cut, [run.embedding for run in runs], shown)
    labels = np.stack([cut.labels for cut in cuts], axis=1)
    searched = np.isin(shown, grid)

    best = np.argmax([Cuts(c.labels[searched], c.silhouettes[searched]).score() for c in cuts])
    aligned = embedding.align(np.stack([run.embedding for run in runs]), int(best))
    median = np.median(aligned, axis=0)
    if chosen.consensus == "procrustes":
        [(combined, _)] = run_tasks("Median embedding", _cut, [median], shown)
    else:
        combined = np.stack([consensus_labels(*pair) for pair in zip(labels, shown, strict=True)])

    every_run = labels[searched].reshape(-1, n)
    sweep = pd.DataFrame(
        {
            "min_pts": shown,
            "n_clusters": combined.max(1),
            "n_noise": (combined == NOISE).sum(1),
            "silhouette": [silhouette(median, cut) for cut in combined],
            "seed_agreement": [mean_agreement(at_value) for at_value in labels],
            "sweep_agreement": [
                np.mean([agreement(c, run) for run in every_run]) for c in combined
            ],
            "run_clusters_min": labels.max(2).min(1),
            "run_clusters_max": labels.max(2).max(1),
            "published": np.equal(shown, published),
        }
    )
    at = shown.index(fixed) if fixed else _most_typical(sweep[searched])
    sweep["chosen"] = sweep.index == at
    clusters = assign_noise(median, combined[at]) if chosen.noise == "nearest" else combined[at]

    typical_run = runs[int(np.argmax([agreement(clusters, run) for run in labels[at]]))]
    cleanness, confidence = silhouette(median, clusters), _confidence(clusters, labels[at])
    n_reassigned = int(((combined[at] == NOISE) & (clusters != NOISE)).sum())
    if not whole.all():
        [links] = run_tasks(
            "Samples that lack a layer", links_to, [whole], leading(layer_scores(frames))
        )
        voted = vote(links, clusters)
        confidence = (links @ (confidence[:, None] * np.eye(clusters.max() + 1)[clusters]))[
            np.arange(len(voted)), voted
        ]
        clusters, median, combined = (
            voted,
            placed(links, clusters, median),
            np.stack([vote(links, c) for c in combined]),
        )
    return GaudiFit(
        method="gaudi",
        name="GAUDI",
        description=_describe(chosen, len(frames), n, shown[at], grid)
        + base.assigned_afterwards(whole),
        clusters=base.as_clusters(clusters, samples),
        confidence=pd.Series(confidence, samples, name="confidence"),
        draw=partial(base.as_picture, median, samples),
        whole=whole,
        individual_factors={
            name: base.as_picture(points, samples[whole])
            for name, points in zip(frames, typical_run.layer_embeddings, strict=True)
        },
        silhouette=cleanness,
        min_pts=shown[at],
        sweep=sweep,
        sweep_labels=pd.DataFrame(combined.T, samples, pd.Index(shown, name="min_pts")),
        n_reassigned=n_reassigned,
        settings=chosen,
        seed=seed,
        run_embeddings=aligned,
        run_labels=labels[at],
        recipe=GaudiRecipe(shape, grid, shown[at], n),
        side_runs=runs[: SIDE_SEEDS if n <= SIDE_SAMPLES else 1],
        results={"min_pts": shown[at], "silhouette": cleanness if np.isfinite(cleanness) else None},
        chosen={"integration.min_pts": shown[at], "integration.min_pts_grid": grid},
    )


def _describe(used: Integration, n_layers: int, n: int, min_pts: int, grid: Sequence[int]) -> str:
    text = (
        f"In GAUDI [@gaudi], {'each' if n_layers > 1 else 'the'} layer was embedded in "
        f"{used.layer_dims} dimensions with UMAP [@umap], and the result in 2 ({used.n_neighbors} "
        f"neighbours, minimum distance {used.min_dist:g}, {embedding.epochs(n)} epochs), followed "
        f"by HDBSCAN [@hdbscan] with minPts = {min_pts}."
    )
    if used.n_seeds > 1:
        text += f" This was repeated with {used.n_seeds} seeds, and " + (
            "samples that clustered together in most runs were joined by average linkage."
            if used.consensus == "labels"
            else "HDBSCAN was applied to the median of the Procrustes-aligned embeddings."
        )
    if used.min_pts == "auto":
        text += (
            f" Among the values {', '.join(map(str, grid))}, minPts was the one whose clusters had "
            "the highest mean adjusted Rand index with all runs at all of those values."
        )
    if used.noise == "nearest":
        text += " Noise samples were given the cluster of their nearest clustered sample."
    return text


def _most_typical(sweep: pd.DataFrame) -> int:
    """Take the consensus that agrees best with all runs at all values; then the steadiest value."""
    ranked = sweep.round(9).sort_values(
        ["sweep_agreement", "seed_agreement", "min_pts"], ascending=[False, False, True]
    )
    return int(ranked.index[0])


def _confidence(clusters: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """Return the share of runs that put a sample with its cluster. One run is no evidence."""
    if len(runs) == 1:
        return np.full(len(clusters), np.nan)
    everyone = np.arange(len(clusters))
    return np.nan_to_num(score_draws(clusters, (Draw(everyone, run) for run in runs)).per_sample)


def _for_layout(
    matrices: Sequence[np.ndarray], graphs: Sequence[sparse.csr_matrix]
) -> list[np.ndarray]:
    """Drop the features that no run needs: UMAP reads them only to place a graph's islands."""
    from scipy.sparse.csgraph import connected_components

    return [
        matrix if connected_components(graph)[0] > 1 else matrix[:, :0]
        for matrix, graph in zip(matrices, graphs, strict=True)
    ]


def _run(
    matrices: Sequence[np.ndarray],
    graphs: Sequence[sparse.csr_matrix] | None,
    settings: Integration,
    seed: int,
) -> Run:
    layer_embeddings = embedding.embed_layers(matrices, settings, seed, graphs)
    return Run(layer_embeddings, embedding.embed_jointly(layer_embeddings, settings, seed))


def _cut(grid: Sequence[int], points: np.ndarray) -> Cuts:
    labels = np.stack([hdbscan_labels(points, min_pts) for min_pts in grid])
    return Cuts(labels, np.array([silhouette(points, cut) for cut in labels]))


def _cluster_subset(recipe: GaudiRecipe, item: tuple[list[np.ndarray], int]) -> np.ndarray:
    parts, seed = item
    points = parts[0] if len(parts) == 1 else embedding.embed_jointly(parts, recipe.settings, seed)
    return hdbscan_labels(points, recipe.min_pts)


def _alternatives(settings: Integration, n: int) -> dict[str, Any]:
    return {
        "n_neighbors": base.other_count(settings.n_neighbors, min(n - 1, MAX_NEIGHBOURS)),
        "min_dist": 0.1 if settings.min_dist < 0.1 else 0.01,
        "layer_dims": base.other_count(settings.layer_dims, min(n - 2, MAX_LAYER_DIMS)),
    }


METHOD = base.Method(gaudi, "integration", _alternatives)
