import h5py
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from anndata.io import write_elem
from scipy import sparse

import analysis
from analysis import InputError
from analysis.data.prepare.cells import log_normalised, principal_components
from analysis.data.read.cells import dense, read_counts, read_outline, select_cells
from analysis.methods.partitions import adjusted_rand
from tests.helpers import counts


def test_raw_counts_get_components_and_are_left_as_they_were():
    adata = counts()
    sweep = analysis.leiden_stability(adata, [0.5], n_boot=3, n_null=0)
    assert adjusted_rand(sweep.labels[0.5].to_numpy(), adata.obs.group.to_numpy()) == 1
    assert not adata.obsm
    assert (adata.X != counts().X).nnz == 0


def test_the_matrix_is_read_only_when_needed_and_stays_sparse(tmp_path):
    adata, path = counts(), tmp_path / "a.h5ad"
    adata.obsm["X_pca"] = np.ones((150, 4))
    adata.write_h5ad(path)
    assert sparse.issparse(read_counts(path).X)
    with h5py.File(path, "r+") as file:
        del file["X/data"]
    assert read_outline(path, "auto").representations["X_pca"].shape == (150, 4)
    with pytest.raises(InputError, match=r"a\.h5ad: cannot be read"):
        read_counts(path)


@pytest.mark.parametrize("shape", [(200, 30), (40, 90)])
def test_components_equal_scanpys_on_a_dense_panel_with_high_means(shape):
    import scanpy

    random = np.random.default_rng(0)
    values = random.normal(size=(shape[0], 3)) @ random.normal(size=(3, shape[1])) + random.normal(
        40, 1, shape
    )
    values[0, 0] = 0
    adata = AnnData(values.copy())
    scanpy.pp.scale(adata, max_value=10)
    scanpy.pp.pca(adata, 3)
    ours = principal_components(sparse.csr_matrix(values), 3)
    np.testing.assert_allclose(abs(ours), abs(adata.obsm["X_pca"]), atol=2e-3)


def test_any_unnormalised_form_gives_the_values_of_counts():
    raw = np.random.default_rng(0).poisson(
        np.random.default_rng(1).lognormal(0, 1.5, 400), (90, 400)
    )
    expected = log_normalised(raw).toarray()
    for form in (raw * 0.97, raw / raw.sum(1, keepdims=True) * 1e6, np.log1p(raw), expected):
        np.testing.assert_allclose(dense(log_normalised(form)), expected, atol=1e-4)


def test_counts_in_layers_are_used_and_a_categorical_index_is_read(tmp_path):
    adata = counts()
    adata.layers["counts"], adata.X = adata.X, -adata.X
    adata.write_h5ad(tmp_path / "a.h5ad")
    with h5py.File(tmp_path / "a.h5ad", "r+") as file:
        write_elem(file["obs"], "_index", pd.Categorical(adata.obs_names))
    found = read_counts(tmp_path / "a.h5ad", unscaled=True)
    assert (found.X.min(), found.obs_names[3]) == (0, "c3")


def test_cellbenders_extra_groups_are_no_genomes(data, tmp_path):
    path = tmp_path / "cellbender.h5"
    path.write_bytes((data / "sc_formats/10x_v3.h5").read_bytes())
    with h5py.File(path, "r+") as file:
        file.create_group("droplet_latents")
    assert read_counts(path).shape == (1107, 507)


def test_selection():
    assert len(select_cells(counts().obs, {"group": ["0", "2"]}, "f")) == 100
    with pytest.raises(InputError, match="no cell has group '7'"):
        select_cells(counts().obs, {"group": ["7"]}, "f")


@pytest.mark.parametrize(
    ("name", "modality", "shape"),
    [
        ("10x_v1.h5", None, (12, 343)),
        ("10x_v1_mtx", None, (12, 343)),
        ("10x_v3.h5", None, (1107, 507)),
        ("10x_v3_mtx", None, (1107, 507)),
        ("10x_multiple_genomes.h5", "hg19_chr21", (12, 343)),
        ("anndata_v0.5.0.h5ad", None, (700, 765)),
        ("anndata_v0.7.0.h5ad", None, (30, 20)),
        ("anndata_v0.7.8.h5ad", None, (30, 20)),
        ("anndata_v0.11.4.h5ad", None, (10, 0)),
        ("muon_2020_rna_atac.h5mu", "rna", (1000, 45)),
    ],
)
def test_downloaded_files(data, name, modality, shape):
    file = read_outline(data / "sc_formats" / name, "auto", modality)
    assert (len(file.obs), file.n_genes) == shape
    assert not file.n_genes or read_counts(data / "sc_formats" / name, modality).shape == shape
