"""Turning matrices the right way round: one row a sample, one column a feature."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.data.read.files import join_samples, read_matrix
from analysis.data.read.ids import overlap
from analysis.data.read.matrix import Axis, Matrix
from analysis.data.read.vocabulary import BARE_ID
from analysis.errors import InputError, Problems, examples

_AXES: tuple[Axis, Axis] = ("rows", "columns")
_ASK = "Set `samples_in: rows` or `samples_in: columns` for this layer."


def read_layer(
    path: str | PathLike[str] | Sequence[str | PathLike[str]],
    *,
    samples_in: Axis | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Read one omics table, or a pattern or list of one-sample files, with samples in rows.

    Without `samples_in`, the format or the names must say where the samples are: a first column
    of gene symbols holds features, and one called `id` or `sample` holds samples. The options are
    those of a layer in the params file: columns, sheet, modality, id_column and decimal.
    `attrs["notes"]` of the result says what was set aside.
    """
    if samples_in not in (*_AXES, None):
        raise InputError(f"samples_in is {samples_in!r}. It should be 'rows' or 'columns'.")
    if isinstance(path, str | PathLike):
        matrix = read_matrix(Path(path), **options)
    else:
        matrix = join_samples("The list", [Path(file) for file in path], **options)
    axis = _given(matrix, samples_in) or matrix.hinted
    if axis is None and not BARE_ID.fullmatch(matrix.frame.index.name or ""):
        raise InputError(_undecided(matrix))
    return samples_in_rows(matrix, axis or "rows")


def _given(matrix: Matrix, samples_in: Axis | None) -> Axis | None:
    return "columns" if matrix.assembled else samples_in or matrix.fixed


def samples_in_rows(matrix: Matrix, axis: Axis) -> pd.DataFrame:
    frame, notes = matrix.oriented(axis)
    frame, more = combine_repeats(frame, matrix.name)
    frame.attrs["notes"] = notes + more
    return frame


def settle_orientation(
    matrices: Mapping[str, Matrix], given: Mapping[str, Axis | None], known_samples: Sequence[str]
) -> dict[str, Axis]:
    """Find each layer's sample axis from the ids that it shares with the other files."""
    settled = {name: axis for name, m in matrices.items() if (axis := _given(m, given[name]))}

    def spread() -> None:
        for name, matrix in [*matrices.items()] * 2:
            if name not in settled:
                others = (matrices[other].ids(axis) for other, axis in settled.items())
                anchor = [*known_samples, *(sample for ids in others for sample in ids)]
                if axis := _clear_winner(matrix, anchor):
                    settled[name] = axis

    spread()
    if not settled and len(matrices) > 1:
        # Samples are shared by every layer; features seldom are.
        name = min(matrices, key=lambda name: sum(matrices[name].frame.shape))
        rest = [matrix for other, matrix in matrices.items() if other != name]
        shared = [
            axis
            for axis in _AXES
            if all(_clear_winner(other, list(matrices[name].ids(axis))) for other in rest)
        ]
        if len(shared) == 1 and matrices[name].hinted in (None, shared[0]):
            settled[name] = shared[0]
            spread()
    for name, matrix in matrices.items():
        if name not in settled and matrix.hinted:
            settled[name] = matrix.hinted
            spread()

    problems = Problems()
    for name, matrix in matrices.items():
        if name not in settled:
            elsewhere = known_samples or next(
                (list(matrices[other].ids(axis)) for other, axis in settled.items()), []
            )
            compare = f"Other files call samples {examples(elsewhere, 3)}. " if elsewhere else ""
            problems.messages.append(_undecided(matrix, compare))
    problems.raise_any()
    return settled


def _clear_winner(matrix: Matrix, samples: Sequence[str]) -> Axis | None:
    if not samples:
        return None
    rows, columns = (overlap(matrix.ids(axis), samples) for axis in _AXES)
    if min(rows, columns) * 10 >= max(rows, columns):
        return None
    return "rows" if rows > columns else "columns"


def _undecided(matrix: Matrix, compare: str = "") -> str:
    return (
        f"{matrix.name}: shared ids don't show whether samples are its rows "
        f"({examples(matrix.ids('rows'), 3)}) or its columns "
        f"({examples(matrix.ids('columns'), 3)}). {compare}{_ASK} If neither matches the other "
        "files, rename the samples or set `id_column`."
    )


def combine_repeats(frame: pd.DataFrame, name: str) -> tuple[pd.DataFrame, list[str]]:
    """Collapse identical rows of a sample, average repeats of a feature, and say so."""
    notes = []
    if (unnamed := frame.index == "").any():
        if frame[unnamed].notna().any(axis=None):
            raise InputError(
                f"{name}: sample number {unnamed.argmax() + 1} has no id. Name it or remove it."
            )
        frame = frame[~unnamed]
    if (unnamed := frame.columns == "").any():
        frame = frame.loc[:, ~unnamed]
        notes.append(f"Features without a name were left out: {unnamed.sum():,}.")
    if (repeated := frame.index.duplicated()).any():
        first = frame[~repeated]
        ours, theirs = frame[repeated].to_numpy(), first.loc[frame.index[repeated]].to_numpy()
        differs = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
        if differs.any():
            raise InputError(
                f"{name}: repeats {examples(frame.index[repeated][differs.any(1)].unique())} with "
                f"different values, first in {frame.columns[differs.any(0).argmax()]!r}. "
                "Keep one of each sample, or give the replicates their own ids."
            )
        frame = first
        notes.append(f"Exact repeats of a sample were collapsed: {repeated.sum():,}.")
    if (repeated := frame.columns.duplicated()).any():
        names = frame.columns[repeated].unique()
        frame = frame.T.groupby(level=0, sort=False).mean().T
        notes.append(f"Repeated feature names were combined by their mean: {examples(names)}.")
    return frame, notes
