import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad

import analysis
from analysis.methods.clustering import leiden
from benchmarks.common import ari_with, cells
from benchmarks.simulate import elongated_cloud
from tests.helpers import counts


def blobs():
    random = np.random.default_rng(0)
    points = random.normal(0, 4, (3, 10))[np.arange(150) % 3] + random.normal(size=(150, 10))
    obs = pd.DataFrame(index=[f"c{number}" for number in range(150)])
    return AnnData(obs=obs, obsm={"X_pca": points})


def test_blobs_are_recommended_and_their_slices_are_not():
    sweep = analysis.leiden_stability(blobs(), [0.01, 0.5, 3], seed=0)
    assert sweep.recommended == 0.5
    assert sweep.summary.n_clusters[1] == 3
    assert sweep.summary.min_cluster_stability[2] < 0.75
    assert "Resolution 0.5 is recommended" in repr(sweep)
    assert "The next, 3, has" in sweep.conclusion


def test_only_settled_resolutions_stop_halfway(monkeypatch):
    def summary(**settings):
        return analysis.leiden_stability(blobs(), [0.5, 3, 4], n_null=0, **settings).summary

    whole = summary()
    monkeypatch.setattr(leiden, "STOP_EARLY_CELLS", 100)
    short = summary()
    assert (whole.n_subsamples.tolist(), short.n_subsamples.tolist()) == ([20] * 3, [10, 10, 20])
    assert short.qualifies.tolist() == whole.qualifies.tolist() == [True, False, False]
    close = summary(threshold=float(short.min_cluster_stability[1]))
    assert close.n_subsamples.tolist() == [10, 20, 20]


def test_one_cloud_is_not_split_although_its_slices_are_stable():
    tested, untested = (
        [
            analysis.leiden_stability(
                elongated_cloud(seed, 500), [0.1, 0.2], seed=seed, n_null=n_null
            ).recommended
            for seed in range(4)
        ]
        for n_null in (19, 0)
    )
    assert tested == [None] * 4
    assert any(untested)


def test_the_draw_that_starts_the_partition_does_not_score_it():
    noise = np.random.default_rng(0).normal(size=(400, 20))
    sweep = analysis.leiden_stability(noise, [1], n_boot=1, n_null=0)
    assert sweep.summary.median_cluster_stability.item() < 0.5
    assert sweep.per_cell[1].count() == 320


def test_the_order_of_cells_and_the_other_resolutions_change_nothing():
    adata, quick = blobs(), {"n_boot": 4, "n_null": 0}
    first = analysis.leiden_stability(adata, [2], **quick)
    second = analysis.leiden_stability(adata[::-1].copy(), [1, 2], **quick)
    pd.testing.assert_series_equal(first.per_cell[2], second.per_cell[2][::-1])


def test_scores_go_into_the_anndata_by_name_and_survive_saving(tmp_path):
    adata = blobs()
    sweep = analysis.leiden_stability(adata[10:], [0.5], n_boot=5, n_null=0)
    sweep.to_adata(adata).write_h5ad(tmp_path / "a.h5ad")
    saved = read_h5ad(tmp_path / "a.h5ad")
    assert saved.obs["stability_res0.5"][:10].isna().all()
    assert (
        saved.obs["stability_leiden_res0.5"][10:].astype(int).tolist() == sweep.labels[0.5].tolist()
    )
    assert saved.uns["stability"]["recommended"] == 0.5
    with pytest.raises(analysis.InputError, match="not the sweep's"):
        sweep.to_adata(adata[:20].copy())
    for plot in (
        analysis.plot_curve(sweep),
        analysis.plot_clusters(sweep),
        analysis.plot_cells(sweep, adata),
    ):
        assert plot._repr_png_().startswith(b"\x89PNG")


def test_the_paths_for_many_cells_find_the_same_blobs(monkeypatch):
    expected = analysis.leiden_stability(blobs(), [0.5], n_boot=3, n_null=0).labels
    monkeypatch.setattr("analysis.methods.neighbours.EXACT_CELLS", 50)
    monkeypatch.setattr("analysis.methods.clustering.communities._FITS_IN_CACHE", 50)
    assert analysis.leiden_stability(blobs(), [0.5], n_boot=3, n_null=0).labels.equals(expected)


def test_refusals():
    for wrong in (counts().X, "cells.h5ad"):
        with pytest.raises(analysis.InputError, match="Pass an AnnData"):
            analysis.leiden_stability(wrong)
    with pytest.raises(analysis.InputError, match="first argument"):
        analysis.plot_cells(blobs(), None)
    with pytest.raises(analysis.InputError, match="Did you mean 'X_pca'"):
        analysis.leiden_stability(blobs(), use_rep="X_pcs")
    with pytest.raises(analysis.InputError, match="first in cell number 1"):
        analysis.leiden_stability(np.full((20, 2), np.nan))


def test_five_cell_lines_are_recommended(data):
    adata = cells("mixology_5cl")
    adata = adata[adata.obs.demuxlet_cls == "SNG"]
    sweep = analysis.leiden_stability(adata)
    assert sweep.labels[sweep.recommended].max() == 5
    assert ari_with(adata.obs.truth, sweep.labels[sweep.recommended]) > 0.98


@pytest.mark.filterwarnings("ignore")
def test_median_stability_equals_scstabilitys(data):
    import scstability

    adata, grid = cells("zheng_sorted_pbmc"), [0.2, 0.4, 0.8, 1.2, 1.6]
    ours = analysis.leiden_stability(adata, grid, seed=0, n_null=0).summary
    theirs = scstability.stability_sweep(adata, grid, progress=False).summary()
    np.testing.assert_allclose(
        ours.median_cluster_stability, theirs.median_cluster_stability, atol=0.05
    )
