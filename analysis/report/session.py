"""What the notebooks of one study share, whether a report runs them all or one runs alone."""

import os
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.core.inputtransformer2 import TransformerManager
from IPython.utils.capture import capture_output

from analysis.compute.cache import Cache, default_folder
from analysis.compute.runner import ReportRunner
from analysis.compute.tasks import use_by_default
from analysis.params.model import Params, assign
from analysis.paths import PROJECT
from analysis.report import drawing
from analysis.report.chapters import Chapter, chapters_of
from analysis.report.job import Job
from analysis.report.page import Page, Skipped
from analysis.study.provenance import gather
from analysis.study.request import Request, read_request
from analysis.study.study import Study
from analysis.versions.changes import read_table
from analysis.versions.folders import open_version


class Session:
    """A study whose results are made, when first asked for, by the chapter that sets them."""

    def __init__(
        self, request: Request, chapters: Sequence[Chapter], report_folder: Path | None = None
    ) -> None:
        self.study = Study(request, gather(request, report_folder), self.make)
        self.chapters, self.begun = chapters, set[str]()
        self.page = Page(self.study)

    def make(self, result: str) -> None:
        for chapter in self.chapters:
            if (
                chapter.name not in self.begun
                and result not in vars(self.study)
                and chapter.sets(result)
            ):
                self.run_unseen(chapter)

    def run_unseen(self, chapter: Chapter, page: Page | None = None) -> None:
        """Run a chapter's cells here and now, for their results alone."""
        self.begun.add(chapter.name)
        before = self.page, self.study.params
        self.page, names = (
            page or Page(self.study, muted=True),
            {"__name__": "__main__", "get_ipython": get_ipython},
        )
        _open.append(self)
        try:
            with capture_output(display=page is None and get_ipython() is not None, stderr=False):
                for source in chapter.code:
                    exec(
                        compile(TransformerManager().transform_cell(source), chapter.file, "exec"),
                        names,
                    )
        except Skipped:
            pass
        finally:
            _open.pop()
            self.page, self.study.params = before


# The session that `open_chapter` joins: a report's, or one that is running another chapter.
_open: list[Session] = []


def open_chapter(params: str | os.PathLike[str], **overrides: Any) -> tuple[Study, Page]:
    """Return the study and a page to write on. A keyword `a__b` sets `a.b`, unless it is None.

    In a report, this is the study that the earlier chapters have added to, and `params` is not
    read. Alone, those chapters run unseen when their results are asked for, with the same cache.
    """
    given = [
        (key.replace("__", "."), value) for key, value in overrides.items() if value is not None
    ]
    if _open:
        session = _open[-1]
        document = session.study.request.params.model_dump()
        for key, value in given:
            assign(document, key, value)
        session.study.params = Params.of(document, lambda _: "open_chapter: ")
        return session.study, session.page
    path = Path(params)
    places = [path, Path(path.name), *([PROJECT / path] if path.parent == Path("params") else [])]
    request = read_request(next((place for place in places if place.exists()), path), given)
    use_by_default(ReportRunner(None, Cache(default_folder())))
    warnings.filterwarnings("ignore", "To exit")  # IPython's comment on a chapter that is skipped
    session = Session(request, chapters_of(request))
    return session.study, session.page


def begin(job: Job) -> None:
    """Open the session that a report's chapters will join."""
    request = job.request()
    _open.append(Session(request, chapters_of(request, own=job.own_chapters), job.report_folder))
    study = _open[0].study
    study.provenance.software.update(job.software)
    if job.twin:
        study.provenance = replace(study.provenance, twin=(twin := open_version(job.twin)))
        table = read_table(twin, "decisions")
        study.decisions = table.assign(lacks_reason=table.lacks_reason == "True")


def turn_to(job: Job, name: str) -> None:
    """Prepare the report's session for a chapter."""
    session = _open[0]
    [chapter] = (chapter for chapter in session.chapters if chapter.name == name)
    session.begun.add(name)
    session.study.params = session.study.request.params
    session.page = Page(session.study, job.folder, name)
    session.page.catch_outputs(get_ipython())
    # A user's notebook finds the files and modules beside it.
    os.chdir(job.folder if chapter.built_in else chapter.path.parent)
    sys.path[:] = [*filter(None, sys.path), *[""] * (not chapter.built_in)]


def finish(job: Job, **counts: int) -> None:
    study = _open[0].study
    study.params = study.request.params
    job.write_record(study, **counts)
    drawing.finish()
