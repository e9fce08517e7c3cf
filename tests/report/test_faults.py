"""Real processes, really killed. After each fault the next run must succeed."""

import errno
import json
import os
import re
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from analysis.compute.cache import Cache
from analysis.report import build, quarto
from analysis.versions.folders import list_versions
from tests.helpers import COMMAND, cli, counts, tables, write_notebook, write_study


class Project:
    """A small study with its own output folder and cache."""

    def __init__(self, folder, patch):
        self.folder, self.out, self.cache = folder, folder / "out", Cache(folder / "cache")
        patch.setenv("CLUSTER_AUDIT_CACHE", str(folder / "cache"))
        adata = counts()[:, :30].copy()
        adata.obsm["X_pca"] = adata.X.toarray()
        adata.obsm["X_umap"] = adata.obsm["X_pca"][:, :2]
        adata.X = None
        adata.write_h5ad(folder / "cells.h5ad")
        self.params = folder / "study.yml"
        self.params.write_text(
            "name: study\ncells: cells.h5ad\nalternatives: false\nleiden: {n_boot: 60}\n"
        )

    def arguments(self, *more):
        return ["run", str(self.params), "--out", str(self.out), *more]

    def start(self, *more, command=(COMMAND,), **options):
        return subprocess.Popen(
            [*command, *self.arguments("--jobs", "2", *more)],
            env=os.environ | {"MARK": str(self.folder)} | options.pop("env", {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
            # A background job ignores SIGINT, and so would its children.
            preexec_fn=options.pop(
                "preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
            ),
            **options,
        )

    def processes(self, word=""):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("MARK") == str(self.folder) and word in " ".join(
                    process.cmdline()
                ):
                    found.append(process)
        return found

    def reached(self, stage):
        return {
            "computing": lambda: len(self.cache.entries()) > 5,
            "notebooks": lambda: any(self.out.glob("study/.staging*/version/figures/*")),
            "rendering": lambda: (
                any(self.out.glob("study/.staging*/html/report.qmd")) and self.processes("deno")
            ),
        }[stage]

    def assert_clean(self, versions=()):
        wait_for(lambda: not self.processes(), 20)
        found = list_versions(self.out / "study")
        assert (
            [path.name for path in sorted(self.out.glob("study/v*"))]
            == [v.label for v in found]
            == list(versions)
        )
        assert not any(version.damage() for version in found)

    def assert_recovers(self, *more):
        outcome = cli(*self.arguments(*more))
        assert outcome.code == 0, outcome.err
        assert int(re.search(r"reused: (\d+)", outcome.err)[1]) > 5
        assert not list(self.out.glob("study/.staging*"))


@pytest.fixture
def project(tmp_path, monkeypatch):
    return Project(tmp_path, monkeypatch)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def finish(process):
    message = process.communicate(timeout=180)[1]
    assert not re.search("Traceback|Warning", message), message
    return process.returncode, message


@pytest.mark.parametrize("how", ["interrupt", "kill"])
def test_stopping_at_every_stage(project, how):
    for stage in ("computing", "notebooks", "rendering"):
        process = project.start()
        wait_for(project.reached(stage))
        if how == "kill":
            process.kill()
            process.wait()
        else:
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does
            code, message = finish(process)
            assert (code, "Interrupted" in message) == (1, True)
        project.assert_clean()
    project.assert_recovers()


def test_a_worker_or_kernel_that_dies(project):
    for stage, word, cause in (
        ("computing", "LokyProcess", "worker process died"),
        ("notebooks", "report.kernel", "kernel died"),
    ):
        process = project.start()
        wait_for(project.reached(stage))
        for victim in project.processes(word):
            victim.kill()
        code, message = finish(process)
        assert (code, cause in message) == (1, True), message
        project.assert_clean()
    project.assert_recovers()


def test_being_killed_on_either_side_of_publishing(project):
    script = (
        "import os; from analysis import cli; from analysis.commands import run; from "
        "analysis.versions import folders\n"
    )
    script += "{} = lambda *_: os.kill(os.getpid(), 9); cli.main()"
    for victim, published in (("folders.hash_outputs", ()), ("run.write_index", ("v1",))):
        source = script.format(victim)
        assert project.start(command=(sys.executable, "-c", source)).wait() == -9
        project.assert_clean(published)
    assert cli(*project.arguments()).out.startswith("Unchanged")
    assert "v1/report.html" in (project.out / "study/index.html").read_text()


def test_failures_leave_the_earlier_version_intact(project, monkeypatch):
    assert cli(*project.arguments()).code == 0
    edited = "--set", "because.seed=Our usual one"

    def fails(cause):
        outcome = cli(*project.arguments(*edited))
        assert (outcome.code, cause in outcome.err) == (1, True), outcome.err
        project.assert_clean(["v1"])

    with monkeypatch.context() as patch:
        patch.setenv("QUARTO_PATH", "no-such-quarto")
        fails("conda install")
        broken = project.folder / "quarto"
        broken.write_text(
            '#!/bin/sh\n[ "$1" = --version ] || { echo ERROR: out of ink; exit 1; }\n'
        )
        broken.chmod(0o755)
        patch.setenv("QUARTO_PATH", str(broken))
        fails("out of ink")
    cells = project.folder / "cells.h5ad"
    original = cells.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(quarto, "render", lambda *_: cells.write_bytes(original + b"\0"))
        fails("cells.h5ad changed during the run")
    cells.write_bytes(original)
    with monkeypatch.context() as patch:
        patch.setattr(build, "write_workbook", lambda *_, **__: Path("/dev/full").write_text("x"))
        fails(os.strerror(errno.ENOSPC))

    def small_files():  # a disk that fills up while the notebooks write
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    code, message = finish(project.start(*edited, preexec_fn=small_files))
    assert (code, "too large" in message) == (1, True), message
    project.assert_clean(["v1"])
    project.assert_recovers(*edited)


def test_a_users_chapter_that_fails_or_never_ends(project):
    chapter = write_notebook(project.folder / "lab.ipynb", "# Lab", "x = 1", "x / 0")
    outcome = cli(*project.arguments("--set", "chapters=lab.ipynb"))
    assert (outcome.code, "lab.ipynb, cell 3 failed" in outcome.err) == (1, True), outcome.err
    write_notebook(chapter, "open('begun', 'w').close()\nwhile True: pass")
    process = project.start("--set", "chapters=lab.ipynb")
    wait_for((project.folder / "begun").exists)
    os.killpg(process.pid, signal.SIGINT)
    code, message = finish(process)
    assert (code, "Interrupted" in message) == (1, True)
    project.assert_clean()


def test_an_output_folder_that_cannot_be_written_fails_before_any_work(project):
    # Unlike permissions, this holds for root too.
    outcome = cli("run", project.params, "--out", "/proc/reports")
    assert (outcome.code, "/proc/reports" in outcome.err, "--out" in outcome.err) == (1, True, True)
    assert not project.cache.entries()


def test_two_runs_at_once_in_an_unfriendly_environment(project):
    kernel = project.folder / "jupyter/kernels/python3"
    kernel.mkdir(parents=True)
    (kernel / "kernel.json").write_text(
        json.dumps({"argv": ["false"], "display_name": "x", "language": "python"})
    )
    foreign = {
        "JUPYTER_PATH": str(kernel.parents[1]),
        "LANG": "C",
        "LC_ALL": "C",
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONUTF8": "0",
    }
    project.out = project.folder / "résumé {x} y"
    runs = [project.start("--set", f"title=Étude {number}", env=foreign) for number in (1, 2)]
    listening = []
    while any(run.poll() is None for run in runs):
        for process in project.processes():
            with suppress(psutil.Error):
                listening += [c for c in process.net_connections("inet") if c.status == "LISTEN"]
        time.sleep(1)
    assert [finish(run)[0] for run in runs] == [0, 0]
    assert listening == []
    project.assert_clean(["v1", "v2"])
    assert "Étude" in (project.out / "study/v2/report.html").read_text()


def test_a_dask_cluster_that_loses_a_worker_gives_identical_tables(tmp_path, monkeypatch):
    from distributed import LocalCluster

    params, cache = write_study(tmp_path), Cache(tmp_path / "cache")
    expected = tables(cli("run", params, "--out", tmp_path / "local").version)
    monkeypatch.setenv("CLUSTER_AUDIT_CACHE", str(tmp_path / "cache"))
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "local_directory": tmp_path,
        "silence_logs": 100,
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        command = [
            COMMAND,
            "run",
            params,
            "--out",
            tmp_path / "remote",
            "--scheduler",
            cluster.scheduler_address,
        ]
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        wait_for(lambda: len(cache.entries()) > 12 or process.poll() is not None)
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        code, message = finish(process)
    assert code == 0, message
    assert tables(tmp_path / "remote/study/v1") == expected
