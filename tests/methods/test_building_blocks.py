import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, silhouette_score

from analysis.compute.tasks import derive_seeds
from analysis.methods import neighbours
from analysis.methods.clustering import consensus, embedding
from analysis.methods.clustering.density import assign_noise, hdbscan_labels, silhouette
from analysis.methods.partitions import adjusted_rand, agreement, by_falling_size
from analysis.methods.stability import Draw, band, score_draws, subsample
from tests.helpers import ROOT

seeds = st.integers(0, 10**6)


def test_hdbscan_equals_r():
    cases = pd.read_csv(ROOT / "tests/oracle/hdbscan_r.csv").groupby("case")
    scores = [
        adjusted_rand_score(
            case.cluster, hdbscan_labels(case[["x", "y"]].to_numpy(), int(case.min_pts.iloc[0]))
        )
        for _, case in cases
    ]
    assert len(scores) == 30
    assert sum(score == 1 for score in scores) >= 20


@given(seeds)
def test_ari_and_silhouette_equal_scikit_learn(seed):
    random = np.random.default_rng(seed)
    first, second = random.integers(5, size=(2, 30))
    points = random.normal(size=(30, 2))
    assert adjusted_rand(first, second) == pytest.approx(adjusted_rand_score(first, second))
    assert silhouette(points, first) == pytest.approx(
        silhouette_score(points[first > 0], first[first > 0])
    )


def test_labels_by_hand():
    assert by_falling_size(np.array([0, 7, 3, 3, 0, 0, 0])).tolist() == [0, 2, 1, 1, 0, 0, 0]
    assert agreement(np.ones(5, int), np.ones(5, int)) == 0
    points = np.array([[0.0], [1], [2], [10], [9]])
    assert assign_noise(points, np.array([1, 1, 0, 2, 0])).tolist() == [1, 1, 1, 2, 2]


@given(seeds)
def test_jaccards_equal_a_calculation_with_sets(seed):
    random = np.random.default_rng(seed)
    reference = by_falling_size(random.integers(4, size=25))
    draws = [
        Draw(drawn, random.integers(4, size=len(drawn)))
        for drawn in (subsample(25, 0.6, seed + n) for n in range(3))
    ]
    found = score_draws(reference, draws)
    for row, (drawn, labels) in enumerate(draws):
        for cluster in range(1, reference.max() + 1):
            ours = set(np.flatnonzero(reference == cluster)) & set(drawn)
            theirs = [set(drawn[labels == label]) for label in set(labels) - {0}]
            best = (
                max(len(ours & other) / len(ours | other) for other in theirs) if ours else np.nan
            )
            assert found.jaccards[row, cluster - 1] == pytest.approx(best, nan_ok=True)


def test_sample_stability_by_hand():
    reference = np.array([1, 1, 1, 2, 2, 0, 3])
    draws = [
        Draw(np.arange(6), np.array([5, 5, 4, 4, 4, 4])),
        Draw(np.arange(4), np.array([1, 1, 1, 0])),
    ]
    found = score_draws(reference, draws)
    assert found.per_sample.tolist() == pytest.approx(
        [1, 1, 0.5, 0.5, 1, np.nan, np.nan], nan_ok=True
    )
    assert found.clusters.band.tolist() == ["stable", "dissolved", "no evidence"]
    assert [band(mean) for mean in (0.85, 0.75, 0.6, 0.59)] == [
        "highly stable",
        "stable",
        "uncertain",
        "dissolved",
    ]


def test_more_replicates_extend_fewer():
    assert derive_seeds(1, "a", 9)[:4] == derive_seeds(1, "a", 4)
    assert not set(derive_seeds(1, "a", 9)) & {*derive_seeds(1, "b", 9), *derive_seeds(2, "a", 9)}


def test_graphs_equal_scanpys_exact_ones():
    import scanpy
    from anndata import AnnData

    points = np.random.default_rng(0).normal(size=(300, 20)).astype(np.float32)
    drawn = subsample(300, 0.6, 0)
    adata = AnnData(points[drawn])
    scanpy.pp.neighbors(adata, n_neighbors=15, use_rep="X")
    # So narrow a first search leaves many rows short, which must be searched again.
    ours = neighbours.connectivities(
        neighbours.restrict(points, neighbours.search(points, 24), drawn, 15)
    )
    assert abs(ours - adata.obsp["connectivities"]).max() < 1e-4


def test_identical_points_list_themselves_first():
    found = neighbours.search(np.zeros((30, 12)), 5).indices
    assert found[:, 0].tolist() == list(range(30))
    assert all(len(set(row)) == 5 for row in found)


def test_the_layout_is_umap_learns_with_min_dist_001():
    import umap

    points = np.random.default_rng(0).normal(size=(60, 10)).astype(np.float32)
    a, b = embedding.curve(0.01)
    assert (a, b) == pytest.approx((1.8956, 0.8006), abs=1e-3)
    found = neighbours.search(points, 15)
    with pytest.warns(UserWarning):
        reference = umap.UMAP(
            a=a, b=b, random_state=3, precomputed_knn=tuple(found), compatibility_layout=True
        ).fit_transform(points)
    ours = embedding.layout(points, neighbours.connectivities(found), 2, 0.01, 3)
    np.testing.assert_array_equal(ours, reference)


def test_alignment_undoes_turns_and_flips_and_keeps_the_units():
    points = np.random.default_rng(0).exponential(size=(40, 2)) * [5, 1]
    aligned = embedding.align(np.stack([points, points @ [[0.6, 0.8], [0.8, -0.6]] + 7]), 1)
    np.testing.assert_allclose(aligned[0], aligned[1], atol=1e-9)
    assert aligned[0].var(0).sum() == pytest.approx(points.var(0).sum())


def test_consensus_takes_the_majority_with_or_without_landmarks(monkeypatch):
    random = np.random.default_rng(0)
    truth = np.repeat([1, 2, 3, 0], [150, 100, 45, 5])
    runs = np.stack(
        [
            np.where(random.random(300) < 0.05, 0, np.append(0, random.permutation(3) + 1)[truth])
            for _ in range(15)
        ]
    )
    assert consensus.consensus_labels(runs, 5).tolist() == truth.tolist()
    monkeypatch.setattr(consensus, "LANDMARKS", 60)
    assert consensus.consensus_labels(runs, 5).tolist() == truth.tolist()
