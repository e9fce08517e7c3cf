"""Saving figures on the workers, while the notebooks go on."""

import pickle
from concurrent.futures import Future
from pathlib import Path

import cloudpickle
from matplotlib.figure import Figure

from analysis.compute.tasks import local_workers
from analysis.figures.style import Plot

_pending: list[Future[None]] = []


def save_later(plot: Figure, path: Path) -> None:
    """Write an SVG at `path`, and a 300 dpi PNG beside it. `finish` waits for them."""
    # A user's figure may hold anything, and depends on their rcParams.
    if isinstance(plot, Plot) and (workers := local_workers()):
        path.touch()
        _pending.append(workers.submit(_save_pickled, cloudpickle.dumps(plot), path))
    else:
        _save(plot, path)


def finish() -> None:
    while _pending:
        _pending.pop().result()


def _save_pickled(plot: bytes, path: Path) -> None:
    _save(pickle.loads(plot), path)


def _save(plot: Figure, path: Path) -> None:
    from matplotlib import rc_context

    crop = None if isinstance(plot, Plot) else "tight"
    plot.savefig(
        path.with_suffix(".png"), dpi=300, bbox_inches=crop, pil_kwargs={"compress_level": 3}
    )
    if isinstance(plot, Plot):
        plot.set_layout_engine("none")  # laying out is half the cost of drawing
    with rc_context({"svg.hashsalt": "cluster-audit"}):
        plot.savefig(path, dpi=170, bbox_inches=crop, metadata={"Date": None, "Creator": None})
