"""Follow-up times and events, from the codings that clinical tables use."""

import re
import warnings

import numpy as np
import pandas as pd

from analysis.data.samples.variables import as_labels
from analysis.errors import InputError, examples

_EVENT = {"1", "true", "t", "yes", "y", "dead", "deceased", "died", "death", "event"}
_CENSORED = {"0", "false", "f", "no", "n", "alive", "living", "censored"}
_UNKNOWN = {"unknown", "not reported"}


_DATE = r"\d{1,4}[-/.](\d\d?|[A-Za-z]{3})[-/.]\d{1,4}([ T].*)?"


def read_outcome(
    times: pd.DataFrame,
    event: pd.Series,
    *,
    start: pd.Series | None = None,
    patients: pd.Series | None = None,
    event_value: str | None = None,
    where: str = "survival",
) -> tuple[pd.DataFrame, list[str]]:
    """Return `time` and `event` (1, or 0 for censored), NaN where either is unknown, and notes.

    Of a patient's samples, only the first keeps its outcome.
    """
    events, notes = _events(event, event_value, where), []
    if start is not None:
        dates = _dates(pd.concat([times, start], axis=1), where)
        numbers = dates.iloc[:, :-1].sub(dates.iloc[:, -1], axis=0) / pd.Timedelta(days=1)
    else:
        numbers = times.apply(_numbers, where=where)
    # A column that is filled for the dead speaks for them, and the other for the living.
    leaning = numbers[events == 1].notna().mean() - numbers[events == 0].notna().mean()
    ordered = numbers[leaning.fillna(0).sort_values(ascending=False, kind="stable").index]
    time = ordered.bfill(axis=1).iloc[:, 0].where(events == 1, ordered.ffill(axis=1).iloc[:, -1])
    _refuse_one_sided(time, events, list(times), where)
    if (impossible := (time < 0) | np.isinf(time)).any():
        cells = [
            f"{s} ({as_labels(times.loc[s]).dropna().iloc[0]})" for s in time.index[impossible]
        ]
        if 5 * impossible.sum() > time.count() + 5:
            raise InputError(
                f"{where}, column {examples(times)}: many times are negative or infinite: "
                f"{examples(cells)}. Check that this is the follow-up time."
            )
        notes.append(f"{where}: left out of survival for an impossible time: {examples(cells)}.")
    outcome = pd.DataFrame({"time": time.mask(impossible), "event": events})
    known = outcome.notna().all(axis=1)
    if patients is not None and (again := patients.where(known).dropna().duplicated()).any():
        known[again.index[again]] = False
        notes.append(
            "Survival counts each patient once, by their first sample. Further samples of the "
            f"same patients: {again.sum():,}."
        )
    return outcome.where(known, axis=0), notes


def holds_dates(values: pd.Series) -> bool:
    return bool(values.dropna().astype(str).str.fullmatch(_DATE).mean() > 0.5)


def _numbers(values: pd.Series, where: str) -> pd.Series:
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    if holds_dates(values):
        raise InputError(
            f"{where}, column {values.name!r}: holds dates. Name the column of start dates, such "
            "as those of diagnosis, as `survival.start`."
        )
    if (bad := values.notna() & numbers.isna()).any():
        raise InputError(
            f"{where}, column {values.name!r}, sample {str(bad.idxmax())!r}: "
            f"{str(values[bad].iloc[0])!r} is not a number. Correct it, or leave the cell empty."
        )
    return numbers


def _dates(table: pd.DataFrame, where: str) -> pd.DataFrame:
    """Read all the columns in the one format that fits every date."""
    from pandas.tseries.api import guess_datetime_format

    cells = table.apply(as_labels).stack().astype(str)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the very doubt that is settled below
        orders = (False,) if cells.str.match(r"\d{4}").all() else (False, True)
        guesses = {guess_datetime_format(c, dayfirst=first) for c in cells[:50] for first in orders}
    formats = ["ISO8601", *sorted(filter(None, guesses))]
    readings = [pd.to_datetime(cells, format=each, errors="coerce", utc=True) for each in formats]
    best = max(readings, key=lambda dates: dates.count())
    if (bad := best.isna() | ~cells.str.fullmatch(_DATE)).any():
        sample, column = bad.index[bad][0]
        raise InputError(
            f"{where}, column {column!r}, sample {sample!r}: {cells[bad].iloc[0]!r} is not a date "
            "like the others. Write dates as 2021-03-25."
        )
    for other in readings:
        if other.notna().all() and (unlike := other != best).any():
            raise InputError(
                f"{where}: {cells[unlike].iloc[0]!r} could have the day or the month first. "
                "Write dates as 2021-03-25."
            )
    return best.unstack().reindex(index=table.index, columns=table.columns).astype(best.dtype)


def _refuse_one_sided(
    time: pd.Series, events: pd.Series, columns: list[object], where: str
) -> None:
    lacking = time.isna().groupby(events).mean()
    if len(lacking) == 2 and lacking.max() - lacking.min() > 0.5:
        who = "had the event" if lacking.idxmax() else "are censored"
        raise InputError(
            f"{where}: {examples(columns)} is empty for {lacking.max():.0%} of the patients who "
            f"{who}, and leaving them out would distort every curve. Name the column with their "
            "times too, as in `survival.time: [days_to_death, days_to_last_follow_up]`."
        )


def _events(event: pd.Series, event_value: str | None, where: str) -> pd.Series:
    codes = as_labels(event).map(lambda code: code.strip().casefold(), na_action="ignore")
    # Beside "alive" or 0, "none" is a gap; beside only "relapse", it is an answer.
    codes = codes.mask(codes.isin(_UNKNOWN) | ((codes == "none") & codes.isin(_CENSORED).any()))
    seen = sorted(codes.dropna().unique())
    column = f"{where}, column {event.name!r}"
    if len(seen) > 6:
        raise InputError(
            f"{column}: holds {len(seen)} different values ({examples(seen)}), which look like "
            "times. Check that `survival.time` and `survival.event` are not swapped: which "
            "column says whether the event happened, and which value (`survival.event_value`) "
            "is the event?"
        )
    if event_value is not None:
        wanted = event_value.casefold().removesuffix(".0")
        if wanted not in seen:
            raise InputError(
                f"{column}: never holds {event_value!r}. Set `survival.event_value` to one of "
                f"{examples(seen, 6)}."
            )
        meaning = {code: float(code == wanted) for code in seen}
    else:
        # cBioPortal writes 1:DECEASED and 0:LIVING.
        heads = {code: re.sub(r"^([01]):.*", r"\1", code) for code in seen}
        if not set(heads.values()) <= _EVENT | _CENSORED:
            raise InputError(
                f"{column}: holds {examples(seen, 6)}. Which value is the event? "
                "Give it as `survival.event_value`; every other value then counts as censored."
            )
        meaning = {code: float(head in _EVENT) for code, head in heads.items()}
    return codes.map(meaning).astype(float)
