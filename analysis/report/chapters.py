"""The notebooks, and running them with papermill."""

import asyncio
import json
import logging
import os
import queue
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from analysis.errors import RunError
from analysis.paths import PACKAGE, PROJECT

BLOCK = "application/vnd.cluster-audit+json"
HANDOVER = "CLUSTER_AUDIT_STUDY"
_MOST_KERNELS = 4


class Chapter(NamedTuple):
    """A notebook's metadata lists the results that it uses. It applies if the first does."""

    path: Path
    title: str
    results: list[str]


def all_chapters() -> list[Chapter]:
    chapters = []
    for path in sorted(PROJECT.glob("notebooks/*.ipynb")):
        notebook = json.loads(path.read_bytes())
        title = "".join(notebook["cells"][0]["source"]).splitlines()[0].removeprefix("# ")
        chapters.append(Chapter(path, title, notebook["metadata"]["cluster_audit"]["results"]))
    return chapters


@contextmanager
def kernels(count: int, folder: Path, handover: Path) -> Iterator[list[Any]]:
    """Start kernels that several notebooks share, so that each imports its libraries once."""
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import KernelManager

    with ExitStack() as stack:
        # A socket's path must be short, so these do not live beside the report.
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ca-")))
        search_path = [str(PACKAGE.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = os.environ | {
            HANDOVER: str(handover),
            "IPYTHONDIR": str(scratch),  # no start-up files of the user's
            "MPLBACKEND": "agg",
            "PYTHONPATH": os.pathsep.join(search_path),
            "PYTHONUTF8": "1",
            "PYTHONWARNINGS": "ignore",
        }
        managers = []
        for number in range(min(count, _MOST_KERNELS)):
            manager = KernelManager(
                # This interpreter, whatever `python3` kernel the user has, and no TCP port.
                kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
                transport="ipc",
                ip=str(scratch / f"k{number}"),
                connection_file=str(scratch / f"k{number}.json"),
                client_class="jupyter_client.asynchronous.AsyncKernelClient",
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
                extra_arguments=[
                    "--HistoryManager.enabled=False",
                ],
            )
            stack.callback(_stop, manager)
            managers.append(manager)
        yield managers


def _stop(manager: Any) -> None:
    with suppress(RuntimeError, OSError):  # it has died already
        manager.shutdown_kernel(now=True)


def execute(chapters: Sequence[Chapter], managers: Sequence[Any]) -> list[Any]:
    """Run each notebook on the next free kernel, and return them without timings or streams."""
    from jupyter_core.utils import ensure_event_loop

    free: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for manager in managers:
        free.put(manager)

    def run(chapter: Chapter) -> Any:
        manager = free.get()
        try:
            # Jupyter opens an event loop in each thread and never closes it.
            with asyncio.Runner(loop_factory=ensure_event_loop):
                return _execute(chapter, manager)
        finally:
            free.put(manager)

    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # failures are raised as well
    pool = ThreadPoolExecutor(len(managers))
    try:
        return list(pool.map(run, chapters))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _execute(chapter: Chapter, manager: Any) -> Any:
    import nbformat
    import papermill

    notebook = nbformat.read(chapter.path, as_version=4)
    # Nothing may reach a notebook from the one before it; and `sys.exit(0)` would pass silently.
    notebook.cells.insert(0, nbformat.v4.new_code_cell("%reset -f"))
    notebook.cells.append(nbformat.v4.new_code_cell("'finished'"))
    # papermill opens a client for each notebook, and leaves it open when the kernel is not its own.
    client = type(manager).client(manager)
    manager.client = lambda: client
    try:
        if not manager.is_alive():
            raise RuntimeError
        done = papermill.execute_notebook(
            notebook,
            None,
            {"params": "params.yml"},
            progress_bar=False,
            kernel_name="python3",
            km=manager,
        )
    except papermill.PapermillExecutionError as error:
        raise RunError(
            f"The chapter {chapter.path.name} failed, so nothing was published. {error.ename}: "
            f"{error.evalue}"
        ) from None
    except (RuntimeError, asyncio.CancelledError):
        raise RunError(
            f"The kernel died in {chapter.path.name}, most often for lack of memory. "
            "Run again, with fewer --jobs if need be; finished work is kept."
        ) from None
    finally:
        client.stop_channels()
    if not done.cells[-1].outputs:
        raise RunError(f"The chapter {chapter.path.name} stopped before its end.")
    done.cells = done.cells[1:-1]
    done.metadata.pop("papermill", None)
    for number, cell in enumerate(done.cells):
        cell.id = f"cell-{number}"
        cell.metadata = nbformat.from_dict({"tags": cell.metadata.get("tags", [])})
        if cell.cell_type == "code":
            cell.execution_count = None
            # Streams hold warnings, and warnings hold paths.
            cell.outputs = [out for out in cell.outputs if out.output_type == "display_data"]
    return done
