"""Whether another reasonable choice would have given other clusters."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.compute.tasks import derive_seeds, run_tasks
from analysis.methods.clustering.gaudi import SIDE_SEEDS, GaudiFit, gaudi
from analysis.methods.clustering.snf import snf
from analysis.methods.partitions import adjusted_rand
from analysis.params.settings import Fusion, Integration

BASELINES = 3
# How far below the worst of the other seeds an agreement must fall to count.
MARGIN = 0.1


class Variant(NamedTuple):
    layers: Mapping[str, pd.DataFrame]
    seed: int
    settings: Integration | Fusion


def shortened(fit: GaudiFit, changes: Mapping[str, Any]) -> Integration:
    """Return the fit's settings with these changes, for a short consensus at its `min_pts`."""
    brief: dict[str, Any] = {"n_seeds": min(SIDE_SEEDS, fit.settings.n_seeds)}
    if "min_pts" not in changes:
        brief |= {"min_pts": fit.min_pts, "min_pts_grid": [fit.min_pts]}
    return fit.settings.but(**brief | dict(changes))


def rerun(variants: Sequence[Variant]) -> list[pd.Series]:
    return run_tasks("Other choices and seeds", _cluster, variants)


def _cluster(variant: Variant) -> pd.Series:
    method = snf if isinstance(variant.settings, Fusion) else gaudi
    return method(variant.layers, seed=variant.seed, **variant.settings.model_dump()).clusters


def baseline_seeds(seed: int) -> list[int]:
    return derive_seeds(seed, "baselines", BASELINES)


def shared_ari(first: pd.Series, second: pd.Series) -> float:
    """Return the ARI on the samples that both clusterings have."""
    first, second = first.align(second, join="inner")
    return adjusted_rand(first.to_numpy(), second.to_numpy())


def weigh(
    reported: pd.Series,
    other_seeds: Sequence[pd.Series],
    alternatives: Mapping[tuple[str, str, str], pd.Series],
) -> pd.DataFrame:
    """Tabulate each alternative, keyed by setting, reported value and other value."""
    by_seed = [shared_ari(reported, labels) for labels in other_seeds]
    table = pd.DataFrame(
        [
            (*key, labels.max(), shared_ari(reported, labels))
            for key, labels in alternatives.items()
        ],
        columns=["setting", "reported", "alternative", "n_clusters", "agreement"],
    )
    return table.assign(
        seeds_low=np.min(by_seed),
        seeds_high=np.max(by_seed),
        matters=table.agreement < np.min(by_seed) - MARGIN,
    )
