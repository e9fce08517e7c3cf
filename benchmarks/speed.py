"""Time and memory beside the peers': `python -m benchmarks.speed [SECTION...]`."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anndata
import numpy as np
import pandas as pd
import yaml

import analysis
from benchmarks import jobs, measure, simulate
from benchmarks.common import DATA, ROOT, cohort, layer_files, run_sections

COMMAND = Path(sys.executable).with_name("cluster-audit")
# The first release, against which whole reports are timed.
BASELINE = "7a5b424"
_COMPARISON = ["Command to HTML", "Now", "First release", "Times faster"]


@contextmanager
def _scratch() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder)


def _params(folder: Path, **params: Any) -> Path:
    (folder / "study.yml").write_text(yaml.safe_dump({"name": "study", **params}), "utf-8")
    return folder / "study.yml"


def _report(folder: Path, params: Path, *more: str, code: Path = ROOT) -> measure.Cost:
    command: list[str | Path] = [sys.executable, "-P", "-m", "analysis", "run", params]
    environment = {"CLUSTER_AUDIT_CACHE": str(folder / "cache"), "PYTHONPATH": str(code)}
    return measure.command([*command, "--out", folder / "out", *more], **environment)[0]


def _write_layers(
    folder: Path, layers: Mapping[str, pd.DataFrame], groups: pd.Series, prognosis: float = 0
) -> dict[str, Any]:
    """Write a simulated cohort with everything that a chapter can use.

    With a `prognosis`, the groups differ in survival, which takes more permutations to measure.
    """
    random, n = np.random.default_rng(0), len(groups)
    for name, frame in layers.items():
        frame.round(3).add_prefix("G").rename("s{}".format).to_csv(folder / f"{name}.csv")
    clinical = {
        "group": groups,
        "time": random.exponential(1 + prognosis * groups, size=n),
        "event": random.integers(2, size=n),
    }
    pd.DataFrame(clinical).rename("s{}".format).to_csv(folder / "clinical.csv")
    sets = (
        f"set{at}\t\t" + "\t".join(f"G{g}" for g in random.integers(2000, size=50))
        for at in range(50)
    )
    (folder / "sets.gmt").write_text("\n".join(sets), "utf-8")
    return {
        "layers": {name: f"{name}.csv" for name in layers},
        "samples": {"path": "clinical.csv", "annotations": ["group"]},
        "survival": {"time": "time", "event": "event"},
        "gene_sets": ["sets.gmt"],
    }


def _write_cells(folder: Path, n: int) -> dict[str, Any]:
    obs = pd.DataFrame({"donor": np.arange(n) % 4}, index=[f"cell-{at:016d}" for at in range(n)])
    anndata.AnnData(obs=obs, obsm={"X_pca": simulate.cell_blobs(n, 0)}).write_h5ad(
        folder / "cells.h5ad"
    )
    return {"cells": {"path": "cells.h5ad", "annotations": ["donor"]}}


def leiden() -> pd.DataFrame:
    rows = []
    for name in ("zheng_sorted_pbmc", "melanoma_16k", 70_000):
        ours, alone = (measure.call(jobs.our_leiden, name, count) for count in (None, 1))
        theirs = measure.call(jobs.their_leiden, name)
        rows.append(
            {
                "Data": name if isinstance(name, str) else f"Simulated, {name:,} by 50",
                "cluster-audit": ours,
                "scstability": theirs,
                "Times faster": f"{theirs.seconds / ours.seconds:.1f}",
                "Ours on one worker": alone,
            }
        )
    return pd.DataFrame(rows)


def integration() -> pd.DataFrame:
    rows = []
    for name in ("cptac_brca", "gaudi_sim"):
        ours, theirs = (measure.call(jobs.integration, name, own) for own in (True, False))
        in_r = "R is not installed"
        if rscript := shutil.which("Rscript"):
            with _scratch() as folder:
                for layer, frame in cohort(name, top_features="all", max_missing_features=1)[
                    0
                ].items():
                    frame.to_csv(folder / f"{layer}.csv")
                script = (
                    ROOT / "benchmarks" / "uwot.R",
                    str(jobs.SEEDS),
                    ",".join(map(str, jobs.GRID)),
                )
                cost, output = measure.command([rscript, *script, *sorted(folder.iterdir())])
                in_r = str(cost._replace(seconds=float(output.split()[-1])))
        rows.append((name, str(ours), str(theirs), f"{theirs.seconds / ours.seconds:.1f}", in_r))
    return pd.DataFrame(
        rows,
        columns=["Data", "cluster-audit", "Plain recipe", "Times faster", "R, without metagenes"],
    )


def quick_work() -> pd.DataFrame:
    costs = {
        "`audit_clusters` on given labels, warm: 200 samples": measure.call(jobs.given_labels, 200),
        "The same for 2,000 samples": measure.call(jobs.given_labels, 2000),
        "The same for 50,000 cells": measure.call(jobs.given_cell_labels, 50_000),
    }
    with _scratch() as folder:
        source = _write_layers(folder, *simulate.clustered(0, n=100, widths=(2000,)))
        _report(folder, params := _params(folder, **source))
        assign: list[str | Path] = [
            COMMAND,
            "assign",
            folder / "out/study/v1",
            f"layer0={folder}/layer0.csv",
        ]
        costs["`assign`, 100 samples, as a command"] = measure.command(assign)[0]
        costs["An unchanged rerun"] = _report(folder, params)
    return pd.DataFrame({"Work": costs.keys(), "Seconds": [c.seconds for c in costs.values()]})


def _beside_first_release(
    old: Path, source: Callable[[Path], Mapping[str, Any]], works: Mapping[str, Sequence[str]]
) -> Iterator[tuple[str, ...]]:
    """Do each work in turn, with its arguments. The first one has an empty cache."""
    with _scratch() as ours, _scratch() as theirs:
        params = _params(ours, **source(ours))
        for work, more in works.items():
            now = _report(ours, params, *more)
            # That release has no names or notes, so those are set against its new title.
            then = _report(theirs, params, *(["--set", f"title={work}"] if more else []), code=old)
            yield work, str(now), str(then), f"{then.seconds / now.seconds:.1f}"


@contextmanager
def _first_release() -> Iterator[Path]:
    """Unpack its code, with the libraries that only it needs."""
    with _scratch() as old:
        archive = subprocess.check_output(["git", "archive", BASELINE], cwd=ROOT)
        subprocess.run(["tar", "x", "-C", old], input=archive, check=True)
        then, now = (
            {line.partition("==")[0]: line for line in lock.read_text("utf-8").splitlines()}
            for lock in (old / "requirements.lock", ROOT / "requirements.lock")
        )
        dropped = [then[name] for name in then.keys() - now.keys()]
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
        subprocess.run([*install, old, *dropped], check=True)
        yield old


def _public_cohort(name: str, folder: Path) -> dict[str, Any]:
    return {
        "layers": {layer: str(path) for layer, path in layer_files(name).items()},
        "samples": {"path": str(DATA / name / "clinical.csv.gz"), "annotations": "subtype"},
    }


def reports() -> pd.DataFrame:
    edits = {
        "The same with another title": ["--set", "title=Another"],
        "With a note": ["--set", "notes.summary=Our reading of it."],
        "With a cluster's name": ["--set", "cluster_names.1=First"],
    }
    rows: list[tuple[str, ...]] = []
    with _first_release() as old:
        for name in ("tcga_esca", "tcga_acc", "cptac_brca"):
            works = {f"`{name}`, empty cache": list[str]()} | ({} if rows else edits)
            rows += _beside_first_release(old, partial(_public_cohort, name), works)
    return pd.DataFrame(rows, columns=_COMPARISON)


def large_cohort() -> pd.DataFrame:
    def source(folder: Path) -> dict[str, Any]:
        simulated = simulate.clustered(0, n=1000, k=6, shift=0.2, widths=(25_000,) * 5)
        return _write_layers(folder, *simulated)

    with _first_release() as old:
        works: dict[str, list[str]] = {"1,000 samples, 5 layers of 25,000 features": []}
        return pd.DataFrame(_beside_first_release(old, source, works), columns=_COMPARISON)


def pan_cancer() -> pd.DataFrame:
    with _scratch() as folder:
        simulated = simulate.clustered(0, n=10_000, k=20, shift=0.3, widths=(5000, 2000, 200))
        cost = _report(folder, _params(folder, **_write_layers(folder, *simulated, prognosis=0.1)))
    work = "10,000 samples in 20 groups, layers of 5,000, 2,000 and 200 features: whole report"
    return pd.DataFrame({"Work": [work], "Cost": str(cost)})


def paired_cells() -> pd.DataFrame:
    cost = measure.call(jobs.paired_cells, 20_000)
    return pd.DataFrame(
        {"Work": ["20,000 paired cells: integration and consensus"], "Cost": str(cost)}
    )


def many_cells() -> pd.DataFrame:
    with _scratch() as folder:
        cost = _report(folder, _params(folder, **_write_cells(folder, 500_000)))
        size = (folder / "out/study/v1/report.html").stat().st_size
    return pd.DataFrame(
        {"Work": ["500,000 cells: whole report"], "Cost": str(cost), "Page": f"{size / 1e6:.1f} MB"}
    )


def permutations() -> pd.DataFrame:
    seconds = measure.call(jobs.permutations, 500, 100_000).seconds
    return pd.DataFrame(
        {"Work": ["100,000 log-rank permutations of 500 patients"], "Cost": f"{seconds:.1f} s"}
    )


def reader_growth() -> pd.DataFrame:
    shapes = {
        "100 samples, 1,000 features": (100, 1000),
        "Samples x10": (1000, 1000),
        "Features x10": (100, 10_000),
    }
    times: dict[str, dict[str, float]] = {}
    with _scratch() as folder:
        for label, shape in shapes.items():
            frame = pd.DataFrame(np.random.default_rng(0).normal(size=shape).round(4))
            frame = frame.add_prefix("G").rename("s{}".format).rename_axis("sample_id")
            writers = {"csv": frame.to_csv, "csv.gz": frame.to_csv, "xlsx": frame.to_excel}
            writers |= {"parquet": frame.to_parquet, "h5ad": anndata.AnnData(frame).write_h5ad}
            for ending, write in writers.items():
                write(path := folder / f"layer.{ending}")
                times.setdefault(label, {})[ending] = min(
                    jobs.seconds(analysis.read_layer, path) for _ in range(2)
                )
    return pd.DataFrame(times).reset_index(names="Seconds to read")


if __name__ == "__main__":
    sections = [
        leiden,
        integration,
        reports,
        quick_work,
        large_cohort,
        pan_cancer,
        paired_cells,
        many_cells,
        permutations,
        reader_growth,
    ]
    run_sections("performance.md", sections, sys.argv[1:])
