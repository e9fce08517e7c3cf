"""Which notebooks make a report, in which order, and which results each one sets."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from analysis.compute.disk import notebook_cells
from analysis.errors import InputError, suggestion
from analysis.paths import PROJECT
from analysis.study.request import Request

# The user's own chapters come before this one.
_RECORD = "decisions"
SUMMARY = "summary"


class Chapter(NamedTuple):
    """`name` is the file's, less any number in front, and `file` what it is stored as."""

    name: str
    file: str
    path: Path
    built_in: bool

    @property
    def code(self) -> list[str]:
        return [source for kind, source, _ in notebook_cells(self.path) if kind == "code"]

    def sets(self, result: str) -> bool:
        return bool(
            re.search(
                rf"\bstudy\.{re.escape(result)}\b(\s*,\s*[\w.]+)*\s*=(?!=)", "\n".join(self.code)
            )
        )


def chapter_name(file: str) -> str:
    return (
        re.sub(r"[\W_]+", "_", re.sub(r"^\d+[_ -]|\.ipynb$", "", file)).strip("_").lower()
        or "chapter"
    )


def built_in_chapters() -> list[Chapter]:
    paths = sorted(PROJECT.glob("notebooks/*.ipynb"))
    return [Chapter(chapter_name(path.name), path.name, path, True) for path in paths]


def find_built_in(name: str) -> Chapter:
    known = {chapter.name: chapter for chapter in built_in_chapters()}
    if chapter_name(name) not in known:
        raise InputError(f"There is no chapter {name!r}. {suggestion(name, known)}")
    return known[chapter_name(name)]


def chapters_of(request: Request, *, own: bool = True) -> list[Chapter]:
    """List the chapters as the report shows them, with the user's unless `own` is false."""
    chapters, added = {chapter.name: chapter for chapter in built_in_chapters()}, {}
    for written in request.params.chapters:
        file = request.inputs[written]
        if file.path.suffix != ".ipynb" or (name := chapter_name(file.name)) in added:
            raise InputError(
                f"chapters: {file.name} must end in .ipynb, and have a name of its own."
            )
        added[name] = Chapter(
            name, chapters[name].file if name in chapters else file.name, file.path, False
        )
    for name in request.params.notes:
        if chapter_name(name) not in (known := chapters | added):
            raise InputError(f"notes: there is no chapter {name!r}. {suggestion(name, known)}")
    if not own:
        return list(chapters.values())
    order = list(chapters)
    order[order.index(_RECORD) : order.index(_RECORD)] = [
        name for name in added if name not in chapters
    ]
    return [(chapters | added)[name] for name in order]


def running_order(chapters: Sequence[Chapter]) -> list[Chapter]:
    """The summary draws on every other chapter, so it runs last."""
    return sorted(chapters, key=lambda chapter: chapter.name == SUMMARY)
