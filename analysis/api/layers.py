"""Clustering and auditing layers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from analysis.compute.tasks import run_tasks
from analysis.data.prepare.kinds import MIN_NORMALISED
from analysis.data.prepare.layers import Layers
from analysis.data.samples.variables import by_sample
from analysis.errors import InputError
from analysis.methods.audit import findings, repeats
from analysis.methods.audit.causes import FEWEST_PATIENTS, Cause, outliers
from analysis.methods.audit.levels import FINER, Tree, grow_tree
from analysis.methods.audit.null import NullTest, against_rotations
from analysis.methods.clustering import choice
from analysis.methods.clustering.base import Clustering, as_clusters
from analysis.methods.clustering.given import given
from analysis.methods.components import as_matrices, fitted_frames, layer_scores, leading
from analysis.methods.stability import Stability
from analysis.params.settings import FEWEST_NULLS, SEED, Audit, Integration, checked_seed

type Frames = Mapping[str, pd.DataFrame]

# Smaller differences make no clusters. Loading and sex are in log2, and gaps are a share.
_MARGINS = {"loading": 1, "missing": 0.03, "sex": 3}


def cluster_layers(
    layers: Frames, *, seed: int = SEED, labels: Any = None, **sections: Any
) -> Clustering:
    asked = Integration.of(own := sections.get("integration", {}))
    sections["integration"] = {**own, "method": "auto", "n_clusters": "auto"}
    opinions = choice.every_opinion(layers, checked_seed(seed), sections, asked.method)
    if labels is not None:
        fused = opinions["leiden"]
        found = given(by_sample(labels, fused.clusters.index, "labels"), fused.draw, seed)
    else:
        found = opinions.get(asked.method) or choice.best(layers, list(opinions.values()))
    found = at_level(layers, found, asked.n_clusters)
    return choice.compared(found, opinions, layers)


def tree_of_layers(
    layers: Frames, fit: Clustering, *, patient: pd.Series | None = None, finest: int = 0
) -> Tree:
    matrices = layer_scores(fitted_frames(layers, fit.clusters))
    return grow_tree(
        leading(matrices),
        fit.clusters,
        patients_of(matrices, fit.clusters.index, patient),
        max(FINER, finest - fit.clusters.max()),
    )


def at_level(
    layers: Frames, fit: Clustering, wanted: int | str, *, nearest: bool = False
) -> Clustering:
    """Take the level of the tree that has this many clusters."""
    if isinstance(wanted, str) or wanted == fit.clusters.max():
        return fit
    levels = tree_of_layers(layers, fit, finest=wanted).labels
    n_clusters = (
        int(levels.columns[np.abs(levels.columns - wanted).argmin()]) if nearest else wanted
    )
    if n_clusters not in levels:
        raise InputError(
            f"integration.n_clusters is {n_clusters}, but the tree's levels have "
            f"{levels.columns.min()} to {levels.columns.max()} clusters. Take one of those."
        )
    how = (
        "merged, shallowest gap first,"
        if n_clusters < fit.clusters.max()
        else "split, clearest gap first,"
    )
    return Clustering(
        method=fit.method,
        name=fit.name,
        description=f"{fit.description} Its {fit.clusters.max()} clusters were {how} into "
        f"{n_clusters}.",
        clusters=as_clusters(levels[n_clusters].to_numpy(), levels.index),
        draw=fit.draw,
        recipe=fit.recipe,
        again=fit.again,
        settings=fit.settings,
        sweep_labels=levels,
        seed=fit.seed,
    )


def audit_layers(
    layers: Frames,
    clusters: Any,
    *,
    batch: Any = None,
    patient: Any = None,
    sex: Any = None,
    seed: int | None = None,
    **settings: Any,
) -> findings.Findings:
    chosen = Audit.of(settings)
    samples, frames = as_matrices(layers)
    if not isinstance(clusters, Clustering):
        clusters = given(by_sample(clusters, samples, "labels"), pd.DataFrame, SEED)
    fit = clusters if seed is None else replace(clusters, seed=checked_seed(seed))
    matrices = layer_scores(fitted_frames(frames, fit.clusters))
    patients = patients_of(matrices, samples, patient)
    causes = declared_causes(samples, batch=batch, sex=sex)
    causes += _recorded_causes(layers, frames)
    sizes = pd.Series(patients, samples).groupby(fit.clusters)
    few = sizes.transform("nunique") < FEWEST_PATIENTS
    [far] = run_tasks("Outliers", outliers, [leading(matrices)])
    causes.append(
        Cause(
            "outliers", "a few outliers", (few & (sizes.transform("size") < FEWEST_PATIENTS)) | far
        )
    )
    causes.append(
        Cause(
            "repeats",
            "repeated samples of a few patients",
            few & (sizes.transform("size") >= FEWEST_PATIENTS),
        )
    )
    return findings.audit(matrices, fit, patients, causes, chosen)


def declared_causes(samples: pd.Index, **columns: pd.Series | None) -> list[Cause]:
    found = {
        kind: by_sample(values, samples, kind)
        for kind, values in columns.items()
        if values is not None
    }
    return [
        Cause(kind, kind if values.name in (None, kind) else f"{kind} ({values.name})", values)
        for kind, values in found.items()
    ]


def _recorded_causes(layers: Frames, frames: Frames) -> list[Cause]:
    """List what the layers themselves, and the record of their preprocessing, could show."""
    causes = []
    for at, (name, frame) in enumerate(frames.items()):
        if (lacks := frame.iloc[:, 0].isna()).any():
            causes.append(Cause("layer", f"who has {name}", lacks.astype(str)))
        record = layers.fitted.get(name) if isinstance(layers, Layers) else None
        if frame.shape[1] >= MIN_NORMALISED and (
            not record or record.settings.kind not in ("calls", "proportions", "components")
        ):
            level = frame.sum(axis=1, skipna=False) / np.sqrt(frame.shape[1])
            causes.append(
                Cause(
                    "loading",
                    f"a shift of all the features of {name}",
                    level,
                    layer=at,
                    is_axis=True,
                )
            )
        if record and isinstance(layers, Layers):
            quality = layers.quality[name].reindex(frame.index)
            for kind, text, layer in (
                ("loading", "depth or loading in", at),
                ("missing", "the share of missing values in", at),
                ("sex", "sex, by the sex-linked genes of", None),
            ):
                if quality[kind].nunique() > 1:
                    causes.append(
                        Cause(kind, f"{text} {name}", quality[kind], _MARGINS[kind], layer)
                    )
    return causes


def null_test(layers: Frames, fit: Clustering, **settings: int) -> NullTest:
    """Compare the data's modularity with that of `n_null` rotations of it, from the fit's seed.

    It rejects "one Gaussian cloud" and nothing more. Failing to reject does not show that there
    are no groups.
    """
    if not (n_null := Audit.of(settings).n_null):
        raise InputError(f"n_null is 0, and a test needs replicates. Use {FEWEST_NULLS} or more.")
    matrices = layer_scores(fitted_frames(layers, fit.clusters))
    return against_rotations(
        leading(matrices), patients_of(matrices, fit.clusters.index, None), n_null, fit.seed
    )


def cluster_stability(layers: Frames, fit: Clustering, **settings: Any) -> Stability:
    """Cluster `n_boot` subsamples again, each a share `frac` of the patients."""
    chosen, matrices = Audit.of(settings), layer_scores(fitted_frames(layers, fit.clusters))
    patients = patients_of(matrices, fit.clusters.index, None)
    return findings.subsample_stability(matrices, fit, patients, chosen.n_boot, chosen.frac)


def patients_of(
    matrices: list[np.ndarray], samples: pd.Index, declared: pd.Series | None
) -> np.ndarray:
    [found] = run_tasks("Near-duplicates", repeats.near_duplicates, [matrices])
    return repeats.joined(
        found, None if declared is None else by_sample(declared, samples, "patient", fold=False)
    )
