import numpy as np
import pandas as pd
import pytest

from analysis import InputError
from analysis.data.read.gene_sets import read_gene_sets
from analysis.data.read.ids import look_up, tcga_patient
from analysis.data.samples.outcome import read_outcome
from analysis.data.samples.tables import join_tables, read_sample_table
from analysis.data.samples.variables import as_variables, refuse_stray_words
from tests.helpers import counts


@pytest.mark.parametrize(
    ("ours", "theirs", "matches"),
    [
        (
            ["a-1", "B 2", "11BR"],
            ["A.1", "b.2", "X11BR"],
            {"a-1": "A.1", "B 2": "b.2", "11BR": "X11BR"},
        ),
        (
            ["TCGA-AA-0001"],
            ["TCGA.AA.0001.01A", "TCGA.AA.0001.11A"],
            {"TCGA-AA-0001": "TCGA.AA.0001.01A"},
        ),
        (
            ["TCGA-AA-0001-01"],
            ["TCGA-AA-0001-01A-11R-A00Z-07"],
            {"TCGA-AA-0001-01": "TCGA-AA-0001-01A-11R-A00Z-07"},
        ),
        (["TCGA-AA-0001-01"], ["TCGA-AA-0001-11"], {}),
        (["TCGA-AA-0001"], ["TCGA-AA-0001-11"], {}),
        (["TCGA-AA-0001-01"], ["TCGA-AA-0001-06"], {}),
        (["TCGA-AA-0001"], ["TCGA-AA-0001-01", "TCGA-AA-0001-06"], {}),
        (["a-1", "a.1"], ["a.1"], {"a.1": "a.1"}),
        (["007"], ["7"], {}),
    ],
)
def test_spellings_match_only_one_to_one_and_within_a_tissue(ours, theirs, matches):
    assert look_up(ours, theirs) == matches


def joined(tmp_path, samples, columns, *texts):
    for number, text in enumerate(texts):
        (tmp_path / f"t{number}.csv").write_text(text)
    tables = [read_sample_table(tmp_path / f"t{number}.csv") for number in range(len(texts))]
    return join_tables(samples, tables, columns)[0]


def test_a_join_gives_one_row_a_sample(tmp_path):
    table = joined(
        tmp_path,
        ["a", "b", "c"],
        ["age", "site"],
        "id,age,site\nb,50,01\nb,50,01\na,NA,02\nz,1,03\n",
    )
    assert table.age.tolist() == pytest.approx([np.nan, 50, np.nan], nan_ok=True)
    assert table.site.tolist()[:2] == ["02", "01"]


def test_accents_and_spaces_match_however_they_are_encoded(tmp_path):
    assert joined(tmp_path, ["Zo\u00eb 1"], ["age"], "id,age\nZoe\u0308\u00a01,4\n").age.item() == 4


def test_conflicting_rows_are_an_error(tmp_path):
    with pytest.raises(InputError, match="lines 2 and 4: 'a' appears twice with different 'age'"):
        joined(tmp_path, ["a", "b"], ["age"], "id,age\na,1\nb,2\na,3\n")


def test_a_patient_table_is_reached_through_the_sample_table(tmp_path):
    texts = "PATIENT_ID,age\np1,40\np2,70\n", "PATIENT_ID,SAMPLE_ID\np2,s1\np1,s2\np1,s3\n"
    assert joined(tmp_path, ["s1", "s2", "s3"], ["age"], *texts).age.tolist() == [70, 40, 40]


def test_linkedomics_clinical_files_have_samples_in_columns(tmp_path):
    text = "attrib_name\tTCGA.AA.0001\tTCGA.AA.0002\nage\t40\tNA\ngender\tmale\tfemale\n"
    table = joined(tmp_path, ["TCGA-AA-0002", "TCGA-AA-0001"], ["gender", "age"], text)
    assert (table.gender.tolist(), table.age.iloc[1]) == (["female", "male"], 40)


def test_the_obs_of_a_cell_file_is_a_sample_table(tmp_path):
    counts().write_h5ad(tmp_path / "a.h5ad")
    table, _ = join_tables(["c5", "c1"], [read_sample_table(tmp_path / "a.h5ad")], ["group"])
    assert table.group.tolist() == [2, 1]


def test_unmatched_ids_are_shown_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match=r"'p1'.*'s1'.*id_column"):
        joined(tmp_path, ["s1", "s2"], ["age"], "id,age\np1,1\np2,2\n")


def test_a_stray_word_does_not_turn_a_measurement_into_categories():
    ages = pd.Series([*map(str, range(40, 70)), "old"], name="age").rename(str)
    with pytest.raises(InputError, match="column 'age', sample '30': 'old'"):
        refuse_stray_words(ages.rename("age"), "t.csv")


def test_downloaded_tables(data):
    aml = read_sample_table(data / "layouts/r_write_table/aml_survival")
    ids = sorted(set(aml.text.PatientID))
    assert (len(aml.text), len(join_tables(ids, [aml], ["Survival", "Death"])[0])) == (651, 376)
    sarc = [read_sample_table(path) for path in (data / "layouts/cbioportal_sarc").iterdir()]
    table, _ = join_tables(["TCGA-3B-A9HI-01"], sarc, ["OS_MONTHS", "OS_STATUS", "ONCOTREE_CODE"])
    assert table.iloc[0].tolist() == [50.00493145, "0:LIVING", "DDLS"]
    xena = read_sample_table(data / "layouts/xena/TCGA-OV.survival.tsv")
    assert join_tables(["TCGA-24-2262-01"], [xena], ["OS.time"])[0].iloc[0, 0] == 11


def outcome(events, times=(5.0, 6.0), **options):
    return read_outcome(pd.DataFrame({"t": times}), pd.Series(events, name="e"), **options)[0]


@pytest.mark.parametrize(
    "events", [[1.0, 0.0], ["TRUE", "FALSE"], ["Dead", "Alive"], ["1:DECEASED", "0:LIVING"]]
)
def test_event_codings(events):
    assert outcome(events).event.tolist() == [1, 0]


def test_ambiguous_or_impossible_outcomes_ask():
    with pytest.raises(InputError, match="Which value is the event"):
        outcome([2.0, 1.0])
    assert outcome([2.0, 1.0], event_value="2").event.tolist() == [1, 0]
    assert outcome(["Relapse", "None"], event_value="Relapse").event.tolist() == [1, 0]
    with pytest.raises(InputError, match="look like times"):
        outcome(np.arange(20.0), np.ones(20))
    with pytest.raises(InputError, match="many times are negative"):
        outcome([1, 0] * 5, [5, -3] * 5)


def test_dates_are_read_in_the_one_order_that_fits():
    start = pd.Series(["01/02/2020", "01/02/2020"], name="s")
    assert outcome([1, 0], ["25/02/2020", "03/03/2020"], start=start).time.tolist() == [24, 31]
    with pytest.raises(InputError, match="day or the month first"):
        outcome([1, 0], ["05/02/2020", "03/03/2020"], start=start)


def test_each_patient_counts_once(data):
    table = read_sample_table(data / "layouts/xena/TCGA-OV.survival.tsv")
    rows = join_tables(sorted(table.text["sample"]), [table], ["OS.time", "OS"])[0]
    found = read_outcome(
        rows[["OS.time"]], rows.OS, patients=rows.index.to_series().map(tcga_patient)
    )[0]
    assert (len(found), found.time.count()) == (731, 583)


def test_categories():
    table = pd.DataFrame(
        {"sex": ["Male", "male", "male"] * 3, "type": ["Aa", "aa", "AA"] * 3, "code": range(9)}
    )
    assert as_variables(table).nunique().tolist() == [1, 3, 9]
    assert [as_variables(table, named).code.iloc[8] for named in ([], ["code"])] == [8, "8"]


def test_gene_sets(tmp_path):
    (tmp_path / "a.gmt").write_bytes("\ufeffS\tabout\tB\tA\t\r\n\r\n".encode("utf-16-le"))
    assert read_gene_sets(tmp_path / "a.gmt") == {"S": ["A", "B"]}
    (tmp_path / "a.gmt").write_text("S,about,A\n")
    with pytest.raises(InputError, match="line 1: has no tabs"):
        read_gene_sets(tmp_path / "a.gmt")
