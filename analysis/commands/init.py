"""`cluster-audit init`: a first params file, from a reading of the user's files."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import yaml

from analysis.commands.columns import annotation_columns, outcome_columns, undeclared
from analysis.compute import progress
from analysis.data.read import cells
from analysis.data.read.files import holds_one_sample, read_matrix
from analysis.data.read.layers import samples_in_rows, settle_orientation
from analysis.data.read.long import find_roles, views
from analysis.data.read.matrix import Matrix
from analysis.data.read.sheet import read_sheet, table_names
from analysis.data.read.vocabulary import CLINICAL, LABEL
from analysis.data.samples.outcome import read_outcome
from analysis.data.samples.tables import SampleTable, read_sample_table
from analysis.errors import InputError, Problems, examples
from analysis.params.settings import as_list
from analysis.paths import expand

_CLINICAL_FILE = re.compile(r"(?i)clinic|surviv|pheno|meta(data)?(\b|_)|annot")
_CLINICAL_COLUMN = re.compile(r"(?i)age|sex|gender|batch|subtype|stage|group|cluster|label")


class _Found(NamedTuple):
    """What each file turned out to be, with the params that name it."""

    layers: dict[str, tuple[dict[str, Any], Matrix]]
    tables: list[tuple[dict[str, str], SampleTable]]
    unread: list[str]


def draft_params(paths: Sequence[Path]) -> str:
    if absent := [path for path in paths if not any(file.exists() for file in expand(path))]:
        raise InputError(f"{absent[0]}: no such file. Check the path.")
    gene_sets = [path for path in paths if ".gmt" in map(str.lower, path.suffixes)]
    data = [path for path in paths if path not in gene_sets]
    if len(data) == 1 and cells.is_cell_file(data[0]) and data[0].suffix.lower() != ".h5mu":
        return _text(_stem(data[0]), _cells(data[0]), gene_sets)
    found = _read(data)
    for message in found.unread:
        if not found.layers:
            raise InputError("\n".join(found.unread))
        progress.tell(f"Left out of the draft: {message}")
    lines = [f"# To do: {' '.join(message.split())}" for message in found.unread]
    if not found.layers:
        progress.tell(lack := "None of these files is a table of measurements. Add one.")
        lines.append(f"# To do: {lack}")
    lines += ["layers:", *_layers(found), *_samples(found.tables)]
    if shared := next(
        (path for path in data if path.suffix.lower() == ".h5mu" and not found.tables), None
    ):
        lines[-1:] = [
            "samples:",
            f"  path: {_flow(str(shared))}",
            *_described(cells.read_obs(shared), "patient"),
        ]
    return _text(_stem((data or paths)[0].resolve().parent), lines, gene_sets)


def _read(paths: Sequence[Path]) -> _Found:
    found, problems = _Found({}, [], []), Problems()
    single: dict[tuple[str, ...], list[Path]] = defaultdict(list)

    def add_layer(name: str, source: dict[str, str], matrix: Matrix) -> None:
        while name in found.layers:
            name += "_2"
        found.layers[name] = source, matrix

    for path in paths:
        with problems.collect():
            for options in _parts(path):
                source, is_table = {"path": str(path)} | options, not cells.is_cell_file(path)
                table, matrix = (
                    _classify(path, options) if is_table else (None, read_matrix(path, **options))
                )
                if matrix and holds_one_sample(matrix) and len(paths) > 1 and not options:
                    single[
                        tuple(matrix.frame.columns) if matrix.chosen.measure else (path.suffix,)
                    ].append(path)
                elif matrix:
                    add_layer(options.get("modality") or _stem(path), source, matrix)
                if table:
                    found.tables.append((source, table))
    for files in single.values():
        with problems.collect():
            pattern = _pattern(files)
            add_layer("counts", {"path": str(pattern)}, read_matrix(pattern))
    return found._replace(unread=problems.messages)


def _parts(path: Path) -> list[dict[str, Any]]:
    """List the options that name each layer of a file, or a workbook's largest sheet."""
    if path.suffix.lower() == ".h5mu":
        names = cells.modalities(path)
        if tags := [
            name
            for name in names
            if re.fullmatch(r"(?i)hto|hash(tag)?s?|hashing|cmo|multiplex.*", name)
        ]:
            progress.tell(
                f"{path.name}: left out {examples(tags)}. Hashtags label samples, not biology."
            )
        return [{"modality": name} for name in names if name not in tags]
    if cells.is_cell_file(path) or not path.is_file():
        return [{}]
    options: dict[str, Any] = {}
    if len(names := table_names(path)) > 1:
        options = {"sheet": names[0]}
        progress.tell(
            f"{path.name}: took {names[0]!r}, and not {examples(names[1:])}. See `sheet`."
        )
    sheet, roles = find_roles(read_sheet(path, **options), None, [])
    return [options | {"modality": view} for view in (views(sheet, roles) if roles else [])] or [
        options
    ]


def _classify(path: Path, options: dict[str, Any]) -> tuple[SampleTable | None, Matrix | None]:
    """Read a file as a sample table, as a layer, or as a layer that also describes its samples."""
    matrix, failure = None, None
    try:
        matrix = read_matrix(path, **options)
    except InputError as error:
        failure = error
    if matrix and matrix.assembled:
        return None, matrix
    preview = read_sample_table(path, most_rows=200, **options)
    typed = preview.typed().iloc[:, 1:] if preview.text.shape[1] <= 1000 else pd.DataFrame()
    n_numeric = typed.dropna(axis=1, how="all").select_dtypes("number").shape[1]
    n_text = typed.dropna(axis=1, how="all").shape[1] - n_numeric
    named = _CLINICAL_FILE.search(path.name) or any(map(_CLINICAL_COLUMN.fullmatch, typed))
    describes = typed.size and (
        2 * n_text >= n_numeric or outcome_columns(typed) or (n_numeric < 20 and named)
    )
    if matrix and matrix.hinted == "columns" and matrix.frame.index.name != "attrib_name":
        is_layer, labelled = True, preview.text.columns[0] == "sample_id" != matrix.frame.index.name
    else:
        is_layer = not describes or bool(matrix and matrix.suggested)
        labelled = any(map(LABEL.fullmatch, preview.text.columns))
    if is_layer and failure:
        raise failure
    table = read_sample_table(path, **options) if labelled or not is_layer else None
    if table and is_layer and not (matrix and matrix.hinted == "columns"):
        kept = [
            name
            for name in table.text
            if name in table.id_columns or LABEL.fullmatch(name) or CLINICAL.fullmatch(name)
        ]
        table = replace(table, text=table.text[kept])
    return table, matrix if is_layer else None


def _pattern(files: Sequence[Path]) -> Path:
    """Find a pattern that matches these files and no others."""

    def covering(names: Sequence[str], exact: bool) -> str:
        if len(set(names)) == 1:
            return names[0]
        start = os.path.commonprefix(names)
        end = os.path.commonprefix([name[len(start) :][::-1] for name in names])[::-1]
        return start + ("?" * (len(names[0]) - len(start + end)) if exact else "*") + end

    for exact in (False, True):
        levels = zip(*(file.parts for file in files), strict=False)
        if expand(pattern := Path(*(covering(names, exact) for names in levels))) == sorted(files):
            return pattern
    raise InputError(
        f"{examples(file.name for file in files)} hold one sample each, but no pattern matches "
        "them alone. Move them to a folder of their own."
    )


def _layers(found: _Found) -> list[str]:
    matrices = {name: matrix for name, (_, matrix) in found.layers.items()}
    known = [name for _, table in found.tables for name in table.candidate_ids()]
    try:
        axes = settle_orientation(matrices, dict.fromkeys(matrices), known)
    except InputError as error:
        progress.tell(str(error))
        axes = {}
    lines = []
    for name, (source, matrix) in found.layers.items():
        rows, columns = matrix.frame.shape
        notes = [
            f"{rows:,} rows, {columns:,} columns: change `auto` to where the samples are, rows or "
            "columns"
        ]
        if name in axes:
            try:
                frame = samples_in_rows(matrix, axes[name])
                where = "" if matrix.assembled else f" in {axes[name]}"
                notes = [
                    f"{len(frame):,} samples{where}, {frame.shape[1]:,} features",
                    *frame.attrs["notes"],
                ]
            except InputError as error:
                notes = [f"To do: {error}"]
        if not matrix.assembled:
            source = source | {"samples_in": axes.get(name, "auto")}
        is_mutations = matrix.assembled or "mut" in name.casefold()
        if is_mutations and matrix.frame.isin([0, 1]).all(axis=None) and len(found.layers) > 1:
            source = source | {"cluster": False}
        if re.fullmatch(r"(?i)adt|prot|cite", source.get("modality", "")):
            source = source | {"transform": "clr"}
        lines += [
            *(f"  # {' '.join(note.split())}" for note in notes),
            f"  {_flow(name)}: {_flow(source)}",
        ]
    return lines


def _described(table: pd.DataFrame, person: str) -> list[str]:
    roles = {"batch": undeclared(table, "batch"), person: undeclared(table, "person")}
    rest = table.drop(columns=list(filter(None, roles.values())))
    annotations = annotation_columns(rest)
    others = [name for name in rest if name and name not in annotations]
    lines = [
        f"  annotations: {_flow(annotations)}",
        *(f"  {key}: {_flow(name)}" for key, name in roles.items() if name),
    ]
    return lines + ([f"  # Other columns: {examples(others, 12)}"] if others else [])


def _samples(found: Sequence[tuple[dict[str, str], SampleTable]]) -> list[str]:
    if not found:
        return ["", "# samples: {path: clinical.csv, annotations: [subtype, age]}"]
    # One `sheet` serves all the tables.
    sheet = next((source["sheet"] for source, _ in found if "sheet" in source), None)
    tables = [table for _, table in found]
    typed = [_constant_by_id(table) for table in tables]
    survival: list[str] = []
    used: list[str] = []
    for table in typed:
        if not survival and (settings := outcome_columns(table)):
            times, start = as_list(settings["time"]), settings.get("start")
            used = [*times, settings["event"], *filter(None, [start])]
            survival = ["", "# These look like survival columns. Delete the line if they are not."]
            try:
                read_outcome(table[times], table[settings["event"]], start=table.get(start))
            except InputError as error:
                survival.append(f"# To do: {' '.join(str(error).split())}")
            survival.append(f"survival: {_flow(settings)}")
    together = pd.concat([table.reset_index(drop=True) for table in typed], axis=1)
    ids = [
        table.id_columns[0]
        for table, rows in zip(tables, typed, strict=True)
        if table.id_columns and rows[table.id_columns[0]].is_unique
    ]
    together = together.loc[:, ~together.columns.duplicated()].drop(columns=[*used, *ids])
    paths = [source["path"] for source, _ in found]
    return [
        "",
        "samples:",
        f"  path: {_flow(paths if len(paths) > 1 else paths[0])}",
        *([f"  sheet: {_flow(sheet)}"] if sheet else []),
        *_described(together, "patient"),
        *survival,
    ]


def _constant_by_id(table: SampleTable) -> pd.DataFrame:
    """Where ids repeat, as with a row for each treatment, keep the columns that agree."""
    typed = table.typed()
    ids = table.text[table.id_columns]
    if ids.empty or (ids.nunique() == len(ids)).any():
        return typed
    key = ids[ids.nunique().idxmax()]
    return typed.loc[~key.duplicated(), (typed.groupby(key).nunique(dropna=False) <= 1).all()]


def _cells(path: Path) -> list[str]:
    file = cells.read_outline(path, "auto")
    reading = (
        f"its stored {file.stored} is clustered"
        if file.stored in file.available
        else "components are computed from its counts"
    )
    lines = [
        "cells:",
        f"  # {len(file.obs):,} cells, {file.n_genes:,} genes; {reading}",
        f"  path: {_flow(str(path))}",
    ]
    lines += [f"  # {note}" for note in file.notes]
    if others := [key for key in file.available if key not in (file.stored, "X_umap")]:
        lines.append(f"  # use_rep could also be {examples(others, 8)}")
    return lines + _described(file.obs, "donor")


def _text(name: str, body: list[str], gene_sets: list[Path]) -> str:
    lines = [
        "# Paths are relative to this file. `cluster-audit check` shows how it is understood.",
        f"name: {_flow(name)}",
        "",
        *body,
    ]
    if gene_sets:
        lines += ["", f"gene_sets: {_flow([str(path) for path in gene_sets])}"]
    lines += [
        "",
        "# Give the reason for each setting that you change; the report lists them.",
        "# because: {seed: ...}",
    ]
    return "\n".join(lines) + "\n"


def _flow(value: Any) -> str:
    return yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**6
    ).strip()[1:-1]


def _stem(path: Path) -> str:
    return (
        re.sub(r"\W+", "_", path.name.split(".")[0]).removeprefix("data_").strip("_")[:60]
        or "study"
    )
