"""One look for every figure, and one colour for each cluster."""

import io
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

type Names = Mapping[int, str]

WIDTH = 7.2
INK, GREY, FAINT = "#22272e", "#b4b8bd", "#e6e8eb"
ACCENT, ALERT = "#0072b2", "#d55e00"
# Okabe and Ito's colours, then some of Tol's; both sets suit colour-blind readers.
_CLUSTERS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#332288",
    "#999933",
    "#882255",
    "#44aa99",
)
_STYLE: Any = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
    # A name with dollar signs is a name, not mathematics.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "cluster-audit",
}


@contextmanager
def _house_style() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        yield


def styled[**P, T](draw: Callable[P, T]) -> Callable[P, T]:
    @wraps(draw)
    def in_style(*args: P.args, **kwargs: P.kwargs) -> T:
        with _house_style():
            return draw(*args, **kwargs)

    return in_style


class Plot(Figure):
    """A figure that keeps its style when saved, and shows itself in Jupyter without pyplot."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with _house_style():
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()


def canvas(height: float, width: float = WIDTH) -> Plot:
    return Plot((width, height), layout="constrained")


def panels(
    count: int, height: float, most_columns: int = 3, **options: Any
) -> tuple[Plot, list[Axes]]:
    """Lay out `count` panels in rows of the given height."""
    rows = math.ceil(count / most_columns)
    columns = math.ceil(count / rows)
    figure = canvas(height * rows)
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def cluster_colour(cluster: int) -> str:
    """Past the palette's end, go round it again lighter, then darker."""
    if not cluster:
        return GREY
    turn, at = divmod(cluster - 1, len(_CLUSTERS))
    towards, amount = ((0, 0), (1, 0.45), (0, 0.4), (1, 0.7))[turn % 4]
    return to_hex(tuple((1 - amount) * np.array(to_rgb(_CLUSTERS[at])) + amount * towards))


def cluster_colours(labels: Iterable[int]) -> np.ndarray:
    numbers = np.asarray(labels)
    return np.array([to_rgb(cluster_colour(c)) for c in range(numbers.max(initial=0) + 1)])[numbers]


def cluster_name(cluster: int, names: Names, most: int = 22) -> str:
    return short(names.get(cluster, cluster), most)


def short(text: object, most: int = 26) -> str:
    """Shorten a name in the middle, because both of its ends tend to matter."""
    name = " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())
    if len(name) <= most:
        return name
    return name[: most - most // 3 - 1] + "…" + name[-(most // 3) :]


def distinct_shorts(texts: Iterable[object], most: int) -> list[str]:
    """Shorten a key's names, but no further than keeps them apart."""
    names = list(texts)
    wanted = len({short(name, 200) for name in names})
    attempts = ([short(name, length) for name in names] for length in range(most, 201, 4))
    return next((found for found in attempts if len(set(found)) >= wanted), list(map(str, names)))


def note(axes: Axes, text: str) -> None:
    """Say why a panel is empty."""
    axes.text(0.5, 0.5, text, ha="center", va="center", color="#6b7178", transform=axes.transAxes)
    axes.set_axis_off()
