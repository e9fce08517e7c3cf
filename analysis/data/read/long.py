"""Tables with a row for each measurement or mutation, turned into a matrix."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import pandas as pd

from analysis import limits
from analysis.data.read import vocabulary
from analysis.data.read.matrix import Matrix
from analysis.data.read.numbers import looks_numeric, to_number
from analysis.data.read.sheet import Sheet
from analysis.errors import InputError, examples

_SAMPLE = re.compile(rf"{vocabulary.SAMPLE_ID.pattern}|samples?|run|(r.)?file.?name", re.I)
_VALUE = re.compile(
    r"value|npx|(pg.)?(maxlfq|quantity)|(log2?.?)?(intensity|abundance|expression)|counts?|tpm"
    r"|concentration|area|beta",
    re.I,
)
_VIEW = re.compile(r"view|modality|layer|omics?", re.I)
# The variant classes that leave a protein as it was.
_SILENT = re.compile(
    r"silent|intron|igr|rna|lincrna|[35]'(utr|flank)|splice_region|synonymous.*", re.I
)


class Roles(NamedTuple):
    """The positions of a long table's columns. A MAF has no value, but may have an effect."""

    sample: int
    feature: int
    value: int | None
    symbol: int | None
    view: int | None
    effect: int | None


def find_roles(
    sheet: Sheet, id_column: str | None, patterns: Sequence[str]
) -> tuple[Sheet, Roles | None]:
    """Return the sheet, still unread, and its roles if it is long: then its samples repeat."""
    header = sheet.header

    def first(pattern: re.Pattern[str] | str) -> int | None:
        return next(
            (at for at, name in enumerate(header[:200]) if re.fullmatch(pattern, name)), None
        )

    sample, feature = (
        first(_SAMPLE),
        first(re.escape(id_column) if id_column else vocabulary.FEATURE_ID),
    )
    value = first(re.escape(patterns[0]) if patterns else _VALUE)
    tumour, gene = first("(?i)tumor_sample_barcode"), first("(?i)hugo_symbol")
    if tumour is not None and gene is not None:
        return sheet, Roles(tumour, gene, None, None, None, first("(?i)variant_classification"))
    if sample is None or feature is None or value is None or sample == feature:
        return sheet, None
    head = list(islice(sheet.rows, 2000))
    sheet = replace(sheet, rows=chain(head, sheet.rows))
    ids = [{tuple(cells[at : at + 1]) for _, cells in head} for at in (sample, feature)]
    pairs = {(*cells[sample : sample + 1], *cells[feature : feature + 1]) for _, cells in head}
    repeats = len(head) == 2000 or max(map(len, ids)) < len(pairs)
    if not repeats or all(looks_numeric(name) for cell in ids[1] for name in cell):
        return sheet, None
    return sheet, Roles(sample, feature, value, first(vocabulary.SYMBOL), first(_VIEW), None)


def _records(sheet: Sheet, roles: Roles) -> pd.DataFrame:
    used = {role: at for role, at in roles._asdict().items() if at is not None}
    rows = {
        line: [cells[at].strip() if at < len(cells) else "" for at in used.values()]
        for line, cells in sheet.rows
        # A row that lacks either name gives units, or is a note.
        if all("".join(cells[at : at + 1]).strip() for at in (roles.sample, roles.feature))
    }
    return pd.DataFrame(list(rows.values()), list(rows), list(used))


def views(sheet: Sheet, roles: Roles) -> list[str]:
    return [] if roles.view is None else list(_records(sheet, roles)["view"].unique())


def read_long(sheet: Sheet, roles: Roles, view: str | None) -> Matrix:
    table, notes = _records(sheet, roles), []
    if table.empty:
        raise InputError(f"{sheet.name}: has a header but no rows of values.")
    if "view" in table:
        found = list(table["view"].unique())
        if view not in found and (view or len(found) > 1):
            raise InputError(f"{sheet.name}: set `modality` to one of {examples(found, 9)}.")
        table = table[table["view"] == (view or found[0])]
    size = table["sample"].nunique() * table.feature.nunique()
    limits.refuse_past(limits.MAX_VALUES, size, "values", sheet.name)
    if roles.value is None:
        silent = table.get("effect", table.feature.str[:0]).str.fullmatch(_SILENT)
        frame = (~silent).groupby([table.feature, table["sample"]]).any().unstack(fill_value=False)
        notes.append(
            "A gene is 1 in a sample with a mutation that can change its protein. Other "
            f"mutations, such as silent ones, do not count: {silent.sum():,}. A sample with no "
            "mutation at all is not in such a file."
        )
    else:
        frame = _pivot(table, sheet)
    symbols = None
    if "symbol" in table and roles.symbol != roles.feature:
        symbols = table.groupby("feature").symbol.first()[frame.index].tolist()
    return Matrix(
        sheet.name, frame.astype(float), "columns", symbols=symbols, notes=notes, assembled=True
    )


def _pivot(table: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    numbers = table["value"].map(lambda cell: to_number(cell, sheet.decimal)).astype(float)
    for line, cell in table["value"][numbers.isna() | (numbers.abs() == float("inf"))].items():
        if (number := to_number(cell, sheet.decimal)) is None or number == number:
            raise InputError(
                f"{sheet.name}, line {line}: {cell[:60]!r} is not a finite number. Correct it, or "
                "leave the cell empty."
            )
    table = table[["sample", "feature"]].assign(value=numbers).drop_duplicates()
    # Controls are measured on every plate.
    table = table[~table["sample"].str.fullmatch(vocabulary.NOT_A_SAMPLE)]
    if (twice := table.duplicated(["sample", "feature"])).any():
        sample, feature, _ = table[twice].iloc[0]
        raise InputError(
            f"{sheet.name}, line {twice.idxmax()}: {sample!r} has a second, different value of "
            f"{feature!r}. Keep one, or name a column that tells the features apart as `id_column`."
        )
    return table.pivot(index="feature", columns="sample", values="value")
