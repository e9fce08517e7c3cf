"""Making one version: compute, run the notebooks, render, publish."""

import pickle
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import nbformat

from analysis import __version__
from analysis.compute import progress, software
from analysis.params.file import to_yaml
from analysis.report import chapters, quarto
from analysis.report.document import Document, assemble, figure_stem
from analysis.report.workbook import write_workbook
from analysis.study.study import Study
from analysis.versions import folders as versions


def write_contents(study: Study, stage: Path, byline: str = "") -> Document:
    """Fill `stage/version` with all but the rendered pages and the manifest."""
    folder, handover = stage / "version", stage / "study.pickle"
    for part in ("tables", "figures", "notebooks"):
        (folder / part).mkdir(parents=True)
    with chapters.kernels(study.runner.jobs, folder, handover) as kernels:
        applying = []
        # The summary draws on every other chapter, so its results come last.
        summary, *others = chapters.all_chapters()
        for chapter in [*others, summary]:
            if all(getattr(study, name) is not None for name in chapter.results[:1]):
                progress.tell(f"Chapter: {chapter.title}")
                applying.append(chapter)
                for name in chapter.results[1:]:
                    getattr(study, name)
        applying.sort()
        (folder / "params.yml").write_text(to_yaml(study.resolved), encoding="utf-8")
        versions.write_json(folder / "results.json", study.results)
        with handover.open("wb") as file:
            pickle.dump(study, file, protocol=5)
        progress.tell("Running the notebooks")
        executed = chapters.execute(applying, kernels)
    notebooks = {chapter.path.name: done for chapter, done in zip(applying, executed, strict=True)}
    document = assemble(study.params.title or study.params.name, byline, notebooks)
    for name, notebook in notebooks.items():
        (folder / "notebooks" / name).write_text(nbformat.writes(notebook) + "\n", encoding="utf-8")
    for figure in document.numbered("figure"):
        for ending in (".svg", ".png"):
            (folder / "figures" / (figure["name"] + ending)).rename(
                folder / "figures" / (figure_stem(figure) + ending)
            )
    return document


def build_version(
    study: Study, report_folder: Path, stage: Path, formats: Sequence[str], fingerprint: str
) -> versions.Version:
    started, now = time.monotonic(), datetime.now(UTC)
    program, number = quarto.find_quarto(), versions.next_number(report_folder)
    study.provenance = replace(
        study.provenance,
        history=versions.list_versions(report_folder),
        software=study.provenance.software | {"quarto": quarto.version(program)},
    )
    byline = f"Version {number} · {now:%Y-%m-%d} · cluster-audit {__version__}"
    document = write_contents(study, stage, byline)

    progress.tell("Rendering")
    folder = stage / "version"
    with ThreadPoolExecutor(1) as pool:
        workbook = pool.submit(write_workbook, folder, document.numbered("table"), stage)
        for name in formats:
            quarto.render(program, document, name, folder, stage / name, int(now.timestamp()))
        workbook.result()
    for file in study.request.inputs.values():
        file.require_unchanged()
    manifest = {
        "version": number,
        "name": study.params.name,
        "title": document.title,
        "date": now.isoformat(timespec="seconds"),
        "seconds": round(time.monotonic() - started),
        "fingerprint": fingerprint,
        "seed": study.params.seed,
        "inputs": study.provenance.inputs,
        "software": study.provenance.software,
        "code": software.all_code(),
        "machine": software.machine(),
        "git": study.provenance.git,
        "results": study.results,
        "changes": study.changes.lines() if study.changes else [],
    }
    return versions.publish(folder, manifest, report_folder)
