"""Numbers and missing values as tables spell them."""

import math
import re
from collections.abc import Iterable
from itertools import islice
from typing import Literal

from analysis.errors import InputError

_MISSING = frozenset(
    (
        *("", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "nd", "n.d.", "missing", "?"),
        *("-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "#n/a", "#na", "<na>", "\\n", "'--"),
        *("[not available]", "[not applicable]", "[not evaluated]", "[unknown]", "[discrepancy]"),
    )
)
_TRUTH = {"true": 1.0, "false": 0.0}
_SPACING = str.maketrans({"\N{MINUS SIGN}": "-", "\u202f": " "})
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other} ']\d{{3}})+([{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
_NUMERIC = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in _MISSING


def looks_numeric(cell: str) -> bool:
    return bool(_NUMERIC.fullmatch(cell.strip()))


def to_number(cell: str, decimal: str) -> float | None:
    """Return the cell's value: NaN if it is missing, None if it is a word."""
    text = cell.translate(_SPACING).strip().casefold()
    if text in _MISSING:
        return math.nan
    if _GROUPED[decimal].fullmatch(text):
        text = re.sub(rf"[^-\d{decimal}]", "", text)
    if "_" in text or (decimal == "," and "." in text):
        return None
    try:
        return float(text.replace(decimal, "."))
    except ValueError:
        return _TRUTH.get(text)


def decimal_mark(cells: Iterable[str], delimiter: str, name: str) -> Literal[".", ","]:
    """Tell decimal commas from thousands separators, or ask where 1,234 could be either."""
    votes = {".": 0, ",": 0}
    unclear = ""
    for cell in map(str.strip, islice(cells, 50_000)):
        if ("." in cell or "," in cell) and _NUMERIC.fullmatch(cell):
            last = cell[max(cell.rfind("."), cell.rfind(","))]
            if _EITHER_WAY.fullmatch(cell):
                unclear = cell
            elif cell.count(last) == 1:
                votes[last] += 1
            elif _GROUPED[other := "." if last == "," else ","].fullmatch(cell):
                votes[other] += 1
    if any(votes.values()):
        return "," if votes[","] > votes["."] else "."
    usual: Literal[".", ","] = "," if delimiter == ";" else "."
    if unclear and usual not in unclear:
        raise InputError(
            f"{name}: {unclear!r} could be a decimal or a number in the thousands. "
            'Give the decimal mark, as `decimal: "."` or `decimal: ","`.'
        )
    return usual
