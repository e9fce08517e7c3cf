import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest

from analysis.report.chapters import built_in_chapters
from tests.helpers import ROOT, counts, results, write_study


def run_alone(name, params, folder, *parameters):
    [chapter] = (chapter for chapter in built_in_chapters() if chapter.name == name)
    command = [Path(sys.executable).with_name("papermill"), chapter.path, "out.ipynb"]
    done = subprocess.run(
        [*command, "-p", "params", params, *parameters], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
    assert [path.name for path in folder.iterdir()] == ["out.ipynb"]
    cells = nbformat.read(folder / "out.ipynb", 4).cells
    return " ".join(str(out.get("data")) for cell in cells for out in cell.get("outputs", []))


def test_no_notebook_is_stored_with_outputs():
    for chapter in built_in_chapters():
        assert not any(cell.get("outputs") for cell in nbformat.read(chapter.path, 4).cells)


@pytest.mark.parametrize(
    ("name", "parameters", "expected"),
    [
        ("summary", (), "All 3 clusters were found again"),
        ("integration", ("-p", "min_pts", "30"), "finds no clusters"),
        ("survival", ("-p", "n_permutations", "199"), "199 permutations"),
    ],
)
def test_a_notebook_runs_alone_and_obeys_its_parameters(
    name, parameters, expected, tmp_path, tmp_path_factory
):
    params = write_study(tmp_path_factory.mktemp("alone"))
    assert expected in run_alone(name, params, tmp_path, *parameters)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("are_they_real", "All 3 clusters were found again"), ("metagenes", "needs layers")],
)
def test_a_notebook_runs_alone_on_cells(name, expected, tmp_path, tmp_path_factory):
    counts().write_h5ad((folder := tmp_path_factory.mktemp("alone")) / "cells.h5ad")
    (folder / "p.yml").write_text("name: a\ncells: cells.h5ad\nleiden: {n_boot: 3, n_null: 0}")
    assert expected in run_alone(name, folder / "p.yml", tmp_path)


def test_the_wheel_runs_read_only_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site = tmp_path / "site"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    before = set(site.rglob("*"))
    environment = os.environ | {
        "PYTHONPATH": str(site),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PATH": os.defpath,
    }

    def python(*arguments):
        return subprocess.check_output(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, text=True
        )

    assert str(site) in python("-c", "from analysis.paths import PROJECT; print(PROJECT)")
    (tmp_path / "pbmc.yml").write_text(python("-m", "analysis", "init", "--example", "pbmc"))
    report = tmp_path / python("-m", "analysis", "run", "pbmc.yml", "--jobs", "1").splitlines()[-1]
    assert results(report.parent)["n_samples"] == 700
    assert set(site.rglob("*")) == before


def test_make_says_what_to_install(tmp_path):
    for name in ("Makefile", "environment.yml", "requirements.lock", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    done = subprocess.run(
        [shutil.which("make"), "report"],
        cwd=tmp_path,
        env={"PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Install micromamba" in done.stderr) == (2, True)
