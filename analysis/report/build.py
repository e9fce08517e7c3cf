"""Making one version: run the notebooks, render, publish."""

import json
import shutil
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import nbformat

from analysis import __version__
from analysis.compute import progress, software
from analysis.compute.cache import Cache
from analysis.errors import InputError
from analysis.params.model import is_note_file
from analysis.report import quarto, restyle
from analysis.report.blocks import Block, chapter_blocks, figure_stem, numbered
from analysis.report.chapters import chapter_name, chapters_of
from analysis.report.document import Document
from analysis.report.execute import as_notebook, run_chapters, source_cells
from analysis.report.job import Job
from analysis.report.workbook import write_workbook
from analysis.study.inputs import ARCHIVE
from analysis.study.provenance import gather
from analysis.study.request import Request
from analysis.versions import folders


def write_contents(
    request: Request, job: Job, twin: restyle.Twin | None = None
) -> dict[str, list[Block]]:
    """Fill the job's folder with all but the rendered pages and the manifest."""
    folder, chapters = job.folder, chapters_of(request, own=job.own_chapters)
    for part in ("tables", "figures", "notebooks"):
        (folder / part).mkdir(parents=True)
    found, wanted = {}, chapters
    if twin:
        twin.copy_to(folder)
        found, job = dict(twin.blocks), job.model_copy(update={"twin": twin.version.folder})
        wanted = [chapter for chapter in chapters if chapter.name in restyle.ABOUT_THE_VERSION]
    notebooks = run_chapters(wanted, job)
    found |= {name: chapter_blocks(name, notebook, folder) for name, notebook in notebooks.items()}
    blocks = numbered({c.name: found[c.name] for c in chapters if c.name in found})
    for chapter in (chapter for chapter in chapters if chapter.name in notebooks):
        (folder / "notebooks" / chapter.file).write_text(
            nbformat.writes(notebooks[chapter.name]) + "\n", "utf-8"
        )
    for figure in (b for own in blocks.values() for b in own if b["kind"] == "figure"):
        for file in folder.glob(f"figures/{figure['name']}.*"):
            file.rename(file.with_stem(figure_stem(figure)))
    return blocks


def build_version(request: Request, job: Job, formats: Sequence[str]) -> folders.Version:
    report_folder = job.report_folder
    assert report_folder is not None
    started, now, params = time.monotonic(), datetime.now(UTC), request.params
    program, number = quarto.find_quarto(), folders.next_number(report_folder)
    job = job.model_copy(update={"software": {"quarto": quarto.version(program)}})
    notes, logo = _notes(request), _logo(request)
    twin = restyle.find_twin(cache := Cache(job.cache), request, report_folder)
    blocks = write_contents(request, job, twin)
    _archive(request, job.folder)
    byline = f"Version {number} · {now:%Y-%m-%d} · cluster-audit {__version__}"
    document = Document(params.title or params.name, byline, blocks, params.authors, notes, logo)

    progress.tell("Rendering")
    with ThreadPoolExecutor(1) as pool:
        tables = job.folder, document.numbered("table"), job.stage
        workbook = None if twin else pool.submit(write_workbook, *tables)
        for name in formats:
            quarto.render(
                program, document, name, job.folder, job.stage / name, int(now.timestamp())
            )
        if workbook:
            workbook.result()
    for file in request.inputs.values():
        file.require_unchanged()
    origin = gather(request, report_folder)
    manifest = {
        "version": number,
        "name": params.name,
        "title": document.title,
        "date": now.isoformat(timespec="seconds"),
        "seconds": round(time.monotonic() - started),
        "fingerprint": request.fingerprint(),
        "seed": params.seed,
        "inputs": origin.inputs,
        "software": origin.software | job.software,
        "code": software.all_code(),
        "machine": software.machine(),
        "git": origin.git,
        "results": json.loads((job.folder / "results.json").read_bytes()),
        "changes": job.outcome()["changes"],
        "tables": {
            name: [b["name"] for b in own if b["kind"] == "table" and b["name"]]
            for name, own in blocks.items()
        },
    }
    version = folders.publish(job.folder, manifest, report_folder)
    restyle.remember(cache, request, restyle.Twin(version, blocks))
    return version


def _notes(request: Request) -> dict[str, str]:
    from analysis.data.read.text import read_text

    return {
        chapter_name(name): read_text(request.inputs[note.strip()].path)
        if is_note_file(note)
        else note
        for name, note in request.params.notes.items()
    }


def _logo(request: Request) -> str | None:
    """Return where the logo will be, under a name that is safe in any markup."""
    if request.params.logo is None:
        return None
    file = request.inputs[request.params.logo]
    with file.path.open("rb") as opened:
        ending = {b"\x89PN": "png", b"\xff\xd8\xff": "jpg"}.get(opened.read(3))
    if ending is None:
        raise InputError(f"logo: {file.name} is not a PNG or JPEG image. Export it as one.")
    return f"{ARCHIVE}/logo.{ending}"


def _archive(request: Request, folder: Path) -> None:
    """Keep the user's own notebooks, notes and logo, so that the version can be made again."""
    params, archive = request.params, folder / ARCHIVE
    notes = [note.strip() for note in params.notes.values() if is_note_file(note)]
    for file in (
        request.inputs[path] for path in filter(None, [*params.chapters, *notes, params.logo])
    ):
        archive.mkdir(exist_ok=True)
        if file.path.suffix == ".ipynb":
            (archive / file.name).write_text(
                nbformat.writes(as_notebook(source_cells(file.path))), "utf-8"
            )
        else:
            shutil.copyfile(file.path, archive / file.name)
    if params.logo:
        shutil.copyfile(request.inputs[params.logo].path, folder / str(_logo(request)))
