"""Which other choices to try, and the clusters that each gives."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.api.layers import at_level
from analysis.compute.tasks import derive_seeds, run_tasks
from analysis.limits import MAX_NEIGHBOURS
from analysis.methods.audit.sensitivity import BASELINES, weigh
from analysis.methods.clustering.base import Clustering, TooFewWhole, other_count, registered
from analysis.methods.clustering.choice import best
from analysis.methods.clustering.merged import CellRecipe
from analysis.methods.stability import at_most
from analysis.params.model import Params, changed, own_alternatives, walk
from analysis.params.settings import Leiden, spell
from analysis.study.decisions import chosen_values
from analysis.study.study import Study

type Choices = list[tuple[str, Any]]

ALTERNATIVE_CELLS = 20_000


class _Variant(NamedTuple):
    """The usual rule picks among `methods`: the settings of one to run, or its unchanged result."""

    layers: Mapping[str, pd.DataFrame]
    seed: int
    methods: dict[str, dict[str, Any] | Clustering]
    n_clusters: int | str


def try_alternatives(study: Study) -> pd.DataFrame | None:
    """Cluster again with other seeds, then with one setting changed at a time.

    Returns None if none is wanted, or if the clusters were supplied.
    """
    fit, params = study.clustering, study.params
    if not params.alternatives or fit.method not in fit.opinions:
        return None
    choices = own_alternatives(params) or (
        _cell_choices(study) if params.cells else layer_choices(study)
    )
    trials = [(params, seed) for seed in derive_seeds(fit.seed, "baselines", BASELINES)]
    trials += [(changed(params, *choice), fit.seed) for choice in choices]
    if params.cells:
        points = study.prepared.points
        points = points.iloc[at_most(ALTERNATIVE_CELLS, len(points), 0)]
        items = [(other.leiden, seed) for other, seed in trials]
        found = [
            pd.Series(labels, points.index)
            for labels in run_tasks("Other choices", _cells, items, points.to_numpy())
        ]
    else:
        # A variant fans out into its own replicates, which share the cache with the study's.
        found = [_layers(_variant(study, *trial)) for trial in trials]
    rows = (_row(study, *choice) for choice in choices)
    return weigh(fit.clusters, found[:BASELINES], dict(zip(rows, found[BASELINES:], strict=True)))


def layer_choices(study: Study) -> Choices:
    layers, fit = study.prepared, study.clustering
    method = registered(fit.method)
    own = method.alternatives(fit.settings, len(fit.clusters))
    choices: Choices = [(f"{method.section}.{key}", value) for key, value in own.items()]
    choices.append(
        ("layers.*.scale", not any(used.scale is True for used in layers.settings.values()))
    )
    if (widest := max(frame.shape[1] for frame in layers.values())) >= 20:
        choices.append(("layers.*.top_features", widest // 2))
    return choices


def _cell_choices(study: Study) -> Choices:
    n, width = study.prepared.points.iloc[:, : study.params.leiden.n_components].shape
    k = min(study.params.leiden.n_neighbors, most := min(n - 1, MAX_NEIGHBOURS))
    choices = [
        ("leiden.n_neighbors", other)
        for other in sorted({max(2 * k // 3, 2), other_count(k, most)} - {k})
    ]
    return [*choices, ("leiden.n_components", width // 2)] if width > 3 else choices


def _variant(study: Study, other: Params, seed: int) -> _Variant:
    same = other.model_dump(include={"layers"}) == study.params.model_dump(include={"layers"})
    methods: dict[str, dict[str, Any] | Clustering] = {}
    for key, opinion in study.clustering.opinions.items():
        section = registered(key).section
        before, after = (
            getattr(each, section).model_dump() if section else dict[str, Any]()
            for each in (study.params, other)
        )
        changes = {name: value for name, value in after.items() if value != before[name]}
        if changes or key == study.clustering.method:
            methods[key] = opinion.briefly(changes)
        elif same and other.integration.method == "auto":
            methods[key] = opinion
    return _Variant(
        study.prepared if same else study.data.prepared(other, study.layers),
        seed,
        methods,
        other.integration.n_clusters,
    )


def _layers(variant: _Variant) -> pd.Series:
    try:
        fits = [
            own
            if isinstance(own, Clustering)
            else registered(key).fit(variant.layers, seed=variant.seed, **own)
            for key, own in variant.methods.items()
        ]
    except TooFewWhole:
        return pd.Series(dtype=int)
    return at_level(
        variant.layers, best(variant.layers, fits), variant.n_clusters, nearest=True
    ).clusters


def _cells(points: np.ndarray, trial: tuple[Leiden, int]) -> np.ndarray:
    return CellRecipe(trial[0]).afresh(points, trial[1])


def _row(study: Study, key: str, value: Any) -> tuple[str, str, str]:
    used = {name: own for name, own, _ in walk(study.params)}
    used |= {name: choice.value for name, choice in chosen_values(study).items()}
    used |= study.clustering.chosen
    used["leiden.n_components"] = study.params.leiden.n_components or "all"
    keys = (
        [key.replace("*", layer) for layer in sorted(study.params.clustered)]
        if "*" in key
        else [key]
    )
    reported = " or ".join(dict.fromkeys(spell(used.get(name, "included")) for name in keys))
    return key, reported, spell(value)
