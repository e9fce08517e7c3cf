"""A delimited file, a worksheet, a Parquet file or an R object as a header and rows of text."""

import csv
import datetime
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

import clevercsv
import numpy as np
import pandas as pd

from analysis import limits
from analysis.data.read.header import COMMENTS, Row, data_rows, is_comment, split_gct, split_header
from analysis.data.read.numbers import decimal_mark
from analysis.data.read.text import normalised, read_text, reading
from analysis.errors import InputError, examples, suggestion

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
R_FILES = (".rds", ".rdata", ".rda")
_PREVIEW_ROWS = 300
_PREVIEW_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Sheet:
    """`rows` yields each line's number and cells, once. No row is longer than the header."""

    name: str
    header: list[str]
    rows: Iterator[Row]
    decimal: str
    # Only GCT says how many of its columns describe the features.
    descriptive: int | None = None
    # The rows above the header, where GEO describes its samples.
    preamble: Sequence[list[str]] = ()


def read_sheet(
    path: Path, sheet: str | None = None, decimal: Literal["auto", ".", ","] = "auto"
) -> Sheet:
    if path.suffix.lower() in WORKBOOKS:
        grid = _worksheet(path, sheet)
        # A workbook's own numbers have no decimal mark; those typed as text do.
        typed = (cell for row in grid for cell in row[1:] if isinstance(cell, str))
        mark = decimal_mark(typed, "\t", path.name) if decimal == "auto" else decimal
        rows = ([_cell_text(cell, mark) for cell in row] for row in grid)
        return _sheet(path.name, enumerate(rows, start=1), "", mark)
    if path.suffix.lower() in (*R_FILES, ".parquet", ".pq"):
        frame = _r_object(path, sheet) if path.suffix.lower() in R_FILES else _parquet(path)
        return _sheet(path.name, _frame_rows(frame), "", ".")
    text = _data_block(read_text(path))
    delimiter = _delimiter(text)
    return _sheet(path.name, _delimited(text, delimiter, path.name), delimiter, decimal)


def _sheet(name: str, source: Iterable[Row], delimiter: str, decimal: str) -> Sheet:
    rows = ((line, cells) for line, cells in source if any(map(str.strip, cells)))
    preview: list[Row] = []
    characters = n_plain = 0
    for row in rows:
        preview.append(row)
        if not is_comment(row[1]):
            n_plain, characters = n_plain + 1, characters + len(row[1]) * 8
        if n_plain >= (_PREVIEW_ROWS if characters < _PREVIEW_CHARACTERS else 12):
            break
    if len(preview) < 2:
        raise InputError(f"{name}: has no table. It needs a header and rows of values.")

    descriptive = None
    if preview[0][1][0].strip() in ("#1.2", "#1.3"):
        header, body, descriptive = split_gct(preview, rows, name)
    else:
        header, body = split_header(preview, name)
        body = chain(body, rows)
    if decimal == "auto":
        plain = (cell for _, cells in preview if not is_comment(cells) for cell in cells[1:])
        decimal = decimal_mark(plain, delimiter, name)
    preamble = [cells for _, cells in preview if cells[0].startswith("!")]
    return Sheet(name, header, data_rows(body, header, name), decimal, descriptive, preamble)


def _data_block(text: str) -> str:
    """Of a file in sections, as mwTab is, keep the data and the numbers of its lines."""
    if "_DATA_START" in text[:_PREVIEW_CHARACTERS] and (
        block := re.search(r"(?ms)^(\w+_DATA)_START\W*?$(.*?)^\1_END", text)
    ):
        return "\n" * text.count("\n", 0, block.start(2)) + block[2]
    return text


def _lines(text: str) -> Iterator[str]:
    ending = "\n" if "\n" in text else "\r"
    start = 0
    while start < len(text):
        end = text.find(ending, start) + 1 or len(text)
        yield text[start:end]
        start = end


def _delimiter(text: str) -> str:
    plain = (
        line[:50_000].strip("\r\n")
        for line in _lines(text)
        if line.strip(" \t\r\n,;") and not line.lstrip('"').startswith(COMMENTS)
    )
    lines = list(islice(plain, _PREVIEW_ROWS))
    # The longer half of the lines holds no titles. Spaces separate only where nothing else does.
    lines = sorted(lines, key=len)[len(lines) // 2 :]
    present = [mark for mark in "\t;,|" if sum(mark in line for line in lines) * 2 > len(lines)]
    if len(present) < 2:
        return present[0] if present else " "
    sample = "\n".join(lines[: max(2, 50_000 // len(lines[0]))]) + "\n"
    dialect = clevercsv.Detector().detect(sample, delimiters=present)
    # A tie arises between decimal commas and the true separator, which comes first.
    return str(dialect.delimiter) if dialect and dialect.delimiter else present[0]


def _delimited(text: str, delimiter: str, name: str) -> Iterator[Row]:
    lines = _lines(text)
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(
            f"{name}, line {reader.line_num}: {error}. Look for an unclosed quote before it."
        ) from None


def table_names(path: Path) -> list[str]:
    """List a workbook's sheets, or an R file's objects, that hold a table; the largest first."""
    sizes = {}
    if path.suffix.lower() in WORKBOOKS:
        sizes = {
            name: (len(grid), len(grid[0])) for name, grid in _grids(path, None).items() if grid
        }
    elif path.suffix.lower() in R_FILES[1:]:
        sizes = {name: frame.shape for name, frame in _r_tables(path).items()}
    return sorted(
        (name for name in sizes if min(sizes[name]) > 1), key=lambda n: -np.prod(sizes[n])
    )


def _one_of[T](tables: dict[str, T], wanted: str | None, file: str, what: str) -> T:
    if wanted is None and len(tables) > 1:
        raise InputError(
            f"{file}: has several {what}s ({examples(tables)}). Name one with `sheet`."
        )
    if wanted is not None and wanted not in tables:
        raise InputError(f"{file}: has no {what} {wanted!r}. {suggestion(wanted, tables)}")
    return tables[next(iter(tables)) if wanted is None else wanted]


def _worksheet(path: Path, sheet: str | None) -> list[list[Any]]:
    grids = _grids(path, sheet)
    tables = {name: grid for name, grid in grids.items() if len(grid) > 1 and len(grid[0]) > 1}
    return _one_of(tables if tables and sheet is None else grids, sheet, path.name, "sheet")


def _grids(path: Path, only: str | None) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    with reading(path, "a workbook", CalamineError):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
            limits.refuse_past(limits.MAX_FILE_BYTES, size, "bytes once decompressed", path.name)
        workbook = CalamineWorkbook.from_path(path)
        return {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            if only in (None, name)
            else []
            for name in workbook.sheet_names
        }


def _r_object(path: Path, name: str | None) -> pd.DataFrame:
    if not (tables := _r_tables(path)):
        raise InputError(
            f"{path.name}: holds no matrix or data frame. In R, save the values alone, as in "
            "saveRDS(assay(x), path), or write single cells to an .h5ad file with anndataR."
        )
    return _one_of(tables, name, path.name, "table")


def _r_tables(path: Path) -> dict[str, pd.DataFrame]:
    import rdata

    errors = NotImplementedError, TypeError, AssertionError, IndexError, AttributeError
    with reading(path, "an R matrix or data frame", *errors), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of classes that it does not know, such as tibble
        found = rdata.read_rda(path, default_encoding="utf-8")
    objects = found if isinstance(found, dict) else {path.stem: found}
    return {
        str(name): value if isinstance(value, pd.DataFrame) else value.to_pandas().rename_axis(None)
        for name, value in objects.items()
        if getattr(value, "ndim", 0) == 2 and not isinstance(value, np.ndarray)
    }


def _parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    with reading(path, "Parquet"):
        shape = parquet.read_metadata(path)
        values = shape.num_rows * shape.num_columns
        limits.refuse_past(limits.MAX_VALUES, values, "values", path.name)
        return pd.read_parquet(path)


def _frame_rows(frame: pd.DataFrame) -> Iterator[Row]:
    import pyarrow

    if frame.index.name is not None or not isinstance(frame.index, pd.RangeIndex):
        frame = frame.reset_index(names=frame.index.name or "", allow_duplicates=True)
    plain = np.array([isinstance(kind, np.dtype) and kind.kind == "f" for kind in frame.dtypes])
    yield 1, [str(name) for name in frame.columns]
    cells = np.empty(len(plain), dtype=object)
    parts = zip(frame.loc[:, plain].to_numpy(), frame.loc[:, ~plain].to_numpy(object), strict=True)
    for line, (numbers, others) in enumerate(parts, start=2):
        cells[plain] = pyarrow.array(numbers).cast("string").to_numpy(zero_copy_only=False)
        cells[~plain] = [_cell_text(cell) for cell in others]
        yield line, cells.tolist()


def _cell_text(cell: object, decimal: str = ".") -> str:
    if isinstance(cell, float):
        return repr(float(cell)).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    return "" if cell is None or cell is pd.NA else normalised(str(cell))
