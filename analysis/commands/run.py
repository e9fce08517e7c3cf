"""`cluster-audit run`. It answers an unchanged rerun before it loads any numerical library."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analysis.compute import progress, software
from analysis.report import quarto
from analysis.study.inputs import record_locations
from analysis.study.request import Request, read_request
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
    folder, fingerprint = options.out / request.params.name, _fingerprint(request)
    if (version := _existing(folder, fingerprint, options.formats)) is None:
        quarto.find_quarto()
        from analysis.compute.cache import Cache, default_folder
        from analysis.compute.runner import report_runner
        from analysis.report.build import build_version
        from analysis.study.study import Study

        progress.tell(f"Reading the data of {request.params.name}")
        study = Study(request)
        cache = Cache(default_folder()) if options.cache else None
        with (
            versions.staging(folder) as stage,
            report_runner(options.jobs, cache, options.scheduler) as runner,
        ):
            study.runner = runner
            # Another run may have made it while this one waited.
            if (version := _existing(folder, fingerprint, options.formats)) is None:
                record_locations(folder, request.inputs)
                version = build_version(study, folder, stage, options.formats, fingerprint)
                write_index(folder)
                progress.tell(
                    f"Published {version.label}: {study.verdict.overall}. "
                    f"Tasks computed: {runner.n_computed}; reused: {runner.n_reused}."
                )
                return version.folder / "report.html"
    print(f"Unchanged: {version.label} already has these inputs, parameters and software.")
    if _unlisted(folder):  # a run was killed just after it published
        write_index(folder)
    return version.folder / "report.html"


def _fingerprint(request: Request) -> str:
    parts = request.resolved({}), request.hashes, software.versions(), software.all_code()
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _existing(folder: Path, fingerprint: str, formats: Sequence[str]) -> versions.Version | None:
    for version in reversed(versions.list_versions(folder)):
        rendered = all(f"report.{name}" in version.manifest["outputs"] for name in formats)
        if version.manifest.get("fingerprint") == fingerprint and rendered and not version.damage():
            return version
    return None


def _unlisted(folder: Path) -> bool:
    index, link = folder / "index.html", f'"{versions.list_versions(folder)[-1].folder.name}/'
    return not index.exists() or link not in index.read_text("utf-8")
