import contextlib
import io
import json
import sys
from pathlib import Path
from typing import NamedTuple

import nbformat
import numpy as np
import pandas as pd
import yaml
from anndata import AnnData
from scipy import sparse

from analysis.cli import main
from analysis.report.chapters import chapters_of
from analysis.report.session import Session
from analysis.study.request import read_request
from benchmarks.simulate import clustered

ROOT = Path(__file__).parents[1]
COMMAND = str(Path(sys.executable).with_name("cluster-audit"))
QUICK = {
    "integration": {"n_seeds": 3},
    "audit": {"n_null": 19, "n_boot": 3},
    "leiden": {"resolutions": [0.4, 1.0], "n_boot": 3, "n_null": 0},
    "alternatives": False,
}


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def version(self):
        assert self.code == 0, self.err
        return Path(self.out.splitlines()[-1]).parent


def cli(*arguments):
    arguments = [str(argument) for argument in arguments]
    if arguments[0] in ("run", "verify") and "--jobs" not in arguments:
        arguments += ["--jobs", "1"]
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main(arguments)
    return Outcome(code, out.getvalue(), err.getvalue())


def three_groups(n=45, widths=(30, 20), seed=0):
    layers, truth = clustered(seed, n=n, shift=2, widths=widths)
    ids = [f"s{number:03d}" for number in range(n)]
    named = {
        name: frame.set_axis(ids).add_prefix(f"{name}_").rename_axis("sample_id")
        for name, frame in zip(("rna", "protein", "cnv"), layers.values(), strict=False)
    }
    return named, truth.set_axis(ids)


def clinical_for(truth):
    random = np.random.default_rng(0)
    columns = {
        "group": "type " + truth.astype(str),
        "age": random.normal(60, 9, len(truth)).round(1),
        "time": (random.exponential(1, len(truth)) * (1 + 4 * truth)).round(3),
        "event": random.choice([0, 1, 1, 1], len(truth)),
        "private_column": "private value",
    }
    return pd.DataFrame(columns).rename_axis("sample_id")


def counts():
    random = np.random.default_rng(0)
    groups = np.arange(150) % 3
    rates = random.gamma(1, 1, (3, 400))[groups]
    obs = pd.DataFrame({"group": groups}, index=[f"c{number}" for number in range(150)])
    return AnnData(sparse.csr_matrix(random.poisson(rates)), obs=obs)


def write_study(folder, layers=None, clinical=None, **params):
    """Write a small study, and return the path of its params file."""
    folder.mkdir(parents=True, exist_ok=True)
    if layers is None:
        layers, truth = three_groups()
        clinical = clinical_for(truth)
    document = {"name": "study", "layers": {}, **QUICK}
    for number, (name, frame) in enumerate(layers.items()):
        document["layers"][name] = file = f"{name if name.isalnum() else number}.csv"
        frame.to_csv(folder / file)
    if clinical is not None:
        clinical.to_csv(folder / "clinical.csv")
        document["samples"] = {"path": "clinical.csv", "annotations": list(clinical.columns[:2])}
        document["survival"] = {"time": "time", "event": "event", "n_permutations": 999}
    path = folder / "study.yml"
    path.write_text(yaml.safe_dump(document | params, allow_unicode=True), encoding="utf-8")
    return path


def study_of(path, **overrides):
    """Return a study whose chapters run in this process, when their results are asked for."""
    given = [(key.replace("__", "."), value) for key, value in overrides.items()]
    request = read_request(path, given)
    return Session(request, chapters_of(request)).study


def write_notebook(path, *cells):
    """A cell that starts with # and a space is Markdown."""
    makers = nbformat.v4.new_code_cell, nbformat.v4.new_markdown_cell
    made = [makers[source.startswith("# ")](source) for source in cells]
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=made), path)
    return path


def results(version):
    return json.loads((version / "results.json").read_text())


def tables(version):
    return {path.name: path.read_bytes() for path in (version / "tables").iterdir()}
