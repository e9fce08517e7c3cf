"""What a clustering is, whoever made it, and what a method must offer to make one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any, Protocol

import numpy as np
import pandas as pd

from analysis import limits
from analysis.compute.tasks import run_tasks
from analysis.errors import InputError
from analysis.methods.partitions import NOISE
from analysis.methods.stability import Draw
from analysis.params.settings import METHODS, Settings


class Recipe(Protocol):
    """A method with its settings, light enough to send to every replicate."""

    def recluster(self, matrices: Sequence[np.ndarray], seed: int, like: np.ndarray) -> np.ndarray:
        """Cluster these samples again, into about as many groups as `like` puts them in."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Clustering:
    """`clusters` count from 1, and 0 is in none. `draw()` makes the `picture`.

    `description` is the method's own Methods text, and `again` says what its recipe does with a
    subsample. `sweep_labels` has a column of labels for each value of a setting, and `draws` any
    subsamples that are clustered already. `opinions` and `candidates` are the other methods'.
    """

    method: str
    name: str
    description: str
    clusters: pd.Series
    draw: Callable[[], pd.DataFrame]
    recipe: Recipe
    seed: int
    again: str = "clustered again"
    settings: Settings | None = None
    confidence: pd.Series | None = None
    sweep_labels: pd.DataFrame = field(default_factory=pd.DataFrame)
    draws: Sequence[Draw] = ()
    names: Mapping[int, str] = field(default_factory=dict)
    opinions: Mapping[str, Clustering] = field(default_factory=dict)
    candidates: pd.DataFrame = field(default_factory=pd.DataFrame)
    # What `results.json` and the decisions say of this method.
    results: Mapping[str, Any] = field(default_factory=dict)
    chosen: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def picture(self) -> pd.DataFrame:
        """Two coordinates for each sample. Most clusterings are only compared, and never shown."""
        return self.draw()

    def __repr__(self) -> str:
        sizes = self.clusters[self.clusters != NOISE].value_counts().sort_index().tolist()
        return (
            f"{self.name}: {len(sizes)} clusters {sizes} of {len(self.clusters):,} samples, "
            f"{(self.clusters == NOISE).sum()} in none"
        )

    def on_subsets(
        self, matrices: Sequence[np.ndarray], subsets: Sequence[tuple[int, ...]]
    ) -> list[np.ndarray]:
        """Cluster again with only the layers at these positions."""
        items = [[matrices[at] for at in subset] for subset in subsets]
        shared = self.recipe, self.seed, self.clusters.to_numpy()
        return run_tasks("Layers alone and left out", _on_subset, items, *shared)

    def briefly(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """Return the settings with these changes, for a side question."""
        return (self.settings.model_dump() if self.settings else {}) | dict(changes)


def _on_subset(
    recipe: Recipe, seed: int, like: np.ndarray, matrices: Sequence[np.ndarray]
) -> np.ndarray:
    rows = np.any([~np.isnan(matrix[:, 0]) for matrix in matrices], axis=0)
    labels = np.full(len(like), -1)
    labels[rows] = recipe.recluster([matrix[rows] for matrix in matrices], seed, like[rows])
    return labels


@dataclass(frozen=True)
class Method:
    """A module offers one of these as `METHOD`, and `settings.METHODS` names the module.

    `fit(layers, seed=, **settings)` clusters. `section` is where the params file has its settings,
    and `alternatives(settings, n_samples)` gives other reasonable values of them.
    """

    fit: Callable[..., Clustering]
    section: str | None = None
    alternatives: Callable[[Any, int], dict[str, Any]] = lambda settings, n: {}


def registered(key: str) -> Method:
    method: Method = import_module(METHODS[key]).METHOD
    return method


def as_clusters(labels: np.ndarray, samples: pd.Index) -> pd.Series:
    return pd.Series(labels.astype(int), samples, name="cluster")


def as_picture(points: np.ndarray, samples: pd.Index) -> pd.DataFrame:
    names = [f"UMAP{axis + 1}" for axis in range(points.shape[1])]
    return pd.DataFrame(points.astype(float), samples, names)


def count_clusters(labels: np.ndarray) -> int:
    return len(np.unique(labels[labels != NOISE]))


def nearest_in_number(attempts: Iterable[np.ndarray], like: np.ndarray) -> np.ndarray:
    """Take the first attempt with as many clusters as `like`, or else the closest."""
    wanted, made = count_clusters(like), []
    for labels in attempts:
        if count_clusters(labels) == wanted:
            return labels
        made.append(labels)
    return min(made, key=lambda labels: abs(count_clusters(labels) - wanted))


class TooFewWhole(InputError):
    """A method that needs every layer of a sample has too few such samples."""


def enough(used: np.ndarray, method: str) -> np.ndarray:
    if used.sum() < limits.MIN_SAMPLES:
        raise TooFewWhole(
            f"{method} needs {limits.MIN_SAMPLES} samples that have every layer, and there are "
            f"{used.sum()}. Use `integration.method: auto`, or leave a layer out."
        )
    return used


def assigned_afterwards(used: np.ndarray) -> str:
    text = (
        f" It was run on {used.sum():,} samples that had every layer, and each of the other "
        f"{(~used).sum():,} was given the cluster of its neighbours in the layers that it had."
    )
    return "" if used.all() else text


def other_count(used: int, most: int) -> int:
    """Double a count, or halve it where the method would cap the double."""
    return 2 * used if 2 * used <= most else max(min(used, most) // 2, 2)
