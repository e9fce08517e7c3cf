"""The verdict, on data whose answer is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import analysis
from analysis.methods.audit.gap import gap_p
from analysis.methods.audit.verdict import judge
from benchmarks import simulate
from benchmarks.common import ari_with, cohort
from tests.helpers import three_groups

PAIRS = {
    "gap": (0.2, 0.001, np.nan, np.nan),
    "shallow": (0.9, 0.3, 0.05, 0.2),
    "none": (1.3, 0.9, np.nan, np.nan),
}


@pytest.mark.parametrize(
    ("stable", "pairs", "beats_cloud", "overall", "merges"),
    [
        ("yy", {(1, 2): "gap"}, False, "supported", []),
        ("yn", {(1, 2): "gap"}, True, "partly supported", []),
        ("nn", {(1, 2): "gap"}, True, "not supported", []),
        ("yy", {(1, 2): "shallow"}, True, "partly supported", []),
        ("yy", {(1, 2): "shallow"}, False, "not supported", [[1, 2]]),
        ("yyy", {(1, 2): "none", (1, 3): "gap", (2, 3): "gap"}, True, "partly supported", [[1, 2]]),
        (
            "yyy",
            {(1, 2): "none", (2, 3): "none", (1, 3): "gap"},
            True,
            "not supported",
            [[1, 2, 3]],
        ),
        (
            "yyy",
            {(1, 2): "none", (2, 3): "none", (1, 3): "shallow"},
            True,
            "not supported",
            [[1, 2, 3]],
        ),
    ],
)
def test_the_rule(stable, pairs, beats_cloud, overall, merges):
    table = pd.DataFrame(
        [(*pair, *PAIRS[kind], (), False) for pair, kind in pairs.items()],
        columns=[
            "cluster_a",
            "cluster_b",
            "gap_ratio",
            "p_gap",
            "p_cloud",
            "excess",
            "accused",
            "singly",
        ],
    )
    flags = pd.Series([flag == "y" for flag in stable], range(1, len(stable) + 1))
    found = judge(flags, table, beats_cloud)
    assert (found.overall, found.merges) == (overall, merges)


@pytest.mark.parametrize("counts", [(30, 8, 20), (12, 11, 50), (20, 30, 20)])
def test_the_gaps_p_value_is_the_likelihood_ratios(counts):
    def deviance(logs):
        means = np.exp([logs[0], logs.mean(), logs[1]])
        return (
            2 * (stats.poisson.logpmf(counts, counts) - stats.poisson.logpmf(counts, means)).sum()
        )

    root = np.sqrt(optimize.minimize(deviance, np.array([3.0, 3.0])).fun)
    sign = np.sign(counts[1] ** 2 - counts[0] * counts[2])
    assert gap_p(np.array(counts, float)) == pytest.approx(stats.norm.cdf(sign * root), rel=1e-4)


def judged(layers, labels=None, **declared):
    fit = analysis.fused_leiden(layers) if labels is None else labels
    return analysis.audit_clusters(layers, fit, n_null=19, n_boot=8, **declared)


@pytest.mark.parametrize("kind", simulate.NO_SUBTYPES)
def test_nothing_is_claimed_without_subtypes(kind):
    layers = analysis.prepare(simulate.without_subtypes(kind, 200))
    assert judged(layers, analysis.snf(layers)).verdict == "not supported"


def test_a_trajectory_is_a_continuum():
    found = judged(analysis.prepare(simulate.without_subtypes("a curved trajectory", 200)))
    assert (found.verdict != "supported", found.continuum) == (True, True)


@pytest.mark.parametrize(
    ("kind", "left_in"),
    [("sex", {"sex_linked": "keep"}), ("loading", {"normalise": "none"})],
)
def test_a_technical_split_that_is_left_in_is_named(kind, left_in):
    layers = analysis.prepare(simulate.without_subtypes(kind, 0), **left_in)
    found = judged(layers, analysis.snf(layers, n_clusters=2))
    assert set(found.clusters.verdict) == {"confounded"}
    assert kind in set(found.causes.kind[found.causes.explains != ""])


def test_a_batch_is_blamed_only_if_it_follows_the_clusters():
    layers, truth = three_groups(60)
    unrelated = pd.Series(np.arange(60) % 4, truth.index).astype(str)
    assert judged(layers, batch=truth.astype(str)).verdict == "not supported"
    assert judged(layers, batch=unrelated).verdict == "supported"


def test_given_labels_can_be_names_with_some_missing_and_a_cut_class_is_merged():
    layers, truth = three_groups(120)
    names = truth.map({0: "basal", 1: "luminal", 2: "normal"})
    assert judged(layers, names.mask(np.arange(120) % 9 == 0)).verdict == "supported"
    cut = names.mask(
        (truth == 0) & (layers["rna"].rna_0 > layers["rna"].rna_0[truth == 0].median()), "basal B"
    )
    advice = judged(layers, cut).pairs.advice
    assert set(advice) in ({"", "merge basal and basal B"}, {"", "merge basal B and basal"})
    shuffled = names.sample(frac=1, random_state=0).set_axis(names.index)
    assert judged(layers, shuffled).verdict == "not supported"


def test_the_halves_of_a_long_group_are_compared_though_other_groups_lie_nearer():
    random, labels = np.random.default_rng(0), np.repeat([1, 3, 4], [200, 50, 50])
    points = random.normal(size=(300, 6))
    points[:200, 0] *= 14
    points[200:, 1] += np.where(labels[200:] == 3, 8, -8)
    labels[(labels == 1) & (points[:, 0] > 0)] = 2
    assert judged({"a": pd.DataFrame(points)}, pd.Series(labels)).merges == [[1, 2]]


def test_the_tree_offers_the_level_that_holds():
    layers, truth = three_groups(90)
    fit = analysis.snf(layers, n_clusters=5)
    tree = analysis.cluster_tree(layers, fit)
    assert tree.table.n_clusters[tree.table.holds].max() == 3
    assert ari_with(truth, tree.labels[3]) == 1
    assert analysis.cluster(layers, n_seeds=2, n_clusters=2).clusters.max() == 2


def test_two_kinds_of_oesophageal_cancer_are_found_and_supported(data):
    layers, truth = cohort("tcga_esca")
    fit = analysis.cluster(layers, n_seeds=3)
    assert ari_with(truth, fit.clusters) > 0.85
    assert analysis.audit_clusters(layers, fit).verdict == "supported"


def test_a_cluster_that_holds_two_groups_is_pointed_out():
    layers, truth = three_groups(90)
    layers = analysis.prepare(layers)
    fits = (analysis.cluster(layers, labels=t + 1, n_seeds=1) for t in (truth.clip(upper=1), truth))
    assert [analysis.cluster_tree(layers, fit).divisible for fit in fits] == [2, None]
