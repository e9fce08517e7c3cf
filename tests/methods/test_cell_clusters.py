"""Cells with donors, batches, rare types and trajectories."""

import numpy as np
import pytest

import analysis
from benchmarks.common import ari_with, cells
from benchmarks.simulate import cell_counts


def judged(adata):
    prepared = analysis.prepare_cells(adata)
    fit = analysis.cluster(prepared, n_null=0, n_boot=6, resolutions=[1.6])
    return fit, analysis.audit_clusters(prepared, fit, patient="donor", n_null=19)


def test_a_rare_type_is_kept_and_the_slices_of_common_ones_are_merged():
    fit, audit = judged(adata := cell_counts("rare", 100))
    assert fit.sweep_labels[1.6].max() > fit.clusters.max() == 4
    assert ari_with(adata.obs.truth, fit.clusters) > 0.99
    assert audit.verdict == "supported"


def test_one_type_from_four_donors_is_confounded():
    _, audit = judged(cell_counts("donors", 100, n=800))
    assert set(audit.clusters.verdict) == {"confounded"}


def test_harmony_mixes_treated_and_untreated_cells(data):
    prepared = analysis.prepare_cells(cells("kang_ifnb"), batch="batch")
    fit = analysis.cluster(prepared, n_null=0, n_boot=6, resolutions=[1.6])
    assert analysis.batch_check(prepared, fit).mixing.tolist() == pytest.approx(
        [0.88, 0.1], abs=0.1
    )
    assert ari_with(prepared.obs.truth, fit.clusters) > 0.6


def test_pbmcs_keep_their_small_types_and_are_not_cut_to_three(data):
    prepared = analysis.prepare_cells(cells("pbmc3k"), use_rep="counts")
    clusters = analysis.cluster(prepared, n_null=0, n_boot=6, resolutions=[1.6]).clusters
    assert 6 <= clusters.max() <= 11
    assert clusters.value_counts().min() < 30  # platelets


def test_a_trajectory_is_one_continuum():
    fit, audit = judged(cell_counts("trajectory", 100))
    assert (fit.clusters.max(), audit.continuum) == (1, True)


def test_a_column_of_labels_is_audited():
    adata = cell_counts("rare", 100, n=600)[6:].copy()
    adata.obs["theirs"] = np.where(
        adata.obs.truth == "0", "0" + (adata.obs.donor > "1").astype(str), adata.obs.truth
    )
    assert len(analysis.audit_clusters(adata, "theirs").merges) == 1
    assert analysis.audit_clusters(adata, "truth").verdict == "supported"
