"""All tables in one workbook, behind a sheet of contents."""

import csv
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import xlsxwriter

from analysis.report.blocks import Block
from analysis.versions.tables import UNGUARD

# Larger tables take minutes to write and to open, and are better read from their CSV.
MOST_ROWS = 200_000


def write_workbook(folder: Path, tables: Sequence[Block], scratch: Path) -> None:
    options = {
        "constant_memory": True,
        "tmpdir": str(scratch),
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "nan_inf_to_errors": True,
    }
    book = xlsxwriter.Workbook(folder / "tables.xlsx", options)
    book.set_properties({"created": datetime(2000, 1, 1)})  # so that equal tables give equal bytes
    bold = book.add_format({"bold": True})
    contents = book.add_worksheet("Contents")
    contents.write_row(0, 0, ["Table", "Sheet", "File", "Rows", "Description"], bold)
    contents.set_column(1, 2, 32)
    for row, table in enumerate(tables, start=1):
        number, file = f"S{table['number']}", f"tables/{table['name']}.csv"
        fits = table["total"] <= MOST_ROWS
        name = f"{number} {table['name']}"[:31] if fits else "too long: see the file"
        contents.write_row(row, 0, [number, name, file, table["total"], table["caption"]])
        if not fits:
            continue
        sheet = book.add_worksheet(name)
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(table["numeric"]), 16)
        with (folder / file).open(encoding="utf-8", newline="") as lines:
            reader = csv.reader(lines)
            sheet.write_row(0, 0, [_text(cell) for cell in next(reader)], bold)
            for at, cells in enumerate(reader, start=1):
                for column, (cell, is_number) in enumerate(
                    zip(cells, table["numeric"], strict=True)
                ):
                    if cell and is_number:
                        sheet.write_number(at, column, float(cell))
                    elif cell:
                        sheet.write_string(at, column, _text(cell))
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None


def _text(cell: str) -> str:
    return UNGUARD.sub("", cell)
