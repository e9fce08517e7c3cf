"""Columns of a sample table as numbers or as categories."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from analysis.data.read.ids import look_up
from analysis.errors import InputError, examples

_MOST_CODES = 6
_CODED = re.compile(
    r"(?i)(type|cluster|class|label|group|batch|plate|donor|site|leiden|louvain|ident)s?$"
)


def as_labels(values: pd.Series) -> pd.Series:
    """Write values as text, with 1 for 1.0, leaving gaps as they are."""
    return values.astype(object).map(
        lambda value: str(value).removesuffix(".0"), na_action="ignore"
    )


def require_numbers(values: pd.Series, where: str) -> pd.Series:
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    if (bad := values.notna() & ~np.isfinite(numbers)).any():
        raise InputError(
            f"{where}, column {values.name!r}, sample {str(bad.idxmax())!r}: "
            f"{str(values[bad].iloc[0])!r} is not a finite number. Correct it, or leave the cell "
            "empty."
        )
    return numbers


def refuse_stray_words(values: pd.Series, where: str) -> None:
    """One word among many different numbers would turn a measurement into categories."""
    numbers = pd.to_numeric(values, errors="coerce")
    n_words = (values.notna() & ~np.isfinite(numbers)).sum()
    if numbers.nunique() > 2 * _MOST_CODES and n_words * 10 <= numbers.notna().sum():
        require_numbers(values, where)


def as_variables(table: pd.DataFrame, categories: Collection[str] = ()) -> pd.DataFrame:
    """Read whole numbers as categories if declared so, named as codes are, or only a few."""

    def variable(column: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
            numbers = column.astype(float).replace([np.inf, -np.inf], np.nan)
            few = numbers.nunique() <= _MOST_CODES or _CODED.search(str(column.name))
            if column.name not in categories and not (few and (numbers.dropna() % 1 == 0).all()):
                return numbers
        return one_spelling(as_labels(column))

    variables = {name: variable(column).to_numpy() for name, column in table.items()}
    return pd.DataFrame(variables, index=table.index)


def one_spelling(labels: pd.Series) -> pd.Series:
    """Write `male` and `Male` as the commoner is written. `Aa` and `aa` are genotypes, and stay."""
    commonest: dict[str, str] = {}
    spelled = {
        label: commonest.setdefault(
            label if len(label) == 2 else " ".join(label.casefold().split()), label
        )
        for label in labels.value_counts()
        .sort_index()
        .sort_values(ascending=False, kind="stable")
        .index
    }
    return labels.map(spelled).astype(object)


def by_sample(values: Any, samples: pd.Index, what: str, *, fold: bool = True) -> pd.Series:
    """Return text for each sample, matched by id however it is spelled, and NaN for the others."""
    if not isinstance(values, pd.Series) or not values.index.is_unique:
        raise InputError(
            f"Give the {what} as a pandas Series, with each sample's id once in its index."
        )
    text = as_labels(values).rename(str)
    ids = samples.map(str)
    if not ids.isin(text.index).all():
        ids = ids.map(look_up(ids, text.index))
    if not ids.isin(text.index).any():
        raise InputError(
            f"The {what} are for {examples(text.index, 3)}, but the samples are "
            f"{examples(samples, 3)}. Put the samples' ids in the index."
        )
    found = text.reindex(ids).set_axis(samples).rename(values.name)
    return one_spelling(found) if fold else found
