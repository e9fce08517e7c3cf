"""Guessing, from names and values, what the columns of a sample table are for."""

import re
from typing import Any

import pandas as pd

from analysis.data.samples.outcome import holds_dates

_TIME = re.compile(
    r"(?i)^(os|overall.?survival|surv(ival)?|follow.?up|fu)?.?(time|months|days|years)?$"
)
_EVENT = re.compile(
    r"(?i)^(os|overall.?survival|surv(ival)?|vital|fu)?.?(status|stat|event|death|dead)?$"
)
_UNTIL = re.compile(
    r"(?i)(days|months).to.(death|last.follow.?up)$|(death|last.\w+).date$|date.of.(death|last)"
)
_START = re.compile(r"(?i)diagnos|surgery|start|enrol|randomi|baseline")
_TELLING = re.compile(r"(?i)type|class|group|cluster|label|truth|stage|grade|^sex$|gender|^age$")
_ROLES = {
    "batch": re.compile(
        r"(?i).*(batch|plate|plex).*|run|lane|chemistry|protocol|tech(nology)?|orig.ident"
    ),
    "person": re.compile(
        r"(?i)(patient|subject|donor|individual|participant|case|mouse|animal)(.?id)?|ind"
    ),
}
_MOST_ANNOTATIONS = 8


def undeclared(table: pd.DataFrame, role: str) -> str | None:
    """Find a column that is named as a batch or a person is, and whose values repeat."""
    for name, column in table.items():
        values = column.dropna()
        if _ROLES[role].fullmatch(str(name)) and 1 < values.nunique() < len(
            values[values != ""]
        ) / (3 if role == "batch" else 1):
            return str(name)
    return None


def outcome_columns(table: pd.DataFrame) -> dict[str, Any]:
    levels = {name: column.nunique() for name, column in table.items() if name}
    events = [name for name, n in levels.items() if _EVENT.match(name) and 1 <= n <= 3]
    times = [name for name, n in levels.items() if _TIME.match(name) and n > 3][:1]
    times = times or [name for name, n in levels.items() if n and _UNTIL.search(name)]
    start = next(
        (name for name in levels if _START.search(name) and holds_dates(table[name])), None
    )
    if times and len({holds_dates(table[name]) for name in times}) > 1:
        times = [name for name in times if not holds_dates(table[name])]
    if not (times and events):
        return {}
    found = {"time": times if len(times) > 1 else times[0], "event": events[0]}
    if start and holds_dates(table[times[0]]):
        return found | {"start": start, "unit": "days"}
    unit = re.search("days|months|years", times[0].lower())
    return found | ({"unit": unit[0]} if unit else {})


def annotation_columns(table: pd.DataFrame) -> list[str]:
    """Pick the columns worth comparing with clusters."""
    named = [
        str(name)
        for name, column in table.items()
        if name and column.notna().mean() > 0.5 and (n := column.nunique()) > 1
        if n <= max(len(table) // 3, 3) or pd.api.types.is_numeric_dtype(column)
        if n <= 12 or _TELLING.search(str(name))
    ]
    return sorted(named, key=lambda name: not _TELLING.search(name))[:_MOST_ANNOTATIONS]
