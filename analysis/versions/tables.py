"""A version's CSV files, in which text stays text to a spreadsheet."""

import re
from pathlib import Path

import pandas as pd

from analysis.errors import InputError

UNGUARD = re.compile(r"^'(?=[=+\-@\t\r].)")
_FORMULA = r"^(?=[=+\-@\t\r].)(?![+-][\d.]+$)"


def as_csv(table: pd.DataFrame) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    text = table.astype({name: object for name, kind in table.dtypes.items() if kind == "category"})
    guarded = text.replace(_FORMULA, "'", regex=True) if len(text) else text
    guarded = guarded.rename(columns=lambda name: re.sub(_FORMULA, "'", str(name)))
    return guarded.to_csv(index=False, float_format="%.8g", lineterminator="\n")


def read_csv(path: Path) -> pd.DataFrame:
    """Read a table back, as text."""
    try:
        return pd.read_csv(path, dtype=str, keep_default_na=False).replace(UNGUARD, "", regex=True)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({error}). Restore the version folder.") from None
