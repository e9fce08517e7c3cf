"""What a report's kernel is told: which study, where to write, and how to compute."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel

from analysis.study.request import Request, read_request

if TYPE_CHECKING:
    from analysis.study.study import Study


class Job(BaseModel):
    """`report_folder` has the earlier versions. `software` adds what the kernel cannot see.

    `twin` is a version whose results are this one's too, and are in the folder already.
    """

    params: Path
    overrides: list[tuple[str, Any]] = []
    data: Path | None = None
    stage: Path
    cache: Path
    jobs: int | None = None
    scheduler: str | None = None
    report_folder: Path | None = None
    twin: Path | None = None
    own_chapters: bool = True
    software: dict[str, str] = {}

    @property
    def folder(self) -> Path:
        return self.stage / "version"

    def request(self) -> Request:
        return read_request(self.params, self.overrides, self.data)

    def save(self) -> Path:
        (path := self.stage / "job.json").write_text(
            json.dumps(self.model_dump(), default=str), "utf-8"
        )
        return path

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_bytes()))

    def outcome(self) -> dict[str, Any]:
        """Return the `changes` since the last version, and the tasks `computed` and `reused`."""
        found: dict[str, Any] = json.loads((self.stage / "outcome.json").read_bytes())
        return found

    def write_record(self, study: Study, **counts: int) -> None:
        """Write what every version has, whichever chapters made it."""
        from analysis.params.file import to_yaml
        from analysis.study.history import changes_since_last, snapshot
        from analysis.versions.folders import write_json
        from analysis.versions.tables import as_csv

        changes = changes_since_last(study)
        write_json(
            self.stage / "outcome.json", {"changes": changes.lines() if changes else [], **counts}
        )
        (self.folder / "params.yml").write_text(to_yaml(snapshot(study).params), "utf-8")
        if self.twin:
            return
        write_json(self.folder / "results.json", study.results)
        (self.folder / "tables/clusters.csv").write_text(as_csv(study.assignments), "utf-8")
        if study.classifier:
            study.classifier.save(self.folder / "classifier")
