import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest

from analysis.report.chapters import all_chapters
from tests.helpers import ROOT, results, write_study


@pytest.fixture(scope="module")
def params(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("alone"))


@pytest.mark.xdist_group("alone")
@pytest.mark.parametrize("chapter", all_chapters(), ids=lambda chapter: chapter.path.stem)
def test_each_notebook_runs_alone_under_papermill(chapter, params, tmp_path):
    assert not any(cell.get("outputs") for cell in nbformat.read(chapter.path, 4).cells)
    command = [
        Path(sys.executable).with_name("papermill"),
        chapter.path,
        "out.ipynb",
        "-p",
        "params",
        params,
    ]
    if chapter.title == "Integration":
        command += ["-p", "min_pts", "30"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    shown = [
        out
        for cell in nbformat.read(tmp_path / "out.ipynb", 4).cells
        for out in cell.get("outputs", [])
    ]
    assert {out.output_type for out in shown} == {"display_data"}
    assert ("finds no clusters" in str(shown)) == (chapter.title == "Integration")
    assert [path.name for path in tmp_path.iterdir()] == ["out.ipynb"]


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
