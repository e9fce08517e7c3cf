"""Running a report's notebooks with papermill, one after another in one kernel."""

import asyncio
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import nbformat

from analysis.compute import progress
from analysis.compute.disk import notebook_cells
from analysis.errors import InputError, RunError
from analysis.paths import PACKAGE
from analysis.report.chapters import Chapter, running_order
from analysis.report.job import Job

BLOCK = "application/vnd.cluster-audit+json"
# From a version's `notebooks/`, this is its own params file.
_OWN_PARAMS = {"params": "../params.yml"}


def run_chapters(chapters: Sequence[Chapter], job: Job, *, record: bool = True) -> dict[str, Any]:
    """Return, by name, the executed notebook of each chapter that applies."""
    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # failures are raised as well
    file, done = str(job.save()), {}
    with _kernel(job.folder) as manager:

        def call(function: str, arguments: str) -> Any:
            cell = (
                f"from analysis.report import hooks\nhooks.{function}({file!a}, "
                f"{arguments})\ndel hooks"
            )
            return nbformat.v4.new_code_cell(f"%reset -f\n{cell}")

        try:
            for chapter in running_order(chapters):
                if notebook := _run_chapter(chapter, call("enter", ascii(chapter.name)), manager):
                    done[chapter.name] = notebook
        except (InputError, RunError):
            with suppress(InputError, RunError):
                _execute([call("leave", "finished=False")], "clearing up", manager)
            raise
        _execute([call("leave", f"finished={record}")], "the version's record", manager)
    return {chapter.name: done[chapter.name] for chapter in chapters if chapter.name in done}


def as_notebook(cells: Sequence[Any]) -> Any:
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = nbformat.v4.new_notebook(metadata={"kernelspec": kernel})
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    notebook.cells = list(cells)
    return notebook


def source_cells(path: Path) -> list[Any]:
    """Read a notebook without its outputs and metadata, which can hold anything."""
    makers = {"code": nbformat.v4.new_code_cell, "markdown": nbformat.v4.new_markdown_cell}
    return [
        makers.get(kind, nbformat.v4.new_raw_cell)(source, metadata={"tags": tags} if tags else {})
        for kind, source, tags in notebook_cells(path)
    ]


def _run_chapter(chapter: Chapter, prelude: Any, manager: Any) -> Any:
    cells = source_cells(chapter.path)
    for number, cell in enumerate(cells, start=1):
        cell.metadata["number"] = number
    # `sys.exit(0)` would otherwise pass in silence.
    *cells, last = _execute(
        [prelude, *cells, nbformat.v4.new_code_cell("print('finished')")], chapter, manager
    )[1:]
    outputs = [out for cell in cells for out in cell.get("outputs", [])]
    if any(out.get("data", {}).get(BLOCK, {}).get("kind") == "skipped" for out in outputs):
        return None
    if not last.outputs:
        raise RunError(
            f"The chapter {chapter.path.name} stopped before its end, so nothing was published."
        )
    for cell in cells:
        cell.metadata = nbformat.from_dict({"tags": cell.metadata.get("tags", [])})
        if cell.cell_type == "code":
            cell.execution_count = None
            # Warnings go to stderr, and hold paths.
            cell.outputs = [out for out in cell.outputs if out.get("name") != "stderr"]
            for out in cell.outputs:
                if "execution_count" in out:
                    out.execution_count = None
    return as_notebook(cells)


def _execute(cells: Sequence[Any], chapter: Chapter | str, manager: Any) -> list[Any]:
    import papermill

    label = chapter if isinstance(chapter, str) else chapter.path.name
    if not isinstance(chapter, str):
        progress.tell(f"Chapter: {chapter.name.replace('_', ' ')}")
    notebook = as_notebook(cells)
    has_params = any("parameters" in cell.metadata.get("tags", []) for cell in cells)
    try:
        if not manager.is_alive():
            raise RuntimeError
        done = papermill.execute_notebook(
            notebook,
            None,
            _OWN_PARAMS if has_params else None,
            progress_bar=False,
            kernel_name="python3",
            km=manager,
        )
    except papermill.PapermillExecutionError as error:
        raise _explained(
            error, cells, label, own=not (isinstance(chapter, str) or chapter.built_in)
        ) from None
    except (RuntimeError, asyncio.CancelledError):
        raise RunError(
            f"The kernel died in {label}, most often for lack of memory. "
            "Run again, with fewer --jobs if need be; finished work is kept."
        ) from None
    return list(done.cells)


def _explained(error: Any, cells: Sequence[Any], label: str, *, own: bool) -> Exception:
    number = next((c.metadata.get("number") for c in cells if c.source == error.source), None)
    place = label + (f", cell {number}" if number else "")
    if error.ename in ("InputError", "TooFewWhole", "RunError"):
        kind = RunError if error.ename == "RunError" else InputError
        return kind(f"{place}: {error.evalue}" if own and number else error.evalue)
    if error.ename == "MemoryError":
        return MemoryError()
    return RunError(
        f"The chapter {place} failed, so nothing was published. {error.ename}: {error.evalue}"
    )


@contextmanager
def _kernel(folder: Path) -> Iterator[Any]:
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import KernelManager
    from jupyter_core.utils import ensure_event_loop

    from analysis.report.client import LastingClient

    # A socket's path must be short, so it does not live beside the report.
    with tempfile.TemporaryDirectory(prefix="ca-") as scratch, progress.shared() as terminal:
        search_path = [str(PACKAGE.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = os.environ | {
            progress.TERMINAL: str(terminal),
            "IPYTHONDIR": scratch,  # no start-up files of the user's
            "MPLBACKEND": "module://matplotlib_inline.backend_inline",
            "PYTHONPATH": os.pathsep.join(os.path.abspath(p) for p in search_path),  # noqa: PTH100
            "PYTHONUTF8": "1",
            "PYTHONWARNINGS": "ignore",
        }
        manager = KernelManager(
            # This interpreter, whatever `python3` kernel the user has, and no TCP port.
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            transport="ipc",
            ip=f"{scratch}/k",
            connection_file=f"{scratch}/k.json",
            client_factory=LastingClient,
        )
        assert manager.kernel_spec is not None
        manager.kernel_spec.argv = [
            sys.executable,
            "-m",
            "analysis.report.kernel",
            "-f",
            "{connection_file}",
        ]
        manager.start_kernel(
            cwd=str(folder),
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[terminal],
            extra_arguments=["--HistoryManager.enabled=False"],
        )
        client = manager.client()
        manager.client = lambda: client  # type: ignore[assignment, method-assign, misc]
        try:
            # Jupyter opens an event loop and never closes it.
            with closing(ensure_event_loop()):
                yield manager
        finally:
            client.stop_channels()
            with suppress(RuntimeError, OSError):  # it has died already
                manager.shutdown_kernel(now=True)
