"""`cluster-audit run`. It answers an unchanged rerun before it loads any numerical library."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analysis.compute import progress
from analysis.report import quarto
from analysis.study.inputs import record_locations
from analysis.study.request import read_request
from analysis.versions import folders as versions
from analysis.versions.index import write_index


@dataclass(frozen=True)
class Options:
    """How to run, as opposed to what: none of these changes a result."""

    out: Path
    formats: Sequence[str]
    jobs: int | None
    scheduler: str | None
    cache: bool
    data: Path | None


def run(params_path: Path, overrides: Sequence[tuple[str, Any]], options: Options) -> Path:
    """Return the path of report.html, in a new version unless an identical one exists."""
    request = read_request(params_path, overrides, options.data)
    folder, fingerprint = options.out / request.params.name, request.fingerprint()
    if (version := _existing(folder, fingerprint, options.formats)) is None:
        quarto.find_quarto()
        from analysis.compute.cache import default_folder
        from analysis.report.build import build_version
        from analysis.report.chapters import chapters_of
        from analysis.report.job import Job

        if own := [chapter.path.name for chapter in chapters_of(request) if not chapter.built_in]:
            progress.tell(f"This runs the code in {', '.join(own)}.")
        with versions.staging(folder) as stage:
            # Another run may have made it while this one waited.
            if (version := _existing(folder, fingerprint, options.formats)) is None:
                job = Job(
                    params=params_path.absolute(),
                    overrides=list(overrides),
                    data=options.data and options.data.absolute(),
                    stage=stage,
                    # Even without the user's cache, one chapter's work serves the next.
                    cache=default_folder().absolute() if options.cache else stage,
                    jobs=options.jobs,
                    scheduler=options.scheduler,
                    report_folder=folder.absolute(),
                )
                record_locations(folder, request.inputs)
                version = build_version(request, job, options.formats)
                write_index(folder)
                tasks = job.outcome()
                progress.tell(
                    f"Published {version.label} of {request.params.name}: "
                    f"{version.manifest['results']['verdict']}. "
                    f"Tasks computed: {tasks['computed']}; reused: {tasks['reused']}."
                )
                return version.folder / "report.html"
    print(f"Unchanged: {version.label} already has these inputs, parameters and software.")
    if _unlisted(folder):  # a run was killed just after it published
        write_index(folder)
    return version.folder / "report.html"


def _existing(folder: Path, fingerprint: str, formats: Sequence[str]) -> versions.Version | None:
    for version in reversed(versions.list_versions(folder)):
        rendered = all(f"report.{name}" in version.manifest["outputs"] for name in formats)
        if version.manifest.get("fingerprint") == fingerprint and rendered and not version.damage():
            return version
    return None


def _unlisted(folder: Path) -> bool:
    index, link = folder / "index.html", f'"{versions.list_versions(folder)[-1].folder.name}/'
    return not index.exists() or link not in index.read_text("utf-8")
