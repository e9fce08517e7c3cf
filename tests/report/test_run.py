"""Whole runs. They share one report with two versions, full of text that must stay text."""

import getpass
import io
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import openpyxl
import pandas as pd
import pytest
from PIL import Image
from pypdf import PdfReader

from analysis.compute import software
from analysis.study.inputs import sha256
from tests.helpers import (
    ROOT,
    cli,
    clinical_for,
    results,
    tables,
    three_groups,
    write_notebook,
    write_study,
)

pytestmark = pytest.mark.xdist_group("run")
NASTY = (
    "<script>alert(1)</script> {{< env SECRET >}} {{< include /etc/passwd >}} $x$ @fig-a *b* [c]"
)
COLUMNS = {
    "clusters": "sample cluster confidence UMAP1 UMAP2",
    "min_pts_sweep": "min_pts n_clusters n_noise silhouette seed_agreement chosen",
    "metagenes": "layer feature rank importance contrib1 contrib2 frequency stable",
    "cluster_stability": "cluster n jaccard_mean band",
    "second_opinion": "sample cluster",
    "leiden_summary": "resolution n_clusters min_cluster_stability "
    "median_cluster_stability frac_cells_stable",
    "leiden_clusters": "resolution cluster n_cells jaccard_mean jaccard_median "
    "jaccard_q25 jaccard_q75 band",
    "leiden_cells": "cell resolution cluster stability",
    "survival_pairs": "cluster_a cluster_b p p_adjusted",
    "decisions": "setting value source because",
}


def nasty_study(folder, reverse=False):
    layers, truth = three_groups()
    ids = {"s000": "=1+1", "s001": NASTY}
    layers = {name: frame.rename(index=ids) for name, frame in layers.items()}
    layers["{{< env SECRET >}}"] = layers.pop("rna").add_prefix("=2+2 " + NASTY)
    clinical = (
        clinical_for(truth)
        .rename(index=ids)
        .replace("type 0", NASTY)
        .rename(columns={"group": NASTY})
    )
    files = {"protein": "protein.csv", "{{< env SECRET >}}": "{{< env SECRET >}}.csv"}
    if reverse:
        layers = {name: frame.iloc[::-1, ::-1] for name, frame in layers.items()}
        clinical, files = clinical[::-1], dict(reversed(files.items()))
    write_notebook(
        folder / "lab/ours.ipynb",
        "# Our own chapter",
        "import analysis\nstudy, page = analysis.open_chapter('study.yml')",
        f"print('Printed:', {NASTY!r})",
        "study.clusters.value_counts().to_frame('how many of ours')",
        "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.title('Our figure')\nplt.show()",
    )
    path = write_study(
        folder,
        layers,
        clinical,
        title=NASTY,
        authors=[NASTY],
        cluster_names={1: NASTY[:46], 2: "=3+3"},
        notes={"survival": "We **expected** this. " + NASTY},
        chapters=["lab/ours.ipynb"],
        because={"seed": NASTY, "layers.{{< env SECRET >}}.path": "The newest"},
    )
    (folder / "1.csv").rename(folder / "{{< env SECRET >}}.csv")
    path.write_text(
        path.read_text().replace(
            "1.csv", f"'{folder}/{{{{< env SECRET >}}}}.csv'".replace("'", '"')
        )
    )
    return path


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    root = tmp_path_factory.mktemp("whole") / "a {b} é"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SECRET", "hunter2")
        params = nasty_study(root / "data")
        first = cli("run", params, "--out", root / "out", "--formats", "pdf,docx").version
        changes = ["--set", "layers.protein=null", "--set", "integration.min_pts=16"]
        changes += ["--set", "cluster_names=null"]
        second = cli("run", params, "--out", root / "out", *changes).version
    return params, first, second


def test_a_version_has_the_documented_contents(report):
    _, version, _ = report
    expected = {"verdict": "supported", "n_samples": 45, "n_clusters": 3, "n_noise": 0}
    expected |= {"null_p": 0.05, "recommended_resolution": 1, "borderline": False}
    assert expected.items() <= results(version).items()
    assert results(version)["survival_p"] < 0.05
    for name, columns in COLUMNS.items():
        assert set(columns.split()) <= set(pd.read_csv(version / "tables" / f"{name}.csv"))
    endings = {path.suffix for path in version.rglob("*.*")}
    assert endings == {
        ".html",
        ".pdf",
        ".docx",
        ".yml",
        ".json",
        ".csv",
        ".xlsx",
        ".svg",
        ".png",
        ".ipynb",
    }
    for picture in version.glob("figures/*.png"):
        assert round(Image.open(picture).info["dpi"][0]) == 300
        assert picture.with_suffix(".svg").exists()
    for notebook in version.glob("notebooks/*"):
        nbformat.validate(nbformat.read(notebook, 4))
    assert len(openpyxl.load_workbook(version / "tables.xlsx").sheetnames) == 1 + len(
        tables(version)
    )


def test_an_unchanged_rerun_points_to_the_existing_version(report):
    params, version, _ = report
    for path in (params, version / "params.yml"):
        outcome = cli("run", path, "--out", version.parents[1])
        assert outcome.out.startswith("Unchanged: v1")
        assert outcome.version == version


def test_a_new_title_or_note_reuses_the_chapters_and_gives_the_page_of_a_full_run(tmp_path):
    params, pages = write_study(tmp_path), []
    first = cli("run", params, "--out", tmp_path / "quick").version
    shutil.copytree(tmp_path / "quick", tmp_path / "full")
    edits = "--set=title=Another", "--set=notes.summary=Our reading."
    for out, more in (("quick", []), ("full", ["--no-cache"])):
        outcome = cli("run", params, "--out", tmp_path / out, *edits, *more)
        assert ("Chapter: data" in outcome.err) == (out == "full")
        pages.append(json.loads((outcome.version / "manifest.json").read_text())["outputs"])
    assert pages[0] == pages[1]
    assert "Our reading." in (outcome.version / "report.html").read_text()

    for version in first.parent.glob("v*"):
        (version / "tables/markers.csv").write_text("edited")
    again = cli("run", params, "--out", tmp_path / "quick", "--set=title=Third").version
    assert tables(again) == tables(outcome.version)
    assert "Chapter: data" in cli("run", params, "--out", tmp_path / "quick", "--set=seed=1").err


def test_order_jobs_and_cache_change_neither_tables_nor_page(report, tmp_path):
    _, version, _ = report
    again = cli(
        "run", nasty_study(tmp_path, reverse=True), "--out", tmp_path, "--jobs", "2", "--no-cache"
    ).version
    assert tables(again) == tables(version)
    pages = [
        re.sub(r"[0-9a-f]{64}|\d{4}-\d\d-\d\d", "", (v / "report.html").read_text())
        for v in (version, again)
    ]
    assert pages[0] == pages[1]


def test_changes_are_shown_in_the_report_the_index_and_diff(report):
    _, first, second = report
    printed = cli("diff", first, second).out
    for line in (
        "layers.protein changed from present to absent",
        "integration.min_pts changed from auto to 16",
        "samples moved",
        "metagenes lost",
    ):
        assert line in printed
        assert line in (first.parent / "index.html").read_text()
    assert "What changed" in (second / "report.html").read_text()
    assert "What changed" not in (first / "report.html").read_text()
    assert cli("diff", first, first).out == "No differences.\n"


def test_users_text_stays_text_on_paper_and_in_spreadsheets(report):
    _, version, _ = report
    pdf = " ".join(
        " ".join(page.extract_text() for page in PdfReader(version / "report.pdf").pages).split()
    )
    word = zipfile.ZipFile(version / "report.docx").read("word/document.xml").decode()
    assert NASTY.replace(" ", "") in pdf.replace(" ", "")
    assert NASTY.replace("<", "&lt;").replace(">", "&gt;") in re.sub("<[^>]+>", "", word)
    assert not re.search("hunter2|root:x|\\?@", pdf + word)
    cells = [
        cell
        for sheet in openpyxl.load_workbook(version / "tables.xlsx")
        for row in sheet
        for cell in row
    ]
    assert "=1+1" in [cell.value for cell in cells]
    assert not [cell for cell in cells if cell.data_type == "f"]
    for name, content in tables(version).items():
        assert not re.search(rb'(?m)(^|,)"?=', content), name


def test_a_users_chapter_is_in_every_format_with_its_ordinary_outputs(report):
    _, version, _ = report
    texts = (
        (version / "report.html").read_text(),
        " ".join(page.extract_text() for page in PdfReader(version / "report.pdf").pages),
        zipfile.ZipFile(version / "report.docx").read("word/document.xml").decode(),
    )
    for text in (re.sub(r"<[^>]+>|\s", "", text) for text in texts):
        for expected in ("Our own chapter", "Printed:", "how many of ours", "Our figure"):
            assert expected.replace(" ", "") in text
        assert "Notefromtheauthors" in text
    assert (version / "sources/ours.ipynb").exists()


def test_names_reach_the_exports_and_cannot_move_to_other_samples(report, tmp_path):
    params, version, _ = report
    assigned = cli("assign", version, f"protein={params.parent}/protein.csv").out
    for table in (version / "tables/clusters.csv", io.StringIO(assigned)):
        assert set(pd.read_csv(table).query("cluster == 1")["name"]) == {NASTY[:46]}
    layers, _ = three_groups()
    labels = pd.read_csv(version / "tables/clusters.csv", index_col=0).cluster
    path = write_study(
        tmp_path, layers, labels.map({1: 2, 2: 1, 3: 3}).to_frame()[3:], survival=None
    )
    shutil.copytree(version, tmp_path / "out/study/v1")
    changes = "clusters.column=cluster", "cluster_names.1=Basal"
    outcome = cli("run", path, "--out", tmp_path / "out", *(f"--set={c}" for c in changes))
    assert (outcome.code, "would land on other samples" in outcome.err) == (2, True), outcome.err


def test_a_stored_notebook_runs_where_it_lies(report):
    papermill, folder = Path(sys.executable).with_name("papermill"), report[1] / "notebooks"
    done = subprocess.run([papermill, "01_data.ipynb", "-"], cwd=folder, capture_output=True)
    assert (done.returncode, b"has 45 samples" in done.stdout) == (0, True), done.stderr[-900:]


def test_tables_in_the_docx_have_small_type(report):
    styles = zipfile.ZipFile(report[1] / "report.docx").read("word/styles.xml")
    size = next(s for s in ElementTree.fromstring(styles) if "Compact" in s.attrib.values()).find(
        "{*}rPr/{*}sz"
    )
    assert list(size.attrib.values()) == ["15"]


def test_a_version_gives_nothing_away(report):
    params, *versions = report
    secrets = [
        "hunter2",
        "root:x",
        "private_column",
        "private value",
        str(params.parents[2]),
        sys.prefix,
        str(ROOT),
    ]
    secrets += [
        f"/{getpass.getuser()}/",
        *filter(lambda name: len(name) > 5, [socket.gethostname()]),
    ]
    for path in (path for version in versions for path in version.rglob("*.*")):
        parts = [path.read_bytes()]
        if zipfile.is_zipfile(path):
            parts = [
                archive.read(name)
                for archive in [zipfile.ZipFile(path)]
                for name in archive.namelist()
            ]
        assert [s for s in secrets for part in parts if s.encode() in part] == [], path.name


def test_the_page_works_offline_in_chromium(report):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("CI"), "CI must have Chromium"
        pytest.skip("Chromium is not installed")
    _, first, second = report
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        trouble = []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on(
            "request",
            lambda r: (
                r.is_navigation_request()
                or r.url.startswith(("data:", "blob:"))
                or trouble.append(r.url)
            ),
        )
        for path in (first.parent / "index.html", second / "report.html", first / "report.html"):
            page.goto(path.as_uri())
            assert page.title() == page.inner_text(".report-title div") == NASTY
            assert "?@" not in page.inner_text("body")
        assert page.evaluate("[...document.images].every(image => image.alt && image.naturalWidth)")

        downloaded = set()
        for button in page.get_by_role("button", name="Download CSV").all():
            with page.expect_download() as download:
                button.click()
            downloaded.add(name := download.value.suggested_filename)
            assert download.value.path().read_bytes() == tables(first)[name]
            page.wait_for_timeout(110)  # Chromium drops more than ten downloads a second
        assert {"clusters.csv", "metagenes.csv", "ours_table_1.csv"} <= downloaded

        table = page.locator(".report-table").nth(1)
        table.get_by_role("button", name="cluster").click(click_count=2)
        assert table.locator("td").nth(1).inner_text() == "3"
        table.get_by_role("searchbox").fill("=1+")
        assert table.locator("tbody tr").count() == 1
        table.get_by_role("button", name="=1+1").press("Enter")
        assert page.inner_text(".explorer .details").startswith("=1+1 · Cluster:")
        page.get_by_label("Find by id").fill("S044")
        assert page.inner_text(".explorer .details").startswith("s044 · Cluster:")

        page.get_by_role("button", name="Enlarge").first.click()
        assert page.locator("dialog img").is_visible()
        page.keyboard.press("Escape")

        canvas = page.locator(".explorer canvas")
        before = canvas.screenshot()
        page.select_option(".explorer select", label="age")
        assert canvas.screenshot() != before
        points = pd.read_csv(first / "tables/clusters.csv")
        leftmost, height = points.loc[points.UMAP1.idxmin()], canvas.bounding_box()["height"]
        down = (points.UMAP2.max() - leftmost.UMAP2) / (points.UMAP2.max() - points.UMAP2.min())
        canvas.hover(position={"x": 14, "y": 16 + down * (height - 34)})
        assert f"Cluster: {leftmost['name'].lstrip("'")}" in page.inner_text(".tip")
        page.mouse.move(0, 0)
        assert page.locator(".tip").is_hidden()

        page.set_viewport_size({"width": 375, "height": 700})
        page.reload()
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        assert trouble == []


@pytest.fixture
def moved(report, tmp_path):
    params, version, _ = report
    shutil.copytree(params.parent, tmp_path / "data" / "deeper")
    (tmp_path / "data/deeper/protein.csv").rename(tmp_path / "data/renamed.csv")
    return shutil.copytree(version, tmp_path / "elsewhere"), tmp_path / "data"


def test_verify_finds_moved_inputs_and_reproduces(moved):
    version, data = moved
    lost = cli("verify", version)
    assert (lost.code, "--data" in lost.out) == (1, True)
    outcome = cli("verify", version, "--data", data)
    assert (outcome.code, outcome.out.split()[0]) == (0, "Identical.")
    assert "Not checked: ours.ipynb" in outcome.out


def test_verify_notices_a_changed_input_and_an_edited_table(moved):
    version, data = moved
    with (data / "deeper/clinical.csv").open("a") as file:
        file.write("\n")
    assert cli("verify", version, "--data", data)[:2] == (
        1,
        "Different.\nThe input clinical.csv has changed since publication.\n",
    )
    (version / "tables/markers.csv").write_text("edited")
    assert "tables/markers.csv was edited" in cli("verify", version, "--data", data).out


@pytest.mark.parametrize(
    ("machine", "expected"),
    [(software.machine(), (1, "Different.")), ("another", (0, "Equivalent."))],
)
def test_small_differences_are_excused_only_by_another_machine(moved, machine, expected):
    version, data = moved
    path = version / "tables/clusters.csv"
    pd.read_csv(path).round(2).to_csv(path, index=False)
    manifest = json.loads((version / "manifest.json").read_text()) | {"machine": machine}
    manifest["outputs"]["tables/clusters.csv"] = sha256(path)
    (version / "manifest.json").write_text(json.dumps(manifest))
    outcome = cli("verify", version, "--data", data, "--run-chapters")
    assert (outcome.code, outcome.out.split()[0]) == expected
    assert "ARI 1.000" in outcome.out
