"""What a method must offer in order to be audited."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd


class Scored(NamedTuple):
    """How clustered one run found its data, with the run's picture and labels."""

    score: float
    picture: np.ndarray
    labels: np.ndarray


class Recipe(Protocol):
    """A method with its settings, light enough to send to every replicate."""

    def recluster(
        self, matrices: Sequence[np.ndarray], seed: int, share: float, smallest: int
    ) -> np.ndarray:
        """Cluster a `share` of the samples, which holds `smallest` or more of every cluster."""

    def score(self, matrices: Sequence[np.ndarray], seed: int) -> Scored:
        """Run the whole method, with its search over settings."""


class Clustering(Protocol):
    @property
    def clusters(self) -> pd.Series: ...

    @property
    def recipe(self) -> Recipe: ...

    @property
    def observed(self) -> Scored: ...

    @property
    def seed(self) -> int: ...

    def on_subsets(
        self, matrices: Sequence[np.ndarray], subsets: Sequence[tuple[int, ...]]
    ) -> list[np.ndarray]:
        """Cluster again with only the layers at these positions."""
