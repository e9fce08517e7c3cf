"""The docs' commands and examples, run on small files with the names that they use."""

import re
import runpy
import shlex

import pytest

from analysis.params.file import load_params
from tests.helpers import ROOT, cli, clinical_for, counts, three_groups

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FEWER = [
    "--set=integration.n_seeds=2",
    "--set=audit.n_null=1",
    "--set=audit.n_boot=2",
    "--set=alternatives=false",
]


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text("utf-8"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "study").mkdir()
    monkeypatch.chdir(folder)
    layers, truth = three_groups(30)
    for name, frame in (layers | {"clinical": clinical_for(truth)}).items():
        frame.to_csv(f"{name}.csv")
    (folder / "pathways.gmt").write_text("\t".join(["set", "", *layers["rna"].columns[:8]]))
    counts().write_h5ad("pbmc.h5ad")
    return folder


def test_the_params_reference_is_the_models():
    assert runpy.run_path(ROOT / "docs/params.py")["reference"]() == (
        ROOT / "docs/params.md"
    ).read_text("utf-8")


def test_params_examples_are_valid_and_links_lead_somewhere(tmp_path):
    examples = [text for page in PAGES for text in blocks(page, "yaml")]
    assert examples
    for text in examples:
        (tmp_path / "p.yml").write_text(text)
        load_params(tmp_path / "p.yml")
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), (page.name, link)


def test_the_commands_run(folder):
    page = ROOT / "docs/your-data.md"
    (folder / "cells.yml").write_text(blocks(page, "yaml")[-1])
    for line in "".join(blocks(page, "sh")).splitlines():
        command, _, target = line.partition(" > ")
        arguments = shlex.split(command)[1:]
        outcome = cli(*arguments, *(FEWER if arguments[0] == "run" else []))
        assert outcome.code == 0, (line, outcome)
        if target:
            (folder / target).write_text(outcome.out)
    assert (folder / "labelled.h5ad").exists()


def test_the_python_examples_run(folder):
    names = {}
    for code in blocks(ROOT / "docs/api.md", "python"):
        exec(code, names)
    assert (names["fit"].clusters.max(), names["sweep"].recommended) == (3, 0.8)
