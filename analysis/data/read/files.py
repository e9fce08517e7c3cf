"""From a layer's path, which may stand for many files, to its matrix."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from analysis import limits
from analysis.data.read import cells
from analysis.data.read.ids import from_files
from analysis.data.read.long import find_roles, read_long
from analysis.data.read.matrix import Matrix
from analysis.data.read.sheet import read_sheet
from analysis.data.read.wide import read_wide
from analysis.errors import InputError, Problems, examples
from analysis.params.settings import as_list
from analysis.paths import expand


def read_matrix(
    path: Path,
    *,
    modality: str | None = None,
    id_column: str | None = None,
    columns: str | Sequence[str] = (),
    **options: Any,
) -> Matrix:
    if (paths := expand(path)) != [path]:
        if not paths:
            raise InputError(f"{path}: no file matches. Check the path.")
        return join_samples(path.name, paths, id_column=id_column, columns=columns, **options)
    if cells.is_cell_file(path):
        adata = cells.read_counts(path, modality)
        limits.refuse_past(limits.MAX_VALUES, adata.n_obs * adata.n_vars, "values", path.name)
        return Matrix(
            path.name, adata.to_df(), fixed="rows", notes=list(adata.uns.get("notes", []))
        )
    patterns = as_list(columns)
    sheet, roles = find_roles(read_sheet(path, **options), id_column, patterns)
    return read_long(sheet, roles, modality) if roles else read_wide(sheet, id_column, patterns)


def holds_one_sample(matrix: Matrix) -> bool:
    return len(matrix.ids("columns")) == 1 and matrix.hinted == "columns"


def join_samples(name: str, paths: Sequence[Path], **options: Any) -> Matrix:
    """Make one layer of files that each hold one sample, and are named after it."""
    limits.refuse_past(limits.MAX_SAMPLES, len(paths), "files", name)
    problems, samples, notes = Problems(), {}, list[str]()
    for path, sample in zip(paths, from_files(paths), strict=True):
        with problems.collect():
            frame, notes = read_matrix(path, **options).oriented("columns")
            if len(frame) > 1:
                raise InputError(
                    f"{path.name}: has {len(frame)} columns of values ({examples(frame.index)}), "
                    f"but {name} stands for files of one sample each. Name one with `columns`, or "
                    "narrow the pattern."
                )
            repeat = pd.Series(frame.columns).groupby(frame.columns).cumcount()
            samples[sample] = frame.iloc[0].set_axis([frame.columns, repeat])
    problems.raise_any()
    joined = pd.concat(samples, axis=1).droplevel(1)
    if lacking := [
        path.name
        for path, own in zip(paths, samples.values(), strict=True)
        if len(own) < len(joined)
    ]:
        if 2 * joined.notna().all(axis=1).sum() < max(map(len, samples.values())) / 5:
            smallest = min(zip(map(len, samples.values()), paths, strict=True))[1]
            raise InputError(
                f"{name}: these files have few features in common; see {smallest.name}. Narrow "
                "the pattern, so that it matches only the samples' files."
            )
        notes.append(
            f"Some files lack features of the others, which count as missing: {examples(lacking)}."
        )
    return Matrix(name, joined, fixed="columns", patterns=["*"], notes=notes, assembled=True)
