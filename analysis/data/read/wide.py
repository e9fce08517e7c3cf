"""A table with ids down one side and along the top, among whatever else it holds."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from analysis import limits
from analysis.data.read import vocabulary
from analysis.data.read.matrix import Axis, Matrix
from analysis.data.read.measures import JOINER
from analysis.data.read.numbers import to_number
from analysis.data.read.sheet import Sheet
from analysis.errors import InputError, suggestion

# The cells that are no numbers, by column and then by row.
type Words = dict[int, dict[int, str]]


def read_wide(sheet: Sheet, id_column: str | None, patterns: Sequence[str]) -> Matrix:
    header = sheet.header
    limits.refuse_past(limits.MAX_FEATURES + 100, len(header), "columns", sheet.name)
    if id_column is not None and id_column not in header:
        raise InputError(
            f"{sheet.name}: has no column {id_column!r}. {suggestion(id_column, header)}"
        )
    named = header.index(id_column) if id_column else None
    lines, values, words, labels = _read_rows(sheet, {0, 1, named or 0})

    def text_of(column: int) -> list[str]:
        typed = labels.get(column) or [words[column].get(row, "") for row in range(len(lines))]
        return [cell.strip() for cell in typed]

    n_numbers = (~np.isnan(values)).sum(0)
    textual = {c for c, found in words.items() if len(found) >= 9 * n_numbers[c]}
    ids_at = _id_position(sheet, values, words, textual) if named is None else named
    ids = text_of(ids_at)
    if ids_at == 0 and header[1].casefold().startswith("entrez"):  # cBioPortal's unnamed genes
        ids = [name or number for name, number in zip(ids, text_of(1), strict=True)]
    aside = textual | set(range((sheet.descriptive or -1) + 1)) | {ids_at}
    if ids_at and (not header[0] or vocabulary.ROW_NUMBER.fullmatch(header[0])):
        aside.add(0)
    # An empty column is a sample without values only if it is named and stands among the others.
    last_label = max(c for c in aside if c < 20 or c == ids_at)
    aside |= {
        c for c, name in enumerate(header) if not n_numbers[c] and (not name or c < last_label)
    }
    flags = [c for c, name in enumerate(header) if vocabulary.FLAG.fullmatch(name)]
    kept = [c for c in range(len(header)) if c not in aside and c not in flags]
    if not kept:
        raise InputError(
            f"{sheet.name}: has no column of numbers, so it is not a layer. "
            "If it describes the samples, list it under `samples`."
        )

    # Rows of text above the first numbers are more header.
    start = int((~np.isnan(values))[:, kept].any(1).argmax())
    stacked = {
        row: [words.get(c, {}).get(row, "") for c in kept]
        for row in range(start)
        if any(row in words.get(c, ()) for c in kept)
    }
    names, suggested = _column_names(
        [header[c] for c in kept], {ids[r]: s for r, s in stacked.items()}
    )
    flagged = {row for c in flags for row, word in words.get(c, {}).items() if word == "+"}
    rows = [row for row in range(len(lines)) if row not in stacked and row not in flagged]

    for row, column in np.argwhere(np.isinf(values))[:99]:
        words.setdefault(column, {})[row] = "infinity"
    faults = {
        at: f"{sheet.name}, line {lines[row]} (row {ids[row]!r}), column {header[c]!r}: "
        f"{words[c][row][:60]!r} is not a finite number. Correct it, or leave the cell empty."
        for at, c in enumerate(kept)
        if (row := min((r for r in words.get(c, ()) if r >= start), default=None)) is not None
    }
    index = pd.Index([ids[row] for row in rows], name=header[ids_at], dtype=object)
    frame = pd.DataFrame(values[np.ix_(rows, kept)], index, pd.Index(names, dtype=object))
    if len(frame) > 2 and re.fullmatch(r"(?i)(grand )?totals?|sum", frame.index[-1]):
        frame = frame[:-1] if np.allclose(frame[:-1].sum(), frame.iloc[-1], 1e-3) else frame

    symbols = None
    if named is None and not vocabulary.SYMBOL.fullmatch(header[ids_at]):
        for column in sorted(textual):
            if symbols is None and vocabulary.SYMBOL.fullmatch(header[column]):
                symbols = np.array(text_of(column))[rows[: len(frame)]].tolist()
    notes = [f"Decoys and contaminants were set aside: {len(flagged):,}."] if flagged else []
    fixed: Axis | None = "columns" if sheet.descriptive is not None else None
    matrix = Matrix(sheet.name, frame, fixed, suggested, symbols, patterns, faults, notes)
    used = list(range(len(kept))) if matrix.hinted == "rows" and not patterns else []
    if faults and not used:
        with suppress(InputError):
            used = list(matrix.chosen.samples)
    matrix.refuse_faults(used)
    return matrix


def _column_names(top: list[str], below: dict[str, list[str]]) -> tuple[list[str], Axis | None]:
    """Combine several header rows, each under the name in its first cell."""
    if not below or 2 * len(set(top)) > len(top):
        return top, "columns" if below else None
    for title, names in below.items():
        if 2 * len(set(names)) > len(names):  # the top row only groups these, as panels do assays
            return names, "rows" if vocabulary.FEATURE_ID.fullmatch(title) else "columns"
    measures = next(iter(below.values()))
    return [f"{a}{JOINER}{b}" for a, b in zip(top, measures, strict=True)], "columns"


def _read_rows(
    sheet: Sheet, keep_text: set[int]
) -> tuple[list[int], np.ndarray, Words, dict[int, list[str]]]:
    """Return line numbers, values, the words by column and row, and some columns as typed."""
    width = len(sheet.header)
    lines: list[int] = []
    rows: list[np.ndarray] = []
    words: Words = defaultdict(dict)
    labels: dict[int, list[str]] = {column: [] for column in keep_text}
    for line, cells in sheet.rows:
        if len(cells) < width:
            if not any(map(str.strip, cells[1:])):
                continue  # a note below the table
            raise InputError(
                f"{sheet.name}, line {line}: has {len(cells)} fields, but the header has {width}. "
                "The file may be cut short; otherwise write NA for each missing value."
            )
        limits.refuse_past(limits.MAX_VALUES, len(rows) * width, "values", sheet.name)
        numbers, found = _parse_row(cells, sheet.decimal)
        for column in found:
            words[column][len(rows)] = cells[column].strip()
        for column, typed in labels.items():
            typed.append(cells[column])
        lines.append(line)
        rows.append(numbers)
    if not rows:
        raise InputError(f"{sheet.name}: has a header but no rows of values.")
    return lines, np.vstack(rows), dict(words), labels


def _parse_row(cells: list[str], decimal: str) -> tuple[np.ndarray, list[int]]:
    """Convert in bulk, and look closely only at the cells that Python's `float` would misread."""
    plain = cells
    if decimal == ",":
        plain = [cell.replace(".", "?").replace(",", ".") for cell in cells]
    if "_" in "".join(cells[1:]):
        plain = [cell.replace("_", "?") for cell in plain]
    numbers: list[float] = []
    words = []
    converted = map(float, plain)
    while len(numbers) < len(cells):
        try:
            numbers.extend(converted)  # stops at a failure, and goes on from there next time
        except ValueError:
            number = to_number(cells[len(numbers)], decimal)
            if number is None:
                words.append(len(numbers))
            numbers.append(np.nan if number is None else number)
    return np.array(numbers), words


def _id_position(sheet: Sheet, values: np.ndarray, words: Words, textual: set[int]) -> int:
    """Take the first column, unless it holds row numbers or measurements and another holds ids."""
    corner = sheet.header[0]
    if 0 in words and 0 not in textual and len(words[0]) < len(values) / 10:
        # These are values below a second header, and the ids stand further right.
        return next(
            (c for c in sorted(textual) if vocabulary.LABEL.fullmatch(words[c].get(0, ""))), 0
        )
    if 0 in words or (not corner and 1 not in textual):
        return 0
    first = values[:, 0]
    counts_rows = (
        vocabulary.ROW_NUMBER.fullmatch(corner)
        or (not corner and (np.diff(first) > 0).all())
        or (sheet.descriptive and (np.diff(first) == 1).all())
    )
    if counts_rows or np.nansum(first % 1) > 0:
        for column in sorted(textual):
            if 2 * len(set(words[column].values())) > len(values):
                return column
    return 0
