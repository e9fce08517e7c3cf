"""Fitting a study's classifier, and looking for its clusters in another cohort."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from analysis.api.classifier import Classifier, symbols
from analysis.api.layers import patients_of
from analysis.compute.tasks import run_tasks
from analysis.data.prepare.kinds import MIN_NORMALISED
from analysis.data.prepare.layers import Layers, prepare
from analysis.data.read.ids import look_up, tcga_patient
from analysis.errors import InputError, examples
from analysis.limits import MIN_SAMPLES
from analysis.methods import classify
from analysis.methods.audit import replication
from analysis.methods.audit.gap import LEVEL, measure_gaps, neighbouring_pairs
from analysis.methods.audit.sensitivity import best_matches, shared_ari
from analysis.methods.clustering.base import Clustering, TooFewWhole, registered
from analysis.methods.components import as_matrices, fitted_frames, layer_scores, leading
from analysis.methods.partitions import NOISE
from analysis.params.settings import ALPHA

type Frames = Mapping[str, pd.DataFrame]


def fit_classifier(
    layers: Frames, fit: Clustering, *, patient: pd.Series | None = None
) -> Classifier | None:
    """Fit and cross-validate a classifier of the clusters. It is None with fewer than two."""
    frames, labels = fitted_frames(layers, fit.clusters), fit.clusters
    steps = {name: layers.fitted[name] for name in frames} if isinstance(layers, Layers) else {}
    values = _unscaled(layers, frames)
    ranked = [
        name
        for name, frame in frames.items()
        if frame.shape[1] >= MIN_NORMALISED
        and (name not in steps or steps[name].settings.kind not in ("calls", "components"))
    ]
    patients = patients_of(layer_scores(frames), labels.index, patient)
    signatures, held_out = classify.fit_signatures(
        values, labels, patients, ranked, classify.SIGNATURE
    )
    if not signatures:
        return None
    # A lab measures one kind of molecule, so the short signature is of the most telling layer.
    best = max(signatures, key=lambda name: signatures[name].sharpness)
    short, predicted = classify.fit_signatures(
        {best: values[best]}, labels, patients, ranked, classify.SHORT_SIGNATURE
    )
    centroids = short[best].centroids
    table = pd.DataFrame(
        {"layer": best, "feature": centroids.index, "cluster": centroids.idxmax(axis=1).to_numpy()}
    )
    table = table.join(centroids.add_prefix("mean_in_").reset_index(drop=True)).sort_values(
        "cluster", kind="stable", ignore_index=True
    )
    names = {int(c): fit.names.get(c, str(c)) for c in centroids.columns}
    return Classifier(signatures, steps, names, held_out, predicted, table)


def _unscaled(layers: Frames, frames: Frames) -> dict[str, pd.DataFrame]:
    """Undo the centring of each feature, since a sample's ranks rest on the features' levels."""
    if not isinstance(layers, Layers):
        return dict(frames)
    kept = {name: layers.fitted[name].features.loc[frame.columns] for name, frame in frames.items()}
    return {name: frame * kept[name].divisor + kept[name].centre for name, frame in frames.items()}


@dataclass(frozen=True)
class Validation:
    """`verdict` is "replicated", "partly replicated" or "not replicated", and `clusters` says why.

    `ari` sets the `assignments` against clustering the cohort afresh. `in_both` lists the samples
    that were left out for being in the study too.
    """

    verdict: str
    clusters: pd.DataFrame
    pairs: pd.DataFrame
    assignments: pd.DataFrame
    ari: float
    in_both: list[str]


def validate(
    layers: Frames,
    fit: Clustering,
    cohort: Frames,
    *,
    classifier: Classifier | None = None,
    centre: bool = False,
    per_layer: Mapping[str, Mapping[str, Any]] | None = None,
) -> Validation:
    """Assign another cohort's raw layers, and say for each cluster whether it is found again.

    For its tests the cohort is scaled and cut down as the study was, unless `per_layer` says else.
    """
    if (classifier := classifier or fit_classifier(layers, fit)) is None:
        raise InputError("There are fewer than two clusters to look for in another cohort.")
    if not (usable := {name: cohort[name] for name in cohort if name in classifier.layers}):
        raise InputError(
            "The validation cohort has none of the classifier's layers: "
            f"{examples(classifier.layers)}."
        )
    alike = {
        name: used.model_dump(include={"scale", "top_features"})
        for name, used in (layers.settings if isinstance(layers, Layers) else {}).items()
    }
    own = prepare(
        usable,
        {name: {**alike.get(name, {}), **(per_layer or {}).get(name, {})} for name in usable},
    )
    samples, frames = as_matrices(own)
    raw = classifier.values({name: cohort[name] for name in frames})
    spelled = look_up(samples, next(iter(raw.values())).index)
    values = {
        name: frame.reindex(samples.map(spelled)).set_axis(samples) for name, frame in raw.items()
    }
    fitted = fitted_frames(layers, fit.clusters)
    in_both = _in_both(_unscaled(layers, fitted), own, fit.clusters.index)
    if len(samples) - in_both.sum() < MIN_SAMPLES:
        raise InputError(
            f"{in_both.sum()} of the validation cohort's {len(samples)} samples are in the study "
            f"too, and it takes {MIN_SAMPLES} others. Give a cohort of other patients."
        )
    values, frames = (
        {name: frame[~in_both] for name, frame in part.items()} for part in (values, frames)
    )
    assigned = classifier.clusters(values, centre=centre)
    signatures = {
        name: replace(classifier.layers[name], least_fit=-1, least_lean=-1) for name in values
    }
    # The tests keep the samples that fit none. Many lie between clusters, and would leave a gap.
    nearest = classify.assign(signatures, values, centre=centre).cluster
    labels = nearest.to_numpy()
    [table] = run_tasks(
        "Replication", replication.evidence, [values], signatures, labels, centre, fit.seed
    )
    table.insert(1, "n", assigned.cluster.value_counts().reindex(table.cluster, fill_value=0).array)
    # A long group's middle can go to a third cluster, so that its halves no longer touch.
    in_study = neighbouring_pairs(leading(layer_scores(fitted)), fit.clusters.to_numpy())
    pairs = _gaps(layer_scores(frames), nearest, in_study)
    by_cluster = pairs.melt(["gap_ratio", "separated"], ["cluster_a", "cluster_b"]).groupby("value")
    table["largest_gap_ratio"] = table.cluster.map(by_cluster.gap_ratio.max()).astype(float)
    table["separated"] = table.cluster.map(by_cluster.separated.all()).eq(True)
    try:
        afresh = (
            registered(fit.method if fit.method != "given" else "leiden")
            .fit(frames, seed=fit.seed)
            .clusters
        )
    except TooFewWhole:
        afresh = registered("leiden").fit(frames, seed=fit.seed).clusters
    table["jaccard_afresh"] = table.cluster.map(best_matches(assigned.cluster, afresh)).fillna(0)
    table["replicated"] = replication.is_replicated(table, pairs)
    verdict = (
        "replicated"
        if table.replicated.all()
        else "partly replicated"
        if table.replicated.any()
        else "not replicated"
    )
    ari = shared_ari(assigned.cluster[assigned.cluster != NOISE], afresh)
    return Validation(verdict, table, pairs, assigned, ari, list(samples[in_both]))


def _gaps(
    matrices: list[np.ndarray], clusters: pd.Series, in_study: list[tuple[int, int]]
) -> pd.DataFrame:
    """Test the neighbours, here or in the study, that have enough samples.

    The labels were not fitted to this cohort, so a shallow gap is evidence too.
    """
    labels, brief = clusters.to_numpy(), leading(matrices)
    patients = patients_of(matrices, clusters.index, None)
    pairs = {*neighbouring_pairs(brief, labels), *(p for p in in_study if np.isin(p, labels).all())}
    gaps = measure_gaps(brief, labels, patients, sorted(pairs))
    return pd.DataFrame(
        [
            (*pair, gap.ratio, gap.p, gap.p <= ALPHA, gap.p <= LEVEL)
            for pair, gap in gaps.items()
            if len(gap.positions)
        ],
        columns=["cluster_a", "cluster_b", "gap_ratio", "p_gap", "distinct", "separated"],
    ).astype({"distinct": bool, "separated": bool, "gap_ratio": float})


def _in_both(study: Frames, cohort: Layers, ids: pd.Index) -> np.ndarray:
    """Find the cohort's samples that are the study's, by their values or by a telling id."""
    samples, frames = as_matrices(cohort)
    first, second = (
        {name: frame.T.groupby(symbols(frame.columns)).first().T for name, frame in side.items()}
        for side in (_unscaled(cohort, frames), study)
    )
    similarity = replication.similarity(first, second)
    namesake = ids.get_indexer(samples.map(look_up(samples, ids)))
    same = replication.same_patients(similarity, namesake)
    patients = set(ids.map(tcga_patient)) - {None}
    return np.asarray(same | samples.map(tcga_patient).isin(patients))
