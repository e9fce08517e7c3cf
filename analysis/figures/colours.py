"""One colour for each value of the annotations, the same in every figure."""

import colorsys
import re
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import Normalize, to_hex, to_rgb
from natsort import natsorted

from analysis.figures.style import FAINT

type Key = dict[str, str]

MOST_LEVELS = 14
# Another set than the clusters', so that an annotation's colours are not taken for theirs.
_LEVELS = (
    "#5e3c99",
    "#ee8866",
    "#444444",
    "#bbcc33",
    "#ffaabb",
    "#77aadd",
    "#8c510a",
    "#c51b7d",
    "#44bb99",
    "#eedd88",
    "#006d6f",
    "#b2abd2",
    "#a50f15",
    "#d8b365",
)
_RAMPS = ("Purples", "Greens", "Oranges", "Blues", "RdPu", "YlOrBr", "BuGn", "PuBu")
_WORDS = ("none", "negative", "low", "mild", "medium", "moderate", "intermediate", "high", "severe")
_ROMAN = ("0", "i", "ii", "iii", "iv", "v")


def in_order(levels: Sequence[str]) -> list[str] | None:
    """Sort stages, grades and words such as low and high. Other levels have no order."""

    def place(level: str) -> tuple[float, str] | None:
        text = level.casefold().strip()
        if text in _WORDS:
            return _WORDS.index(text), ""
        if found := re.fullmatch(
            r"(stage|grade|g|p?[tnm])?[ _]?(iv|v|i{1,3}|\d)([a-d]?\d?\+?)", text
        ):
            is_plain_code = not found[1] and found[2].isdigit()
            return (
                None
                if is_plain_code
                else (int(found[2]) if found[2].isdigit() else _ROMAN.index(found[2]), found[3])
            )
        return None

    places = {level: at for level in levels if (at := place(level)) is not None}
    return sorted(places, key=places.__getitem__) if len(places) == len(levels) > 2 else None


def _palette() -> Iterator[str]:
    yield from _LEVELS
    for at in count():
        yield to_hex(colorsys.hls_to_rgb((0.08 + at * 0.382) % 1, (0.35, 0.7, 0.5)[at % 3], 0.5))


def level_colours(annotations: pd.DataFrame) -> dict[str, Key]:
    """Colour the commonest levels of each categorical annotation; the rest are drawn grey.

    A word has one colour whichever annotation it is in, and no two values share one.
    """
    palette, given, keys, n_ramps = _palette(), dict[str, str](), {}, 0
    for name, values in annotations.items():
        if pd.api.types.is_numeric_dtype(values):
            continue
        levels = natsorted(values.value_counts().sort_index().nlargest(MOST_LEVELS).index)
        if ordered := in_order(levels):
            shades = colormaps[_RAMPS[n_ramps % len(_RAMPS)]](np.linspace(0.35, 1, len(ordered)))
            keys[str(name)], n_ramps = (
                dict(zip(ordered, map(to_hex, shades), strict=True)),
                n_ramps + 1,
            )
        else:
            keys[str(name)] = {
                level: given.get(level) or given.setdefault(level, next(palette))
                for level in levels
            }
    return keys


def track_colours(values: pd.Series, key: Key | None) -> np.ndarray:
    """Return one RGB row for each value. Without a key, the values are numbers."""
    if key is not None:
        return np.array([to_rgb(key.get(value, FAINT)) for value in values])
    scaled = Normalize()(np.ma.masked_invalid(values.to_numpy(float)))
    return np.asarray(colormaps["cividis"].with_extremes(bad=FAINT)(scaled)[:, :3])
