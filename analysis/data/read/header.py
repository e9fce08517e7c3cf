"""Telling a table's header and its rows of values from the titles and notes around them."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from statistics import median_high

from analysis import limits
from analysis.data.read.numbers import looks_numeric
from analysis.data.read.vocabulary import NOT_A_FEATURE
from analysis.errors import InputError

type Row = tuple[int, list[str]]

COMMENTS = ("#", "!")
# HTSeq and STAR write one sample's counts without a header.
_COUNTS = {2: ["gene", "count"], 4: ["gene", "unstranded", "stranded_first", "stranded_second"]}


def _width(cells: list[str]) -> int:
    """Count cells up to the last that holds something."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def _numeric_share(cells: list[str]) -> float:
    filled = [cell for cell in cells[1:200] if cell.strip()]
    return sum(map(looks_numeric, filled)) / max(len(filled), 1)


def is_comment(cells: list[str]) -> bool:
    return cells[0].lstrip().startswith(COMMENTS)


def split_header(preview: list[Row], name: str) -> tuple[list[str], Iterable[Row]]:
    """Find the header below any titles and comments, and give R's short one its missing cell."""
    plain = [at for at, (_, cells) in enumerate(preview) if not is_comment(cells)]
    usual = median_high([_width(preview[at][1]) for at in plain] or [0])
    wide = [at for at in plain if _width(preview[at][1]) >= max(usual - 1, 2)]
    if not wide:
        raise InputError(
            f"{name}: has only one column. It needs a column of ids and columns of values, "
            "separated by commas, tabs, semicolons or spaces."
        )
    at = wide[0]
    if _counts_alone([preview[row][1] for row in wide]):
        return _COUNTS[_width(preview[at][1])], preview[at:]
    # Above the header there may be a row of group names, mostly empty, or a title with commas.
    while at + 2 < len(preview) and _numeric_share(preview[at + 1][1]) == 0:
        cells, below = preview[at][1], preview[at + 1][1]
        filled, filled_below = (sum(bool(cell.strip()) for cell in row) for row in (cells, below))
        title = _width(cells) < usual and _numeric_share(preview[at + 2][1]) > 0
        if not (title or filled < filled_below - 1):
            break
        at += 1
    above = preview[max(at - 1, 0)][1]
    could_be_header = is_comment(above) and _width(above) >= usual and not _numeric_share(above)
    if could_be_header and _numeric_share(preview[at][1]):  # as in "#id,a,b"
        at -= 1
    line, cells = preview[at]
    header = [cell.strip() for cell in cells[: _width(cells)]]
    header[0] = header[0].lstrip("# ")
    body = preview[at + 1 :]
    if 2 * sum(_width(cells) == len(header) + 1 for _, cells in body) > len(body):
        if len(cells) > len(header) and len(cells) == len(body[0][1]):
            header.append("")
        else:
            header.insert(0, "")
    decimals = sum(bool(re.fullmatch(r"-?\d+[.,]\d+", cell)) for cell in header[1:])
    if body and 2 * decimals > len(header) and _shape(header[0]) == _shape(body[0][1][0]):
        raise InputError(f"{name}, line {line}: holds values, not names. Add a header row.")
    return header, body


def _counts_alone(rows: list[list[str]]) -> bool:
    """Say whether the first row is a gene with its counts, like those below it."""
    name, *values = (cell.strip() for cell in rows[0][: _width(rows[0])])
    is_gene = (
        NOT_A_FEATURE.fullmatch(name) or re.search(r"\d", name) or (name.isupper() and name != "ID")
    )
    alike = all(_width(cells) == len(values) + 1 for cells in rows)
    return bool(
        len(values) + 1 in _COUNTS
        and is_gene
        and alike
        and all(map(looks_numeric, values))
        and (len(values) == 1 or all(map(str.isdigit, values)))
    )


def _shape(name: str) -> str:
    return re.sub(r"\d+", "0", name.strip())[:4]


def split_gct(
    preview: list[Row], rest: Iterator[Row], name: str
) -> tuple[list[str], Iterable[Row], int]:
    sizes = [int(cell) for cell in preview[1][1] if cell.strip().isdigit()]
    if len(sizes) not in (2, 4) or len(preview) < 4:
        raise InputError(f"{name}, line 2: a GCT file gives its numbers of rows and columns here.")
    n_rows, _, descriptive, sample_rows = sizes if len(sizes) == 4 else [*sizes, 1, 0]

    def body() -> Iterator[Row]:
        count = 0
        for row in islice(chain(preview[3:], rest), sample_rows, None):
            count += 1
            yield row
        if count != n_rows:
            raise InputError(
                f"{name}: line 2 announces {n_rows:,} rows, but there are {count:,}. "
                "Download the file again or correct that line."
            )

    header = preview[2][1]
    return [cell.strip() for cell in header[: _width(header)]], body(), descriptive


def data_rows(rows: Iterable[Row], header: list[str], name: str) -> Iterator[Row]:
    """Skip notes and repeated headers, and refuse rows that run past the header."""
    for count, (line, cells) in enumerate(rows, start=1):
        limits.refuse_past(limits.MAX_CELLS, count, "rows", name)
        width = _width(cells)
        if is_comment(cells) and (width < len(header) - 1 or width < 2 or cells[0][:2] == "# "):
            continue
        if width > len(header):
            raise InputError(
                f"{name}, line {line}: has {width} fields, but the header has {len(header)}. "
                "Remove the extra separator, or quote the value that contains it."
            )
        if cells[0].strip() != header[0] or [cell.strip() for cell in cells[:width]] != header:
            yield line, cells[: len(header)]
