"""Files as pipelines write them, with what is right for each."""

import shutil

import numpy as np
import pandas as pd
import pytest

import analysis
from analysis.data.read.cells import read_counts
from analysis.study.dataset import Files, load_dataset
from analysis.study.request import read_request
from benchmarks.common import ari_with
from tests.helpers import ROOT, cli

CASES = ROOT / "tests/cases"


def drafted(tmp_path, folder, *patterns):
    files = [file for pattern in patterns or ["*"] for file in sorted(folder.glob(pattern))]
    draft = cli("init", *(file for file in files if file.suffix != ".yml"))
    assert draft.code == 0, draft.err
    (tmp_path / "study.yml").write_text(draft.out)
    return tmp_path / "study.yml"


def loaded(path):
    request = read_request(path)
    return load_dataset(request.params, Files(request))


LAYERS = [
    ("diann_count_columns", "report*", (12, 60)),
    ("firehose_three_columns", "*", (12, 40)),
    ("fractional_counts_depth", "*.tsv", (40, 200)),
    ("fragpipe_measures_as_samples", "*", (12, 60)),
    ("gdc_star_per_sample_files", "*", (12, 40)),
    ("geo_long_header", "*", (480, 20)),
    ("gistic_q_values_as_samples", "*", (12, 6)),
    ("long_tables", "mofa*", (12, 20)),
    ("long_tables", "olink*", (12, 20)),
    ("long_tables", "*.maf", (12, 10)),
    ("maxquant_as_written", "*", (12, 54)),
    ("maxquant_zeros_as_counts", "*", (12, 54)),
    ("mwtab", "*", (12, 20)),
    ("numeric_label_as_feature", "*", (20, 40)),
    ("olink_wide", "*.xlsx", (24, 20)),
    ("per_sample_count_files", "*", (12, 40)),
    ("r_objects", "*", (12, 30)),
    ("read_layer_transposed", "*", (12, 60)),
    ("sample_ids_are_paths", "feature*", (12, 40)),
    ("second_header_row", "metabo*", (12, 40)),
    ("second_header_row", "rsem*", (12, 40)),
    ("star_per_sample_files", "*", (12, 40)),
    ("summary_rows_as_genes", "*", (40, 60)),
    ("tmt_annotation_columns", "abundance*", (12, 60)),
]


@pytest.mark.parametrize(("case", "pattern", "shape"), LAYERS)
def test_init_and_read_layer_agree_on_the_samples_and_features(tmp_path, case, pattern, shape):
    files = list((CASES / case).glob(pattern))
    frame = analysis.read_layer(files[0] if len(files) == 1 else CASES / case / pattern)
    [through_init] = loaded(drafted(tmp_path, CASES / case, pattern)).raw.values()
    assert frame.shape == shape
    assert frame.index.str.fullmatch(r"S\d\d|GSMX\d+|TCGA-ZZ-\d+-01A").all()
    pd.testing.assert_frame_equal(through_init, frame.sort_index())


@pytest.mark.parametrize(
    ("file", "options", "value"),
    [
        ("fragpipe_measures_as_samples/combined_protein.tsv", {}, 14070847.3),
        (
            "fragpipe_measures_as_samples/combined_protein.tsv",
            {"columns": "* Intensity"},
            6491669.8,
        ),
        ("maxquant_as_written/proteinGroups.txt", {}, 1134600),
        ("maxquant_as_written/proteinGroups.txt", {"columns": "Peptides *"}, 7),
        ("per_sample_count_files/*.txt", {}, 42),
        ("long_tables/olink_long.csv", {}, 6.688),
        ("olink_wide/npx.xlsx", {}, 6.908),
        ("fractional_counts_depth/salmon.merged.gene_counts.tsv", {}, 403.907),
    ],
)
def test_the_right_measure_under_the_genes_symbol(file, options, value):
    assert analysis.read_layer(CASES / file, **options).GENE1["S01"] == value


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("combined_protein.tsv.gz", (6, 4723)),
        ("report.pg_matrix.tsv.gz", (12, 7398)),
        ("npx_data1.xlsx", (156, 184)),
        ("ST000002_clean.csv", (12, 142)),
        ("ST000002_AN000002.txt", (12, 142)),
        ("ST002993_AN004917_Results.txt", (110, 137)),
        ("GastricCancer_NMR.xlsx", (140, 149)),
        ("tcga_laml.maf.gz", (193, 1611)),
        ("all_lesions.conf_99.txt", (191, 16)),
        ("gdc_star_counts.tsv.gz", (1, 96)),
        ("star_ReadsPerGene.tsv.gz", (1, 96)),
        ("READ.miR_gene_expression.data.txt", (6, 705)),
        ("GSM7022367", (1000, 1000)),
    ],
)
def test_real_pipelines(data, name, shape):
    options = {"sheet": "Data"} if name.startswith("Gastric") else {}
    assert analysis.read_layer(data / "layouts/pipelines" / name, **options).shape == shape


@pytest.mark.parametrize(
    "case",
    [
        "loading_differences",
        "logged_counts_not_normalised",
        "one_negative_intensity",
        "repeated_gene_in_counts",
        "sum_normalised_not_logged",
        "zeros_for_missing",
    ],
)
def test_the_subtypes_come_through(case):
    file = next(path for path in (CASES / case).iterdir() if path.name != "truth.csv")
    found = analysis.snf(analysis.prepare({"a": analysis.read_layer(file)})).clusters
    truth = pd.read_csv(CASES / case / "truth.csv", index_col=0).iloc[:, 0]
    assert ari_with(truth[found.index], found) > 0.94


@pytest.mark.parametrize("case", ["fractional_counts_depth", "summary_rows_as_genes"])
def test_depth_and_tallies_make_no_clusters(case):
    layers = analysis.prepare({"a": analysis.read_layer(next((CASES / case).glob("*.tsv")))})
    assert ari_with(pd.Series(np.arange(40) % 2), analysis.snf(layers).clusters) < 0.15


def test_zeros_among_intensities_are_gaps():
    raw = analysis.read_layer(CASES / "zeros_for_missing/layer.csv.gz")
    pd.testing.assert_frame_equal(
        *(analysis.prepare({"a": f})["a"] for f in (raw, raw.mask(raw == 0)))
    )
    lfq = analysis.prepare({"a": analysis.read_layer(CASES / "maxquant_zeros_as_counts/lfq.txt")})
    assert (lfq.settings["a"].transform, lfq.steps.missing[1]) == ("log2", 84)


def test_a_zero_among_deep_counts_is_a_count():
    counts = pd.DataFrame(np.random.default_rng(0).poisson(np.geomspace(99, 1e5, 200), (30, 200)))
    counts.iloc[:2, 0] = 0, 1
    assert analysis.prepare({"a": counts}).settings["a"].zeros == "keep"


@pytest.mark.parametrize(
    ("case", "files", "patients", "events", "median"),
    [
        ("bad_follow_up_times", ["rna.csv", "inf.csv"], 29, 11, None),
        ("bad_follow_up_times", ["rna.csv", "negative.csv"], 28, 10, None),
        ("gdc_clinical", [], 30, 12, 758.5),
        ("init_workbook_sheets", [], 30, 12, 758.5),
        ("survival_dates", [], 30, 12, 758.5),
        ("numbers_as_text_in_workbook", [], 30, 15, 1984.5),
    ],
)
def test_outcomes(tmp_path, case, files, patients, events, median):
    outcome = loaded(drafted(tmp_path, CASES / case, *files)).outcome
    assert (outcome.time.count(), outcome.event.sum()) == (patients, events)
    assert median in (None, outcome.time.median())


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("bad_follow_up_times/[ir]*", "impossible time: 'S04 (-Inf)'"),
        ("factor_codes_as_numbers/*", "cell_type: 8 categories"),
        ("geo_characteristics/*", "group: 2 categories; missing: 0"),
        ("numeric_label_as_feature/*", "Label: 2 categories"),
        ("numbers_as_text_in_workbook/*", "sex: 2 categories"),
        ("sample_ids_are_paths/*", "group: 2 categories; missing: 0"),
        ("tmt_annotation_columns/*", "transform none"),
        ("transposed_h5ad/*", "160 of 160, with 300 genes"),
        ("loom_zarr/*.zarr", "40 of 40, with 60 genes"),
        *((f"tenx_variants/{start}*", "40 of 40, with 60 genes") for start in "opv"),
    ],
)
def test_what_check_says(tmp_path, case, said):
    assert said in cli("check", drafted(tmp_path, CASES, case)).out


@pytest.mark.parametrize(
    ("command", "file", "advice"),
    [
        ("check", "gdc_clinical/days_to_death.yml", "patients who are censored"),
        ("check", "gdc_clinical/days_to_last_follow_up.yml", "patients who had the event"),
        ("check", "survival_dates/study.yml", "`survival.start`"),
        ("init", "loom_zarr/cells.loom", "write_h5ad"),
    ],
)
def test_refusals_give_the_remedy(command, file, advice):
    outcome = cli(command, CASES / file)
    assert (outcome.code, advice in outcome.err) == (2, True)


@pytest.mark.parametrize("case", ["ensembl_ids_hide_symbols", "seuratdisk_raw_var"])
def test_genes_have_their_symbols(case):
    adata = read_counts(CASES / case / "cells.h5ad", unscaled=True)
    assert (adata.shape, adata.var_names[0], adata.X.min()) == ((160, 300), "GENE1", 0)


@pytest.mark.parametrize("name", ["cpm", "cpm_1940_genes"])
def test_unlogged_cells_are_logged(name):
    import anndata

    adata = anndata.read_h5ad(CASES / f"unlogged_cells/{name}.h5ad")
    sweep = analysis.leiden_stability(adata, [0.8], n_boot=3, n_null=0)
    assert ari_with(adata.obs["type"], sweep.labels[0.8]) > 0.85


def test_files_of_one_sample_are_hashed_with_their_names(tmp_path):
    folder = shutil.copytree(CASES / "per_sample_count_files", tmp_path / "counts")
    path = drafted(tmp_path, folder)
    before = read_request(path).hashes
    (folder / "S01.htseq.txt").rename(folder / "S00.htseq.txt")
    assert list(before) == ["S*.htseq.txt"]
    assert read_request(path).hashes != before
