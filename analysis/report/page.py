"""What a notebook writes its chapter with. All that it is given is text, never markup."""

import io
import os
import pickle
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import display

from analysis.compute.cache import Cache, default_folder
from analysis.compute.runner import ReportRunner
from analysis.figures.style import Plot
from analysis.paths import PROJECT
from analysis.report import markup
from analysis.report.chapters import BLOCK, HANDOVER
from analysis.study.request import read_request
from analysis.study.study import Study
from analysis.text import prose
from analysis.text.phrases import p_digits

_PREVIEW_ROWS = 10
_WHOLE_ROWS = 25
_SEARCHABLE_ROWS = 5_000
_WORDS = {"ari": "ARI", "sd": "SD", "se": "SE", "fdr": "FDR", "jaccard": "Jaccard", "wald": "Wald"}


class Page:
    """Each call shows something in Jupyter, and attaches a block for the report."""

    def __init__(self, study: Study, folder: Path | None) -> None:
        self.study, self.folder = study, folder

    def say(self, text: str) -> None:
        self._text("text", text, "{}")

    def answer(self, text: str) -> None:
        """State the chapter's answer, which the summary repeats."""
        self._text("answer", text, "**{}**")

    def alert(self, text: str) -> None:
        self._text("alert", text, "> {}")

    def heading(self, text: str) -> None:
        self._text("heading", text, "### {}")

    def verdict(self) -> None:
        grade, text = self.study.verdict.overall, prose.verdict(self.study)
        self._text("verdict", text, f"> **{grade.capitalize()}.** {{}}", grade=grade)

    def carry_verdict(self) -> None:
        if "verdict" in vars(self.study):  # a chapter that runs alone does not wait for it
            self._text("caveat", prose.caveat(self.study), "> {}", grade=self.study.verdict.overall)

    def answers(self) -> None:
        """Mark where the report lists every chapter's answer."""
        self._show(
            {"kind": "answers"}, {"text/markdown": "*The report lists each chapter's answer here.*"}
        )

    def explorer(self, heading: str, data: Mapping[str, object]) -> None:
        self._show(
            {"kind": "explorer", "text": heading, "data": data},
            {"text/markdown": "*The report has an interactive embedding here.*"},
        )

    def figure(self, name: str, plot: Plot, caption: str) -> None:
        """Show a figure. The caption's first sentence is also its alt text."""
        vector = io.StringIO()
        if self.folder:
            plot.savefig(
                self.folder / "figures" / f"{name}.png", dpi=300, pil_kwargs={"compress_level": 3}
            )
            plot.set_layout_engine("none")  # laying out is half the cost of drawing
        plot.savefig(vector, format="svg", dpi=170, metadata={"Date": None, "Creator": None})
        if self.folder:
            (self.folder / "figures" / f"{name}.svg").write_text(
                vector.getvalue(), encoding="utf-8"
            )
        block = {"kind": "figure", "name": name, "caption": caption, "inches": plot.get_figwidth()}
        self._show(block, {"image/svg+xml": vector.getvalue()})

    def table(
        self,
        name: str | None,
        table: pd.DataFrame,
        caption: str,
        shown: pd.DataFrame | None = None,
        *,
        whole: bool = False,
        on_paper: bool = True,
    ) -> None:
        """Show a table, or its part in `shown`. One with a name is numbered and saved whole.

        `whole` shows a long table at once. Paper has only the first rows of any other, and with
        `on_paper=False` only the caption.
        """
        if name and self.folder:
            path = self.folder / "tables" / f"{name}.csv"
            markup.for_spreadsheets(table).to_csv(
                path, index=False, float_format="%.8g", lineterminator="\n"
            )
        shown = table if shown is None else shown
        rows = format_cells(shown.head(_SEARCHABLE_ROWS))
        header = [_heading(str(name)) for name in shown]
        numeric, saved_numeric = (
            [pd.api.types.is_any_real_numeric_dtype(kind) for kind in part.dtypes]
            for part in (shown, table)
        )
        preview = len(rows) if len(rows) <= _WHOLE_ROWS or whole else _PREVIEW_ROWS
        block = {
            "kind": "table",
            "name": name,
            "caption": caption,
            "header": header,
            "rows": rows,
            "numeric": numeric,
            "preview": preview,
            "on_paper": on_paper,
            "total": len(table),
            "saved_numeric": saved_numeric,
        }
        html = (
            f"<p>{markup.as_html(caption)}</p>{markup.html_table(header, rows[:preview], numeric)}"
        )
        self._show(block, {"text/html": html})

    def _text(self, kind: str, text: str, template: str, **more: str) -> None:
        if text:
            shown = template.format(markup.as_markdown(text))
            self._show({"kind": kind, "text": text, **more}, {"text/markdown": shown})

    def _show(self, block: Mapping[str, Any], views: Mapping[str, str]) -> None:
        display({**views, BLOCK: block} if self.folder else views, raw=True)


def _heading(column: str) -> str:
    if " " in column or column == "min_pts":
        return column
    return " ".join(_WORDS.get(word, word) for word in column.removeprefix("n_").split("_"))


def format_cells(table: pd.DataFrame) -> list[list[str]]:
    def cell(value: Any, column: str) -> str:
        if isinstance(value, bool | np.bool_):
            return "yes" if value else ""
        if pd.isna(value):
            return ""
        if not isinstance(value, float | np.floating):
            return str(value)
        value = float(value)
        if column in ("jaccard_mean", "min_cluster_stability"):
            return f"{value:.3f}"  # two digits can round across the edge of a band
        if column in ("p", "fdr") or column.startswith("p_") or column.endswith("_p"):
            return p_digits(value)
        return f"{value:.0f}" if abs(value) >= 100 else f"{round(value, 2) + 0:.2f}"

    return [
        [cell(value, str(column)) for value, column in zip(row, table.columns, strict=True)]
        for row in table.itertuples(index=False)
    ]


def open_chapter(params: str, *, needs: str | None = None, **overrides: Any) -> tuple[Study, Page]:
    """Return the study and a page to write on. A keyword `a__b` sets `a.b`, unless it is None.

    Within a report, the study arrives computed. Alone, a notebook computes what it asks for,
    and is skipped if the result that it `needs` does not apply.
    """
    if handover := os.environ.get(HANDOVER):
        study = _handed_over(handover)
        return study, Page(study, Path.cwd())
    path = Path(params)
    if not path.exists() and path.parent == Path("params"):
        path = PROJECT / path
    given = [
        (key.replace("__", "."), value) for key, value in overrides.items() if value is not None
    ]
    study = Study(read_request(path, given))
    study.runner = ReportRunner(None, Cache(default_folder()))
    page = Page(study, None)
    applies = needs is None or getattr(study, needs) is not None
    if shell := get_ipython():
        steps = shell.input_transformers_cleanup
        steps[:] = [step for step in steps if step is not _skip] + [_skip] * (not applies)
    if not applies:
        page.alert("This chapter does not apply to this study, so its other cells are skipped.")
    return study, page


def _skip(lines: list[str]) -> list[str]:
    return [] if "page." in (cell := "".join(lines)) and "open_chapter" not in cell else lines


@cache
def _handed_over(path: str) -> Study:
    study: Study = pickle.loads(Path(path).read_bytes())
    return study
