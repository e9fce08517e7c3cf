"""Which other choices to try, and the clusters that each gives."""

from typing import Any

import pandas as pd

from analysis.data.prepare.layers import align, preprocess_all
from analysis.limits import MAX_LAYER_DIMS, MAX_NEIGHBOURS
from analysis.methods.audit.sensitivity import (
    BASELINES,
    Variant,
    baseline_seeds,
    rerun,
    shortened,
    weigh,
)
from analysis.methods.clustering.gaudi import GaudiFit
from analysis.methods.clustering.leiden import partitions
from analysis.methods.clustering.leiden_result import LeidenSweep
from analysis.methods.clustering.snf import FusionFit, most_neighbours
from analysis.params.model import Params, changed, own_alternatives, walk
from analysis.study.dataset import Dataset, preprocessing
from analysis.study.decisions import spell

type Choices = list[tuple[str, Any]]


def for_layers(params: Params, data: Dataset, fit: GaudiFit | FusionFit) -> pd.DataFrame:
    def variant(other: Params, seed: int) -> Variant:
        layers = _layers(params, data, other)
        if isinstance(fit, FusionFit):
            return Variant(layers, seed, other.snf)
        own = params.integration.model_dump()
        changes = {key: value for key, value in other.integration if value != own[key]}
        return Variant(layers, seed, shortened(fit, changes))

    choices = layer_choices(params, data)
    found = rerun([variant(*trial) for trial in _trials(params, choices)])
    return weigh(fit.clusters, found[:BASELINES], _by_choice(params, data, choices, found))


def for_cells(
    params: Params, data: Dataset, points: pd.DataFrame, sweep: LeidenSweep
) -> pd.DataFrame:
    choices = own_alternatives(params) or _cell_choices(params, *sweep.points.shape)
    variants = [(other.leiden, seed) for other, seed in _trials(params, choices)]
    found = [pd.Series(labels) for labels in partitions(sweep, points.to_numpy(), variants)]
    reported = pd.Series(sweep.labels[sweep.shown].to_numpy())
    return weigh(reported, found[:BASELINES], _by_choice(params, data, choices, found))


def layer_choices(params: Params, data: Dataset) -> Choices:
    if listed := own_alternatives(params):
        return listed
    own, n = params.integration, len(data.annotations)
    choices: Choices = [
        ("snf.n_neighbors", _other_count(params.snf.n_neighbors, most_neighbours(n)))
    ]
    if own.method == "gaudi":
        choices = [
            ("integration.n_neighbors", _other_count(own.n_neighbors, min(n - 1, MAX_NEIGHBOURS))),
            ("integration.min_dist", 0.1 if own.min_dist < 0.1 else 0.01),
            ("integration.layer_dims", _other_count(own.layer_dims, min(n - 2, MAX_LAYER_DIMS))),
        ]
    standardised = any(used.scale is True for used in data.layers.settings.values())
    choices.append(("layers.*.scale", not standardised))
    if (widest := max(frame.shape[1] for frame in data.layers.values())) >= 20:
        choices.append(("layers.*.top_features", widest // 2))
    return choices


def _cell_choices(params: Params, n: int, width: int) -> Choices:
    most = min(n - 1, MAX_NEIGHBOURS)
    k = min(params.leiden.n_neighbors, most)
    counts = sorted({max(2 * k // 3, 2), _other_count(k, most)} - {k})
    choices = [("leiden.n_neighbors", other) for other in counts]
    return [*choices, ("leiden.n_components", width // 2)] if width > 3 else choices


def _other_count(used: int, most: int) -> int:
    """Double a count, or halve it where the method would cap the double."""
    return 2 * used if 2 * used <= most else max(min(used, most) // 2, 2)


def _trials(params: Params, choices: Choices) -> list[tuple[Params, int]]:
    """List the study with other seeds, and then with each choice."""
    baselines = [(params, seed) for seed in baseline_seeds(params.seed)]
    return baselines + [(changed(params, *choice), params.seed) for choice in choices]


def _by_choice(
    params: Params, data: Dataset, choices: Choices, found: list[pd.Series]
) -> dict[tuple[str, str, str], pd.Series]:
    pairs = zip(choices, found[BASELINES:], strict=True)
    return {_row(params, data, *choice): labels for choice, labels in pairs}


def _layers(params: Params, data: Dataset, other: Params) -> dict[str, pd.DataFrame]:
    if other.model_dump(include={"layers"}) == params.model_dump(include={"layers"}):
        return dict(data.layers)
    settings = preprocessing(other)
    # Leaving a layer out, or allowing more gaps, can bring samples back.
    frames, alignment = align({name: data.raw[name] for name in settings}, settings)
    batch = data.batch_of(next(iter(frames.values())).index)
    return dict(preprocess_all(frames, alignment, settings, batch))


def _row(params: Params, data: Dataset, key: str, value: Any) -> tuple[str, str, str]:
    used = {name: data.chosen.get(name, own) for name, own, _ in walk(params)}
    used["leiden.n_components"] = params.leiden.n_components or "all"
    keys = [key.replace("*", layer) for layer in sorted(params.layers)] if "*" in key else [key]
    reported = " or ".join(dict.fromkeys(spell(used.get(name, "included")) for name in keys))
    return key, reported, spell(value)
