"""A layer's file as a labelled matrix of numbers, before anyone knows which way round it is."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from analysis.data.read import vocabulary as words
from analysis.data.read.ids import feature_names, file_stem, from_paths
from analysis.data.read.measures import Chosen, choose_columns
from analysis.errors import InputError, examples

type Axis = Literal["rows", "columns"]

_WIDE = 20


@dataclass(frozen=True)
class Matrix:
    """`fixed` is where the format puts samples, and `suggested` where its layout does.

    `symbols` go with the rows. `faults` has a message for each column with a word among its
    numbers, which matters only if that column is used. `patterns` is the layer's `columns`.
    """

    name: str
    frame: pd.DataFrame
    fixed: Axis | None = None
    suggested: Axis | None = None
    symbols: Sequence[str] | None = None
    patterns: Sequence[str] = ()
    faults: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Made here, from a long table or many files, so that `samples_in` does not apply.
    assembled: bool = False

    @cached_property
    def chosen(self) -> Chosen:
        """The columns that are samples, if the samples are in columns."""
        chosen = choose_columns(list(self.frame.columns), self.patterns, self.name)
        odd = set() if self.patterns or chosen.measure else _odd_columns(self.frame, chosen.samples)
        kept = {at: name for at, name in chosen.samples.items() if at not in odd}
        names = from_paths([name or file_stem(self.name) for name in kept.values()])
        return chosen._replace(samples=dict(zip(kept, names, strict=True)))

    def ids(self, axis: Axis) -> pd.Index:
        if axis == "rows":
            return self.frame.index
        try:
            return pd.Index(self.chosen.samples.values(), dtype=object)
        except InputError:  # it is raised again if the samples turn out to be here
            return self.frame.columns

    @cached_property
    def hinted(self) -> Axis | None:
        """Where the names say that the samples are."""
        rows, columns = self.frame.index, self.frame.columns
        for pattern, samples in ((words.SAMPLE_NAME, True), (words.FEATURE_NAME, False)):
            if _mostly(pattern, rows) != _mostly(pattern, columns):
                return "rows" if _mostly(pattern, rows) == samples else "columns"
        corner = rows.name or ""
        if self.suggested or words.SAMPLE_ID.fullmatch(corner):
            return self.suggested or "rows"
        genes = [_count(words.COMMON_GENE, names) >= 3 for names in (rows, columns)]
        if words.FEATURE_ID.fullmatch(corner) or self.symbols is not None or genes[0]:
            return "columns"
        if genes[1] or _count(words.LABEL, columns[:3]):
            return "rows"
        if words.BARE_ID.fullmatch(corner) and not _count(words.LABEL, rows[:3]):
            return None
        described = _count(words.NOT_A_SAMPLE, columns[:6]) > 1 or _count(words.LABEL, rows[:3])
        measured = len(self.ids("columns").intersection(columns)) == 0
        return "columns" if described or measured else None

    def oriented(self, axis: Axis) -> tuple[pd.DataFrame, list[str]]:
        """Return samples by features, without what is neither, and notes on what was set aside."""
        frame, notes = self.frame, list(self.notes)
        if axis == "columns":
            used, measure, others = self.chosen
            self.refuse_faults(list(used))
            if others:
                notes.append(
                    f"Each sample has several measures. {measure!r} was used, and not "
                    f"{examples(others)}; `columns` names another."
                )
            elif aside := [name for at, name in enumerate(frame) if at not in used]:
                notes.append(f"Set aside, as they are no samples: {examples(aside)}.")
            is_feature = _is_feature(frame.index)
            names = feature_names(frame.index, self.symbols)
            frame = (
                frame.iloc[:, list(used)].set_axis(list(used.values()), axis=1).set_axis(names).T
            )
        else:
            is_feature = _is_feature(frame.columns)
            if self.patterns:
                is_feature = np.isin(range(frame.shape[1]), list(self.chosen.samples))
            self.refuse_faults(np.flatnonzero(is_feature).tolist())
            controls = _matches(words.NOT_A_SAMPLE, frame.index)
            if 0 < 2 * controls.sum() < len(frame):
                notes.append(
                    f"Set aside, as they are no samples: {examples(frame.index[controls])}."
                )
                frame = frame[~controls]
            frame = frame.set_axis(from_paths(list(frame.index)), copy=False)
        if not is_feature.all():
            notes.append(
                f"Set aside, as they are no features: {examples(frame.columns[~is_feature])}."
            )
            frame = frame.loc[:, is_feature]
        if (dates := _matches(words.DATE, frame.columns)).any() and not dates.all():
            notes.append(
                "Some names look like genes that a spreadsheet turned into dates. They are kept "
                f"apart, and match no gene set: {examples(frame.columns[dates])}."
            )
            frame = frame.set_axis(_numbered_repeats(frame.columns, dates), axis=1)
        return frame.rename_axis(index="sample", columns=None, copy=False), notes

    def refuse_faults(self, columns: Sequence[int]) -> None:
        if found := [self.faults[at] for at in columns if at in self.faults]:
            more = f" {len(found) - 1:,} more columns have such cells." if len(found) > 1 else ""
            raise InputError(found[0] + more)


def _matches(pattern: re.Pattern[str], names: pd.Index) -> np.ndarray:
    return np.array([bool(pattern.fullmatch(name)) for name in names], dtype=bool)


def _count(pattern: re.Pattern[str], names: pd.Index) -> int:
    return int(_matches(pattern, names).sum())


def _mostly(pattern: re.Pattern[str], names: pd.Index) -> bool:
    return 2 * _count(pattern, names[:50]) > len(names[:50])


def _is_feature(names: pd.Index) -> np.ndarray:
    aside = _matches(words.NOT_A_FEATURE, names) | _matches(words.LABEL, names)
    if len(names) >= _WIDE:
        aside |= _matches(words.CLINICAL, names)
    return np.ones(len(names), dtype=bool) if aside.all() else ~aside


def _odd_columns(frame: pd.DataFrame, samples: dict[int, str]) -> set[int]:
    """Find statistics that no word gives away: at an edge, with unlike names and unlike values."""
    numbered = [at for at, name in samples.items() if re.search(r"\d", name)]
    if len(numbered) < max(5, 0.6 * len(samples)) or len(frame) < _WIDE:
        return set()
    edges = [at for at in samples if not numbered[0] <= at <= numbered[-1]]
    if not edges:
        return set()
    values = frame.iloc[:: max(len(frame) // 2000, 1)].set_axis(range(frame.shape[1]), axis=1)
    usual, edge = (
        pd.DataFrame(values[part].to_numpy(float), columns=part) for part in (numbered[:50], edges)
    )
    profile = usual.median(axis=1).rank()
    with np.errstate(all="ignore"):
        typical = usual.rank().corrwith(profile).median()
        unrelated = (typical > 0.6) & ~(edge.rank().corrwith(profile) > 0.3)
    low, high = usual.quantile(0.01).min(), usual.quantile(0.99).max()
    odd = unrelated | (edge.quantile(0.9) < low) | (edge.quantile(0.1) > high)
    return set(odd.index[odd])


def _numbered_repeats(names: pd.Index, concerned: np.ndarray) -> list[str]:
    seen: Counter[str] = Counter()
    numbered = []
    for name, counts in zip(names, concerned, strict=True):
        seen[name] += int(counts)
        numbered.append(f"{name} ({seen[name]})" if seen[name] > 1 else name)
    return numbered
