import numpy as np
import pandas as pd
import pytest

import analysis
from analysis.methods.audit import null
from analysis.methods.audit.sensitivity import weigh
from analysis.methods.clustering.snf import affinity, fuse
from analysis.methods.components import scores
from benchmarks.common import ari_with, cohort
from benchmarks.peers import snfpy_labels, snfpy_network
from benchmarks.simulate import clustered, unclustered
from tests.helpers import three_groups


@pytest.mark.parametrize("widths", [(5, 3), (80, 30)], ids=["narrow", "wide"])
def test_rotation_keeps_every_covariance_and_removes_the_groups(widths):
    layers, truth = clustered(0, n=60, k=2, shift=3, widths=widths)
    parts = [scores(frame.to_numpy()) for frame in layers.values()]
    before, after = np.hstack(parts), np.hstack(null.rotate(parts, 1))
    np.testing.assert_allclose(np.cov(after.T), np.cov(before.T), atol=2e-3)
    np.testing.assert_allclose(after.mean(0), 0, atol=1e-4)
    assert (
        abs(np.corrcoef(after[:, 0], truth)[0, 1])
        < 0.5
        < 0.9
        < abs(np.corrcoef(before[:, 0], truth)[0, 1])
    )


@pytest.mark.parametrize("method", ["gaudi", "snf", "leiden"])
def test_groups_are_supported_and_a_gradient_is_not(method):
    def audit(layers):
        fit = analysis.cluster(layers, method=method, n_seeds=3)
        assert fit.method == method
        return analysis.audit_clusters(layers, fit, n_null=19, n_boot=4), fit

    (groups, fit), (gradient, _) = (
        audit(layers := three_groups(90)[0]),
        audit(unclustered("gradient", 0, n=50)),
    )
    assert (groups.verdict, gradient.verdict) == ("supported", "not supported")
    assert analysis.null_test(layers, fit, n_null=19).p_value == 1 / 20


def test_a_layer_of_noise_contributes_nothing():
    layers, _ = three_groups(60)
    layers["protein"][:] = np.random.default_rng(0).normal(size=layers["protein"].shape)
    table = analysis.layer_contributions(layers, analysis.gaudi(layers, n_seeds=3)).set_index(
        "layer"
    )
    assert table.ari_alone["protein"] < 0.2 < 0.9 < table.ari_alone["rna"]
    assert table.ari_without["rna"] < 0.2 < 0.9 < table.ari_without["protein"]


def test_fusion_equals_snfpy():
    matrices = [frame.to_numpy() for frame in clustered(0, n=90, widths=(40, 20, 9))[0].values()]
    ours = fuse([affinity(matrix, 20, 0.5) for matrix in matrices], 20)
    np.testing.assert_allclose(ours, snfpy_network(matrices), rtol=1e-8)


def test_fusion_finds_snfpys_clusters_in_a_real_cohort(data):
    layers, _ = cohort("tcga_brca_mixomics")
    ours, theirs = analysis.snf(layers).clusters, pd.Series(snfpy_labels(layers))
    assert ours.nunique() == theirs.nunique()
    # scikit-learn normalises the eigenvectors in another way, which moves a few borderline samples.
    assert ari_with(theirs, ours) > 0.8


def test_a_choice_matters_only_beyond_what_seeds_do():
    reported = pd.Series(np.repeat([1, 2], 20))
    nudged, other = reported.mask(reported.index < 2, 2), pd.Series(np.tile([1, 2], 20))
    table = weigh(reported, [reported, nudged], {("a", "1", "2"): nudged, ("b", "1", "2"): other})
    assert table.matters.tolist() == [False, True]


def test_fusion_survives_a_layer_that_a_subsample_leaves_constant():
    layers, _ = three_groups(30)
    layers["mutation"] = pd.DataFrame({"TP53": np.arange(30) == 0}, layers["rna"].index)
    assert (
        analysis.cluster_stability(layers, analysis.snf(layers)).clusters.jaccard_mean.notna().all()
    )


def test_a_distant_cluster_of_exactly_min_pts_is_stable():
    layers, _ = three_groups(66)
    for frame in layers.values():
        frame.iloc[:9] = np.random.default_rng(0).normal(15, 1, frame.iloc[:9].shape)
    fit = analysis.gaudi(layers, n_seeds=3, min_pts=9, n_neighbors=6)
    smallest = analysis.cluster_stability(layers, fit).clusters.iloc[-1]
    assert (smallest.n, smallest.jaccard_mean) == (9, pytest.approx(1, abs=0.06))
