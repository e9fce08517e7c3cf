import csv
import gzip
import io
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import InputError, limits, read_layer
from analysis.data.read.files import read_matrix
from analysis.data.read.layers import settle_orientation
from analysis.data.read.matrix import Matrix

IDS = ["007", "1e5", "NA", "MARCH1", "Müller 2", "a,b", "x;y", "TRUE"]


def table(seed=0, width=4):
    random = np.random.default_rng(seed)
    values = random.normal(0, 50, (len(IDS), width)).round(4)
    values[random.integers(len(IDS)), random.integers(width)] = np.nan
    return pd.DataFrame(values, pd.Index(IDS, name="sample"), [f"SEPT{n}" for n in range(width)])


def read_text(tmp_path, text, name="layer.txt", **options):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return read_layer(tmp_path / name, **options)


@settings(max_examples=250)
@given(
    seed=st.integers(0, 99),
    width=st.integers(2, 12),
    marks=st.sampled_from([",.", "\t.", ";,", ";.", "\t,", " .", "|.", ",,"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    missing=st.sampled_from(["NA", "NaN", "#N/A", "null", "[Not Available]", "-"]),
    above=st.sampled_from(["", "Table_S1", "# a note, with; marks\n# and more", "\n"]),
    mess=st.sampled_from(["", "trailing", "gaps", "short header", "spaces"]),
    transposed=st.booleans(),
    zipped=st.booleans(),
)
def test_any_dialect_gives_the_same_frame(
    tmp_path_factory,
    seed,
    width,
    marks,
    quoting,
    encoding,
    newline,
    missing,
    above,
    mess,
    transposed,
    zipped,
):
    expected = table(seed, width)
    frame = expected.T if transposed else expected
    rows = [["id", *frame.columns]]
    for name, values in frame.iterrows():
        cells = (missing if np.isnan(v) else f"{v:.4f}".replace(".", marks[1]) for v in values)
        rows.append([name, *cells])
    if mess == "short header":
        rows[0].pop(0)
    elif mess == "trailing" and marks[0] != " ":
        rows = [[*row, ""] for row in rows]
    elif mess == "gaps":
        rows[2:2] = [[], [""] * len(rows[0])]
    elif mess == "spaces" and marks[0] != " ":
        rows = [[f"{cell} " for cell in row] for row in rows]
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=marks[0], quoting=quoting, lineterminator="\n").writerows(rows)
    raw = f"{above}\n{buffer.getvalue()}".replace("\n", newline).encode(encoding)
    path = tmp_path_factory.getbasetemp() / ("dialect.txt.gz" if zipped else "dialect.txt")
    path.write_bytes(gzip.compress(raw) if zipped else raw)
    found = read_layer(path, samples_in="columns" if transposed else "rows")
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize(
    "name", ["a.xlsx", "a.parquet", "a.h5ad", "a.csv.zip", "a.csv.xz", "a.csv.bz2"]
)
def test_other_formats(tmp_path, name):
    from anndata import AnnData

    expected, path = table(), tmp_path / name
    writers = {
        ".xlsx": expected.to_excel,
        ".parquet": expected.to_parquet,
        ".h5ad": AnnData(expected).write_h5ad,
    }
    writers.get(path.suffix, expected.to_csv)(path)
    pd.testing.assert_frame_equal(read_layer(path, samples_in="rows"), expected)


def test_a_workbook_with_two_tables_asks_which(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        table(0).to_excel(book, sheet_name="raw")
        table(1).to_excel(book, sheet_name="normalised")
    with pytest.raises(InputError, match=r"'raw', 'normalised'.*`sheet`"):
        read_layer(tmp_path / "a.xlsx")
    pd.testing.assert_frame_equal(read_layer(tmp_path / "a.xlsx", sheet="normalised"), table(1))


def test_gct_13_sets_both_kinds_of_metadata_aside(tmp_path):
    text = "#1.3\n2\t2\t1\t1\nid\tscore\ta\tb\nage\tna\t61\t70\ng1\t9\t1\t2\ng2\t8\t3\t4\n"
    assert read_text(tmp_path, text).to_dict() == {"g1": {"a": 1, "b": 2}, "g2": {"a": 3, "b": 4}}
    with pytest.raises(InputError, match="announces 2 rows, but there are 1"):
        read_text(tmp_path, text.removesuffix("g2\t8\t3\t4\n"))


@pytest.mark.parametrize(
    "text",
    [
        "attrib_name\ta\tb\ng1\t1\t2\ng2\t3\t4\n",
        "Hugo_Symbol\tEntrez_Gene_Id\ta\tb\ng1\t7157\t1\t2\ng2\t672\t3\t4\n",
        "Geneid\tChr\tStart\tEnd\tLength\ta\tb\ng1\t1\t5\t9\t4\t1\t2\ng2\tX\t5\t9\t4\t3\t4\n",
        ",gene,a,b\n0,g1,1,2\n1,g2,3,4\n",
        "gene,a,b\ng1,0,1\ng1,2,3\ng2,3,4\n",
        "gene,a,b\ng1,1,2\ngene,a,b\ng2,3,4\nSource: our lab\n",
        "gene,a,b\ng1,1,2\ng2,3,4\nTotal,4,6\n",
        "#gene,a,b\ng1,1,2\ng2,3,4\n",
        "gene\ta\tb\nComposite\tBeta\tBeta\ng1\t1\t2\ng2\t3\t4\n",
    ],
)
def test_layouts_with_features_in_rows(tmp_path, text):
    assert read_text(tmp_path, text).to_dict() == {"g1": {"a": 1, "b": 2}, "g2": {"a": 3, "b": 4}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,a,b\ns1,1,2\ns2,oops,4\n", r"line 3 \(row 's2'\), column 'a': 'oops'"),
        ("id,a,b\ns1,1,2\ns2,3,-Inf\n", r"line 3 \(row 's2'\), column 'b': 'infinity'"),
        ("id,a,b\ns1,1,2\ns2,1_0,4\n", "'1_0' is not"),
        ("id,a,b\ns1,1,2\ns2,3,4\ns3,5", "line 4: has 2 fields"),
        ("id,a,b\ns1,1,2\ns2,3,4\ns3,5,6,7\n", "line 4: has 4 fields"),
        ("id,a,b\ns1,1,2\ns1,1,3\n", "repeats 's1' with different values, first in 'b'"),
        ("id\ta\tb\ns1\t1,234\t2\ns2\t3\t4\n", "'1,234' could be a decimal"),
        ("s0,1.5,2.5,0.1\ns1,1.5,2.5,0.2\ns2,3.5,4.5,0.3\n", "Add a header"),
        ("name,a,b\nx,1,2\ny,3,4\n", "samples_in"),
        (",a,b\ns1,1,2\ns2,3,4\n", "samples_in"),
        ("id,a\ns1,x\ns2,y\n", "no column of numbers"),
        ("", "has no table"),
        ("\0\1\2\3" * 50, "not a text file|has no table"),
    ],
)
def test_bad_tables_name_the_file_and_place(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"layer\.txt.*(?:{message})"):
        read_text(tmp_path, text)


def test_genes_that_became_dates_stay_apart(tmp_path):
    found = read_text(tmp_path, "gene,a,b\n1-Mar,1,2\nTP53,5,5\n1-Mar,3,4\n")
    assert found.loc["a"].to_dict() == {"1-Mar": 1, "TP53": 5, "1-Mar (2)": 3}


def test_a_gct_whose_id_is_a_row_number(tmp_path):
    text = "#1.3\n2\t2\t1\t0\nid\tname\ta\tb\n0\tg1\t1\t2\n1\tg2\t3\t4\n"
    assert list(read_text(tmp_path, text)) == ["g1", "g2"]


@given(
    st.text(
        st.characters(categories=["L"], min_codepoint=0xA0, max_codepoint=0x3FF),
        min_size=1,
        max_size=4,
    )
)
def test_valid_utf8_is_read_as_utf8(tmp_path_factory, name):
    found = read_text(tmp_path_factory.getbasetemp(), f"id,a,b\nx{name},1,2\ny,3,4\n")
    assert found.index[0] == unicodedata.normalize("NFC", f"x{name}")


def test_a_statistic_that_no_word_gives_away(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(20, 3, (80, 1)) + random.normal(size=(80, 12))).add_prefix(
        "S"
    )
    frame.insert(0, "Spectra", random.poisson(20, 80))
    assert len(read_text(tmp_path, frame.rename("p{}".format).to_csv(index_label="protein"))) == 12


def test_samples_named_with_a_word_for_a_measure_stay_samples(tmp_path):
    found = read_text(
        tmp_path, "gene,Peptide_1,Peptide_2,Area_1,Control_1,Control_2\ng1,1,2,3,4,5\n"
    )
    assert len(found) == 5


def test_thousands_separators_are_not_decimals(tmp_path):
    found = read_text(tmp_path, 'id,a,b\ns1,"1,234.5","2,000"\ns2,3,4\n')
    assert found.loc["s1"].tolist() == [1234.5, 2000]


def test_damaged_and_oversized_files_are_refused(tmp_path, monkeypatch):
    packed = gzip.compress(table(width=200).to_csv().encode())
    (tmp_path / "cut.csv.gz").write_bytes(packed[:-50])
    with pytest.raises(InputError, match=r"cut\.csv\.gz: cannot be read"):
        read_layer(tmp_path / "cut.csv.gz")
    (tmp_path / "big.csv.gz").write_bytes(packed)
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 4000)
    assert read_layer(tmp_path / "big.csv.gz").shape == (8, 200)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 8000)
    with pytest.raises(InputError, match="once decompressed than the limit of 8,000"):
        read_layer(tmp_path / "big.csv.gz")


def matrix(rows, columns):
    return Matrix("m.csv", pd.DataFrame(0.0, list(rows), list(columns)))


def test_shared_ids_settle_the_orientation():
    matrices = {"a": matrix("abc", "GHI"), "b": matrix("GHI", "abc"), "c": matrix("XY", "abc")}
    expected = {"a": "rows", "b": "columns", "c": "columns"}
    assert settle_orientation(matrices, dict.fromkeys(matrices), []) == expected


def test_two_layers_that_share_both_axes_need_a_sample_table_or_the_setting():
    matrices = {"a": matrix("abc", "GHI"), "b": matrix("GHI", "abc")}
    with pytest.raises(InputError, match="samples_in"):
        settle_orientation(matrices, dict.fromkeys(matrices), [])
    expected = {"a": "rows", "b": "columns"}
    assert settle_orientation(matrices, dict.fromkeys(matrices), ["a", "b"]) == expected
    assert settle_orientation(matrices, {"a": "rows", "b": None}, []) == expected


@pytest.mark.parametrize(
    ("path", "shape", "first"),
    [
        ("cbioportal_study_es_0/data_expression_median.txt", (526, 6), 1.4345),
        ("cbioportal_study_es_0/data_methylation_hm27.txt", (311, 8), 0.609122203),
        ("cbioportal_misc/removed_data_RNA_Seq_expression_capture.txt", (117, 510), None),
        ("cbioportal_misc/acc_unmapped_methylation_hm27.txt", (79, 510), 0.948025265022376),
        ("r_write_table/GLIO_Mirna_Expression.txt", (274, 200), 1.04569054615767),
        ("gct/Leukemia_hgu95av2.trim.gct", (48, 9020), -121.2),
    ],
)
def test_downloaded_files(data, path, shape, first):
    found = read_layer(data / "layouts" / path)
    assert found.shape == shape
    assert first is None or found.iloc[0, 0] == first


def test_modalities(data):
    path = data / "sc_formats" / "muon_2020_rna_atac.h5mu"
    assert read_layer(path, modality="atac").shape == (1000, 174)
    with pytest.raises(InputError, match=r"`modality`.*'atac', 'rna'"):
        read_matrix(path)
