"""Patients who lack a layer, the classifier, and validation cohorts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import analysis
from analysis.api.classifier import Classifier
from analysis.data.examples import simulated_cohort
from analysis.methods.audit.null import rotate
from analysis.methods.clustering.choice import modularities
from benchmarks.common import ari_with, cohort, raw_layers, subtypes
from benchmarks.simulate import clustered, unclustered
from tests.helpers import three_groups

pytestmark = pytest.mark.xdist_group("new samples")


@pytest.fixture(scope="module")
def study():
    """A study of 90 samples, its classifier, and 60 more samples with their true clusters."""
    raw, truth = three_groups(150, (150, 20))
    raw = {name: frame + 8 for name, frame in raw.items()}
    layers = analysis.prepare({name: frame[:90] for name, frame in raw.items()})
    fit = analysis.fused_leiden(layers)
    expected = truth[90:].map(fit.clusters.groupby(truth).first())
    new = {name: frame[90:] for name, frame in raw.items()}
    return layers, fit, analysis.fit_classifier(layers, fit), new, expected


@pytest.mark.parametrize("method", ["gaudi", "snf", "leiden"])
def test_patients_who_lack_a_layer_are_kept_and_placed(method):
    raw, truth = three_groups(75)
    raw = {"rna": raw["rna"][10:], "protein": raw["protein"][:-12]}
    layers = analysis.prepare(raw)
    assert ari_with(truth, analysis.cluster(layers, method=method, n_seeds=3).clusters) > 0.9
    assert layers["rna"][:10].isna().all(axis=None)
    assert len(analysis.prepare(raw, missing_layers="drop")["rna"]) == 53


def test_only_complete_patients_decide_between_methods():
    raw, _ = three_groups(75)
    layers = analysis.prepare({"rna": raw["rna"][10:], "protein": raw["protein"]})
    fit = analysis.fused_leiden(layers)

    def moved(rows):
        return replace(fit, clusters=fit.clusters.mask(np.isin(range(75), rows), 1))

    own, lacking, complete = modularities(layers, [fit, moved(range(10)), moved(range(10, 20))])
    assert own == lacking > complete


def test_a_samples_cluster_depends_on_nothing_but_itself(study, tmp_path):
    _, _, classifier, new, expected = study
    together = analysis.assign(classifier, new)
    assert (together.cluster == expected).all()
    alone = analysis.assign(
        classifier, {name: frame.iloc[[7], ::-1] for name, frame in new.items()}
    )
    pd.testing.assert_frame_equal(alone, together.iloc[[7]])
    classifier.save(tmp_path / "stored")
    stored = analysis.assign(Classifier.load(tmp_path / "stored"), new)
    pd.testing.assert_frame_equal(stored, together, rtol=1e-4)


def test_another_scale_and_absent_features_do_no_harm(study):
    _, _, classifier, new, expected = study
    other_platform = 100 * 2 ** new["rna"].iloc[:, 40:].rename(columns=str.upper)
    assert (analysis.assign(classifier, {"rna": other_platform}).cluster == expected).mean() > 0.95


def test_strangers_get_no_cluster_and_too_few_features_are_refused(study):
    _, _, classifier, new, _ = study
    rna = new["rna"]
    noise = pd.DataFrame(np.random.default_rng(0).normal(8, 2, rna.shape), rna.index, rna.columns)
    assert (analysis.assign(classifier, {"rna": noise}).cluster == 0).mean() > 0.9
    with pytest.raises(analysis.InputError, match="rna: has 3 of the classifier's"):
        analysis.assign(classifier, {"rna": rna.iloc[:, :3]})


def test_cross_validation_is_not_flattered_by_the_choice_of_features():
    layers = analysis.prepare(unclustered("noise", 0))
    labels = pd.Series(np.arange(120) % 2 + 1, layers["layer0"].index)
    fit = analysis.cluster(layers, labels=labels, n_seeds=1)
    assert (analysis.fit_classifier(layers, fit).held_out == fit.clusters).mean() < 0.65


def test_only_the_same_clusters_replicate_and_shared_patients_are_left_out(study):
    layers, fit, classifier, new, _ = study
    again = {
        name: f[:4].add(8).rename("copy of {}".format)
        for name, f in three_groups(150, (150, 20))[0].items()
    }
    cohort = {n: pd.concat([new[n], again[n]]).rename(columns=str.upper) for n in new}
    found = analysis.validate(layers, fit, cohort)
    assert (found.verdict, len(found.in_both), len(found.assignments)) == ("replicated", 4, 60)
    other = {
        name: f.rename("n{}".format) + 8 for name, f in three_groups(60, (150, 20), 5)[0].items()
    }
    assert analysis.validate(layers, fit, other, classifier=classifier).verdict == "not replicated"


def test_two_slices_of_one_cluster_do_not_replicate():
    raw = [{"rna": simulated_cohort(seed, 300, f"C{seed}")[0]["rna"]} for seed in (0, 1)]
    layers, truth = analysis.prepare(raw[0]), simulated_cohort(0, 300, "C0")[1].subtype
    fast = layers["rna"].filter(like="GROWTH").mean(axis=1) > 0
    fit = analysis.cluster(layers, labels=truth.mask(fast & (truth == "A"), "A2"), n_seeds=1)
    table = analysis.validate(layers, fit, raw[1]).clusters
    assert set(table.cluster[table.replicated].map(fit.names)) == {"B", "C"}


def test_a_gradient_along_the_same_markers_does_not_replicate():
    raw, _ = clustered(0, n=400, k=2, shift=0.8, widths=(200,))
    layers = analysis.prepare({"rna": raw["layer0"][:100]})
    [smeared] = rotate([raw["layer0"][100:].to_numpy()], 0)
    cohort = {"rna": pd.DataFrame(smeared).rename("new{}".format)}
    found = analysis.validate(layers, analysis.fused_leiden(layers), cohort)
    assert (found.assignments.cluster == 0).sum() > 20  # the middle, which must leave no gap
    assert (found.verdict, found.clusters.markers_agree.min() > 0.9) == ("not replicated", True)


def test_a_lone_patients_values_cannot_be_worked_out_from_the_classifier():
    raw, truth = three_groups(60)
    lone, *others = truth.index[truth == 0]
    means = []
    for change in (0, 1):
        protein = raw["protein"].drop(others)
        protein.loc[lone] += change
        layers = analysis.prepare(raw | {"protein": protein})
        classifier = analysis.fit_classifier(layers, analysis.fused_leiden(layers))
        means.append(classifier.layers["protein"].mean.sort_index())
    pd.testing.assert_series_equal(*means, rtol=0, atol=1e-4)


def test_golubs_second_cohort_is_assigned(data):
    layers, truth = cohort("golub")
    classifier = analysis.fit_classifier(layers, analysis.cluster(layers, labels=truth, n_seeds=1))
    found = analysis.assign(classifier, raw_layers("golub_validation"))["name"]
    assert (found == subtypes("golub_validation")[found.index]).mean() >= 0.85
