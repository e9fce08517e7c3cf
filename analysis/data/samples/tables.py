"""The tables that describe the samples."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.data.read.cells import is_cell_file, read_obs
from analysis.data.read.ids import look_up, overlap, tcga_patient
from analysis.data.read.numbers import is_missing, to_number
from analysis.data.read.sheet import Sheet, read_sheet
from analysis.data.read.vocabulary import LABEL
from analysis.data.samples.variables import as_labels
from analysis.errors import InputError, Problems, examples, suggestion

_ID_NAME = re.compile(r"(?i)(^|[\W_])id$|sample|patient|barcode|subject|case|name")


@dataclass(frozen=True)
class SampleTable:
    """Every cell as typed, indexed by line number."""

    name: str
    text: pd.DataFrame
    decimal: str
    id_columns: list[str]

    def typed(self) -> pd.DataFrame:
        columns = {name: _typed(cells, self.decimal) for name, cells in self.text.items()}
        return pd.DataFrame(columns)

    def candidate_ids(self) -> list[str]:
        return [name for column in self.id_columns for name in self.text[column] if name]


def read_sample_table(
    path: Path, *, id_column: str | None = None, most_rows: int | None = None, **options: Any
) -> SampleTable:
    text, decimal = _read_text(path, most_rows, options)
    if id_column is not None:
        if id_column not in text.columns:
            raise InputError(
                f"{path.name}: has no column {id_column!r}. {suggestion(id_column, text.columns)}"
            )
        return SampleTable(path.name, text, decimal, [id_column])
    single = text.loc[:, ~text.columns.duplicated(keep=False)]
    candidates = [
        name
        for at, (name, values) in enumerate(single.items())
        if at == 0
        or _ID_NAME.search(name)
        or (values.is_unique and not values.str.fullmatch(r"[-\d.,]*").all())
    ]
    return SampleTable(path.name, text, decimal, candidates)


def _read_text(
    path: Path, most_rows: int | None, options: dict[str, Any]
) -> tuple[pd.DataFrame, str]:
    if is_cell_file(path):
        obs = read_obs(path).reset_index(names="cell_id", allow_duplicates=True)
        return obs.apply(as_labels).astype(object).fillna(""), "."
    sheet = read_sheet(path, **options)
    first = list(islice(sheet.rows, 5))
    if described := _described_columns(sheet, [cells for _, cells in first]):
        return pd.DataFrame(described, dtype=object), sheet.decimal
    rows = {
        line: [cell.strip() for cell in row] + [""] * (len(sheet.header) - len(row))
        for line, row in islice(chain(first, sheet.rows), most_rows)
    }
    text = pd.DataFrame(list(rows.values()), index=list(rows), columns=sheet.header, dtype=object)
    if sheet.header[0] == "attrib_name":  # LinkedOmics has samples in columns here too
        text = text.set_index("attrib_name").T.reset_index(names="sample_id")
    return text, sheet.decimal


def _described_columns(sheet: Sheet, first: list[list[str]]) -> dict[str, list[str]]:
    """Take what a layer's own file says of its samples: GEO's characteristics, or a label row."""
    n, columns = len(sheet.header) - 1, dict[str, list[str]]()
    for name, *cells in (*sheet.preamble, *first):
        name = name.removeprefix("!Sample_").removesuffix("_ch1")
        if name in ("characteristics", "title", "source_name") or LABEL.fullmatch(name):
            for at, cell in enumerate(cells[:n]):
                # GEO puts a sample's keys in any order, and mwTab all of them in one cell.
                for part in cell.split("|"):
                    key, colon, value = part.partition(":")
                    if not colon or name in ("title", "source_name"):
                        key, value = name, part
                    if value.strip():
                        columns.setdefault(key.strip(), [""] * n)[at] = value.strip()
    return {"sample_id": sheet.header[1:]} | columns if columns else {}


def missing_columns(tables: Sequence[SampleTable], columns: Sequence[str]) -> list[str]:
    everything = [name for table in tables for name in table.text.columns]
    where = " and ".join(table.name for table in tables)
    return [
        f"{where}: no column {column!r}. {suggestion(column, everything)}"
        for column in columns
        if column not in everything
    ]


def join_tables(
    samples: Sequence[str], tables: Sequence[SampleTable], columns: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the named columns with exactly one row for each sample, and notes on the matching."""
    problems = Problems()
    annotations = pd.DataFrame(index=pd.Index(samples, name="sample"))
    notes = []
    # A patient table is reached through the patient column of a sample table, so that goes first.
    keys = [own := pd.Series(samples, index=samples), own.map(tcga_patient).dropna()]
    for table in sorted(tables, key=lambda table: -overlap(table.candidate_ids(), samples)):
        with problems.collect():
            wanted = [c for c in columns if c in table.text and c not in annotations]
            rows, note = _join(keys, table, wanted)
            notes += note
            keys += [rows[column].dropna() for column in table.id_columns]
            for column in wanted:
                annotations[column] = _typed(rows[column], table.decimal)
    problems.raise_any()
    return annotations[list(columns)], notes


def _join(
    keys: list[pd.Series], table: SampleTable, wanted: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    samples = keys[0].index
    if twice := [c for c in wanted if list(table.text.columns).count(c) > 1]:
        raise InputError(f"{table.name}: has two columns called {examples(twice)}. Rename one.")
    options = [
        (column, key.map(look_up(key, table.text[column])).dropna())
        for key in keys
        for column in table.id_columns
    ]
    column, matched = max(
        options,
        key=lambda option: (len(option[1]), (option[1] == option[1].index).sum()),
        default=("", pd.Series()),
    )
    if len(matched) * 10 < len(samples):
        raise InputError(
            f"{table.name}: only {len(matched)} of the {len(samples)} samples are in it. Its ids "
            f"look like {examples(table.candidate_ids(), 3)}, the samples' like "
            f"{examples(samples, 3)}. Name the column of ids with `samples.id_column`."
        )
    used = table.text.loc[table.text[column].isin(set(matched))]
    compared = pd.DataFrame({c: _typed(used[c], table.decimal) for c in wanted}, index=used.index)
    distinct = used[~compared.assign(**{"\0id": used[column]}).duplicated()]
    if (repeated := distinct[column].duplicated(keep=False)).any():
        name = distinct.loc[repeated, column].iloc[0]
        clash = compared.loc[distinct.index[distinct[column] == name]]
        raise InputError(
            f"{table.name}, lines {clash.index[0]} and {clash.index[1]}: {name!r} appears twice "
            f"with different {examples(clash.columns[clash.nunique(dropna=False) > 1])}. "
            "Keep one row for each id."
        )
    notes = []
    if len(used) > len(distinct):
        notes.append(f"{table.name}: repeated rows were collapsed: {len(used) - len(distinct):,}.")
    if len(respelled := matched[matched != matched.index]):
        notes.append(
            f"{table.name}: matched under another id: {len(respelled):,}, "
            f"such as {respelled.index[0]!r} as {respelled.iloc[0]!r}."
        )
    if len(absent := samples.difference(matched.index)):
        notes.append(f"{table.name}: has no row for {examples(absent)}.")
    rows = distinct.set_index(distinct[column].to_numpy()).loc[matched].set_axis(matched.index)
    return rows.reindex(samples), notes


def _typed(cells: pd.Series, decimal: str) -> pd.Series:
    """Make a column numeric if every entry is a number; codes such as 007 stay text."""
    # Among labels, "None" and "-" are answers, as in "treatment: None" and "ER: -".
    cells = cells.fillna("")
    numbers = cells.map(lambda cell: to_number(cell, decimal))
    if (
        any(to_number(cell, decimal) is None for cell in cells.unique())
        or cells.str.fullmatch(r"(?i)0\d+|true|false").any()
    ):
        answers = {"none"} | ({"-"} if (cells == "+").any() else set())
        return cells.mask(
            cells.map(lambda c: is_missing(c) and c.casefold() not in answers), np.nan
        )
    # An infinity stays as it was typed, for the message about it.
    infinite = np.isinf(numbers := numbers.astype(float))
    return numbers.astype(object).mask(infinite, cells) if infinite.any() else numbers
