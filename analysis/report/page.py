"""What a notebook writes its chapter with. All that it is given is text, never markup."""

import io
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.core.formatters import BaseFormatter
from IPython.display import display
from matplotlib.figure import Figure, FigureBase

from analysis.errors import InputError
from analysis.report import markup
from analysis.report.drawing import save_later
from analysis.report.execute import BLOCK
from analysis.report.formatting import format_column, heading
from analysis.study.study import Study
from analysis.text import verdict
from analysis.versions.tables import as_csv

_PREVIEW_ROWS = 10
_WHOLE_ROWS = 25
# The page holds a table whole, to search and to download, up to this size, and else its start.
PAGE_ROWS, _FIRST_ROWS = 20_000, 5_000


class Skipped(SystemExit):
    """Ends a chapter that does not apply. Jupyter and papermill both stop at a clean exit."""


# papermill knows a clean exit by its name.
Skipped.__name__ = "SystemExit"


class Page:
    """Each call shows something in Jupyter and, in a report, attaches a block for the page.

    A `muted` page belongs to a chapter that runs only for its results.
    """

    def __init__(
        self, study: Study, folder: Path | None = None, chapter: str = "", *, muted: bool = False
    ) -> None:
        self.study, self.folder, self.chapter, self.muted = study, folder, chapter, muted
        self.unnamed: Counter[str] = Counter()

    def skip_unless(self, applies: object, needs: str) -> None:
        """End the chapter here, and leave it out of the report, unless it applies."""
        if not applies:
            self._text("skipped", f"This chapter needs {needs}, so it ends here.", "> {}")
            raise Skipped(0)

    def say(self, text: str) -> None:
        self._text("text", text, "{}")

    def lead(self, text: str) -> None:
        """State the chapter's finding."""
        self._text("lead", text, "**{}**")

    def answer(self, text: str) -> None:
        """State the chapter's finding, and have the summary repeat it."""
        self._text("answer", text, "**{}**")

    def news(self, text: str) -> None:
        """State what the summary should open with."""
        self._text("news", text, "**{}**")

    def alert(self, text: str) -> None:
        self._text("alert", text, "> {}")

    def heading(self, text: str) -> None:
        self._text("heading", text, "### {}")

    def cite(self, text: str) -> None:
        """Say something in which `[@key]` cites a paper of references.bib."""
        self._text("cited", text, "{}")

    def verdict(self) -> None:
        title, text = verdict.headline(self.study), verdict.reasons(self.study)
        self._text("verdict", text, "> {}", title=title, grade=self.study.audit.verdict)

    def carry_verdict(self) -> None:
        if self.folder:  # a chapter that runs alone does not wait for it
            self._text("caveat", verdict.caveat(self.study), "> {}", grade=self.study.audit.verdict)

    def points(self, points: Sequence[tuple[str, str, str]]) -> None:
        """List findings as (title, chapter, text). The report adds the other chapters' answers."""
        said = [point for point in points if point[2]]
        lines = (
            f"- **{markup.as_markdown(title)}** {markup.as_markdown(text)}"
            for title, _, text in said
        )
        self._show({"kind": "points", "points": said}, {"text/markdown": "\n".join(lines)})

    def explorer(self, title: str, data: Mapping[str, object]) -> None:
        self._show(
            {"kind": "explorer", "text": title, "data": data},
            {"text/markdown": "*The report has an interactive embedding here.*"},
        )

    def figure(self, name: str, plot: Figure, caption: str) -> None:
        """Show a figure. The caption's first sentence is also its alt text."""
        if not self.muted:
            self._show(*self._figure(name, plot, caption))
        if plot.canvas.manager:  # or pyplot would show it a second time
            from matplotlib import pyplot

            pyplot.close(plot)

    def table(
        self,
        name: str | None,
        table: pd.DataFrame,
        caption: str,
        columns: Sequence[str] | Mapping[str, str] | None = None,
        *,
        first: pd.Index | None = None,
        whole: bool = False,
        on_paper: bool = True,
    ) -> None:
        """Show a table. One with a name is numbered, and saved with all its columns.

        `columns` picks those to show, with their headings if it is a dict, and `first` the rows to
        put on top. `whole` shows a long table at once. Paper has only the start of any other, and
        with `on_paper=False` only the caption.
        """
        if not self.muted:
            self._show(*self._table(name, table, caption, columns, first, whole, on_paper))

    def catch_outputs(self, shell: Any) -> None:
        """Have the frames and figures that a cell displays numbered and saved like any other."""

        class Blocks(BaseFormatter):
            format_type, _return_type = BLOCK, dict

        formatter = shell.display_formatter.formatters[BLOCK] = Blocks(
            parent=shell.display_formatter
        )
        # The inline backend removes all formatters of Figure itself when pyplot starts.
        formatter.for_type(
            FigureBase, lambda plot: self._figure(self._next("figure"), plot, _title(plot))[0]
        )
        for kind in (pd.DataFrame, pd.Series):
            formatter.for_type(
                kind, lambda table: self._table(self._next("table"), _flat(table), "")[0]
            )

    def _next(self, kind: str) -> str:
        self.unnamed[kind] += 1
        return f"{self.chapter}_{kind}_{self.unnamed[kind]}"

    def _new_file(self, part: str, name: str, ending: str) -> Path | None:
        if not re.fullmatch(r"\w[\w-]{0,79}", name):
            raise InputError(f"{name!r} cannot name a file. Use letters, digits and underscores.")
        if self.folder and (path := self.folder / part / (name + ending)).exists():
            raise InputError(f"Two {part} are called {name!r}. Give this one another name.")
        return path if self.folder else None

    def _figure(
        self, name: str, plot: Figure, caption: str
    ) -> tuple[dict[str, Any], dict[str, str]]:
        block = {
            "kind": "figure",
            "name": name,
            "caption": caption,
            "inches": min(plot.get_figwidth(), 7.2),
        }
        if path := self._new_file("figures", name, ".svg"):
            save_later(plot, path)
            return block, {"text/plain": caption}  # the picture is put in once it is drawn
        vector = io.StringIO()
        plot.savefig(vector, format="svg", dpi=170)
        return block, {"image/svg+xml": vector.getvalue()}

    def _table(
        self,
        name: str | None,
        table: pd.DataFrame,
        caption: str,
        columns: Sequence[str] | Mapping[str, str] | None = None,
        first: pd.Index | None = None,
        whole: bool = False,
        on_paper: bool = True,
    ) -> tuple[dict[str, Any], dict[str, str]]:
        csv = as_csv(table)
        if name and (path := self._new_file("tables", name, ".csv")):
            path.write_text(csv, encoding="utf-8")
        order = pd.RangeIndex(len(table)).to_numpy()
        if first is not None:
            order = pd.unique(pd.Index([*table.index.get_indexer(first), *order], dtype=int))
        if len(table) > PAGE_ROWS:
            csv, order = as_csv(table.iloc[order[:_FIRST_ROWS]]), order[:_FIRST_ROWS]
        shown = [at for at, column in enumerate(table) if columns is None or column in columns]
        part = table.iloc[order, shown]
        titles = columns if isinstance(columns, Mapping) else {}
        header = [titles.get(column) or heading(str(column)) for column in part]
        rows = [
            list(row)
            for row in zip(*(format_column(values) for _, values in part.items()), strict=True)
        ]
        numeric = [pd.api.types.is_any_real_numeric_dtype(kind) for kind in table.dtypes]
        preview = len(rows) if len(rows) <= _WHOLE_ROWS or whole else _PREVIEW_ROWS
        block = {
            "kind": "table",
            "name": name,
            "caption": caption,
            "header": header,
            "rows": rows,
            "shown": shown,
            "order": list(range(len(order))) if len(table) > PAGE_ROWS else list(map(int, order)),
            "csv": csv,
            "numeric": numeric,
            "preview": preview,
            "on_paper": on_paper,
            "total": len(table),
        }
        view = markup.html_table(header, rows[:preview], [numeric[at] for at in shown])
        return block, {"text/html": f"<p>{markup.as_html(caption)}</p>{view}"}

    def _text(self, kind: str, text: str, template: str, **more: str) -> None:
        if text:
            shown = template.format(
                markup.as_markdown(f"{more['title']}. {text}" if "title" in more else text)
            )
            self._show({"kind": kind, "text": str(text), **more}, {"text/markdown": shown})

    def _show(self, block: Mapping[str, Any], views: Mapping[str, str]) -> None:
        if not self.muted:
            display({**views, BLOCK: block} if self.folder else views, raw=True)


def _flat(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """Make columns of an index that means something, and one name of each column's several."""
    frame = pd.DataFrame(table)
    names = (" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in frame.columns)
    frame = frame.set_axis(list(names), axis=1)
    counts_rows = frame.index.name is None and frame.index.dtype.kind == "i"
    return frame.reset_index(drop=counts_rows, allow_duplicates=True)


def _title(plot: Figure) -> str:
    titles = (axes.get_title(side) for axes in plot.axes for side in ("center", "left"))
    return plot.get_suptitle() or next(filter(None, titles), "")
