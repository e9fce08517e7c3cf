import numpy as np
import pandas as pd
import pytest

from analysis.params.model import own_alternatives
from analysis.params.settings import METHODS
from analysis.study.alternatives import layer_choices
from analysis.study.history import snapshot
from analysis.text import decisions, verdict
from analysis.text.methods import methods_text
from benchmarks.common import ari_with
from tests.helpers import ROOT, cli, clinical_for, study_of, three_groups, write_study


def test_the_cohorts_planted_answers_are_found_and_its_decoys_are_not():
    study = study_of(ROOT / "params/cohort.yml", integration__n_seeds=5, clusters__column="subtype")
    assert list(study.names.values()) == ["A", "B", "C"]
    assert study.audit.verdict == "supported"
    linked = study.associations.tests.query("p_adjusted <= 0.05").variable
    assert set(linked) <= {"stage"}  # and not the audited labels, which would match themselves
    assert (study.survival.pairs.p_adjusted <= 0.05).tolist() == [False, True, True]
    assert study.cox.terms.low[2] < 3.5 < study.cox.terms.high[2]
    raised = study.markers.table.query("direction == 'up' and layer != 'mutations'")
    assert (raised.feature.str[:8] == "DRIVER_" + raised.cluster.map(study.names)).all()
    assert set(study.enrichment.table.query("fdr <= 0.05").gene_set) == {"PLANTED_IN_C"}
    assert set(study.mutations.query("fdr <= 0.05").gene) == {"MUT1", "MUT2"}
    assert study.results["validation"] == {"second_site": "replicated"}


def test_a_new_method_takes_one_module_and_one_registration(tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "k_means", "tests.k_means")
    study = study_of(write_study(tmp_path), integration__method="k_means", alternatives="auto")
    assert (study.results["method"], study.results["verdict"]) == ("k_means", "supported")
    assert list(study.clustering.candidates.method) == ["k_means", "gaudi", "snf", "leiden"]
    assert "Three clusters were found by k-means." in " ".join(methods_text(study))
    assert not study.sensitivity.matters.any()


def test_min_pts_alone_still_asks_for_gaudi(tmp_path):
    study = study_of(write_study(tmp_path), integration__min_pts=6)
    assert study.clustering.method == "gaudi"


def test_the_outcome_never_influences_the_clustering(tmp_path):
    layers, truth = three_groups()
    layers = {
        name: frame + np.random.default_rng(0).normal(0, 6, frame.shape)
        for name, frame in layers.items()
    }
    clinical = clinical_for(truth)
    first = study_of(write_study(tmp_path / "first", layers, clinical))
    reverse = clinical.assign(time=clinical.time.to_numpy()[::-1])
    second = study_of(write_study(tmp_path / "second", layers, reverse))
    assert first.survival.statistic != second.survival.statistic
    pd.testing.assert_frame_equal(first.assignments, second.assignments, check_exact=True)
    pd.testing.assert_frame_equal(first.gaudi.sweep, second.gaudi.sweep, check_exact=True)


def test_clusters_that_follow_the_batch_are_called_out_and_combat_removes_them(tmp_path):
    path = write_study(tmp_path)
    assert "explained by batch (group)" in verdict.reasons(study_of(path, samples__batch="group"))
    corrected = study_of(
        path,
        samples__batch="group",
        layers__rna__correct_batch=True,
        layers__protein__correct_batch=True,
    )
    assert ari_with(corrected.annotations.group, corrected.clusters) < 0.2
    assert "ComBat" in " ".join(methods_text(corrected))


def test_decisions_name_their_source_reason_and_departure(tmp_path):
    settings = {"n_seeds": 3, "min_dist": 0.1, "n_neighbors": 10}
    path = write_study(tmp_path, integration=settings, because={"integration.min_dist": "Habit"})
    table = study_of(path).decisions.set_index("setting")
    assert table.loc["integration.min_dist"].tolist() == ["0.1", "user", "Habit", "0.01", False]
    assert table.loc["integration.n_neighbors"].tolist() == ["10", "user", "", "15", True]
    assert table.source["integration.layer_dims"] == "published default"
    assert table.source["audit.frac"] == "our default"
    assert table.source["integration.min_pts"].startswith("data: ")


def test_a_dropped_layer_is_a_decision_that_needs_a_reason(tmp_path):
    study = study_of(write_study(tmp_path), layers__protein=None)
    row = study.decisions.set_index("setting").loc["layers.protein"]
    assert row.tolist() == ["left out", "user", "", "", True]
    assert "protein was left out" in methods_text(study)[0]
    assert snapshot(study).params["layers_left_out"] == ["protein"]


def test_own_alternatives_find_the_choice_that_matters(tmp_path):
    layers, _ = three_groups(60)
    layers["protein"][:] = np.random.default_rng(0).normal(size=layers["protein"].shape)
    tried = {"integration.min_dist": [0.02], "layers.rna": [None]}
    study = study_of(write_study(tmp_path, layers, alternatives=tried))
    assert study.sensitivity.set_index("setting").matters.to_dict() == {
        "integration.min_dist": False,
        "layers.rna": True,
    }
    assert "without rna" in decisions.sensitivity(study)


def test_alternatives_that_could_change_nothing_are_not_tried(tmp_path):
    tried = {"layers.protein": [None], "layers.rna": [None], "integration.n_neighbors": [15, 9]}
    study = study_of(write_study(tmp_path, alternatives=tried), layers__protein=None)
    assert own_alternatives(study.params) == [("integration.n_neighbors", "9")]
    # SNF gives 45 samples 15 neighbours at most, so 40 would be the same as 20.
    study = study_of(write_study(tmp_path), integration__method="snf")
    assert layer_choices(study)[0] == ("snf.n_neighbors", 7)


def test_an_impossible_alternative_is_refused_before_any_work(tmp_path):
    path = write_study(tmp_path, integration={"method": "snf"}, alternatives={"snf.n_clusters": 20})
    assert "alternatives: snf.n_clusters is 20" in cli("check", path).err


def test_init_then_check_on_plain_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layers, truth = three_groups()
    layers["rna"].T.to_csv("rna: v2.tsv", sep="\t")
    layers["protein"].rename(index=str.upper).to_excel("protein.xlsx")
    clinical_for(truth).to_csv("patients.csv", sep=";", decimal=",")
    (tmp_path / "s.yml").write_text(cli("init", "rna: v2.tsv", "protein.xlsx", "patients.csv").out)
    said = cli("check", "s.yml").out
    for expected in (
        "rna_v2: 45 samples in columns",
        "protein: 45 samples in rows",
        "all layers: 45",
        "Survival: 45 patients",
        "another spelling: 45",
        "The job: roughly 1 minute",
    ):
        assert expected in said


def test_check_names_gene_sets_that_match_nothing_and_only_complete_samples(tmp_path):
    layers, _ = three_groups()
    (tmp_path / "sets.gmt").write_text("one\t\tTP53\tMYC\tEGFR\tKRAS\tPTEN\n")
    path = write_study(tmp_path, layers | {"rna": layers["rna"][2:]}, gene_sets="sets.gmt")
    said = cli("check", path).out
    assert "No set in sets.gmt has five members" in said
    assert "43 samples, such as 's002'" in said


def test_check_tells_all_problems_at_once(tmp_path):
    path = write_study(tmp_path)
    for name in ("rna.csv", "protein.csv"):
        (tmp_path / name).write_text((tmp_path / name).read_text().replace("s007,", "s007,x"))
    outcome = cli("check", path, "--set", "samples.annotations=grop")
    assert outcome.code == 2
    for expected in ("rna.csv, line 9", "protein.csv, line 9", "Did you mean 'group'"):
        assert expected in outcome.err


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("layouts/cbioportal_study_es_0/*", ["all layers: 311", "Annotation SUBTYPE", "Survival"]),
        ("layouts/r_write_table/GLIO*", ["274 samples in columns", "Survival: 27"]),
        ("layouts/gct/*", ["48 samples in columns, 9,020 features"]),
        ("cptac_brca/*", ["all layers: 122", "Batch tmt_plex"]),
        ("nutrimouse/*", ["all layers: 40", "Annotation genotype"]),
        ("citeseq_500/*", ["Layer prot: 500 samples in rows, 49 features"]),
        ("sc_formats/10x_v3_mtx", ["Cells: 1,107", "clustered on counts"]),
        ("mixology_5cl/*", ["Cells: 909", "Batch batch"]),
    ],
)
def test_init_then_check_on_downloads(data, tmp_path, files, expected):
    (tmp_path / "s.yml").write_text(cli("init", *sorted(data.glob(files))).out)
    outcome = cli("check", tmp_path / "s.yml")
    assert [text for text in expected if text not in outcome.out] == [], outcome
