"""Finding Quarto, and rendering a document with it."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from analysis.errors import RunError
from analysis.paths import ASSETS, PROJECT
from analysis.report.document import Document
from analysis.report.markup import as_html, as_json_script

OLDEST = (1, 9)
FORMATS = {"html": "html", "pdf": "typst", "docx": "docx"}
_NO_DATA = as_json_script(None).encode()
_DATA = re.compile(_NO_DATA.replace(b"null", b"[^<]*"))
# What activating a conda environment would have set.
_CONDA_PARTS = {
    "QUARTO_DENO": "bin/deno",
    "QUARTO_PANDOC": "bin/pandoc",
    "QUARTO_ESBUILD": "bin/esbuild",
    "QUARTO_TYPST": "bin/typst",
    "QUARTO_DART_SASS": "bin/sass",
    "QUARTO_SHARE_PATH": "share/quarto",
    "DENO_DOM_PLUGIN": "lib/deno_dom.dylib" if sys.platform == "darwin" else "lib/deno_dom.so",
}


def find_quarto() -> Path:
    """Take the Quarto named by QUARTO_PATH, or this environment's, or the one on PATH."""
    places = os.pathsep.join([str(Path(sys.prefix) / "bin"), os.environ.get("PATH", "")])
    found = shutil.which(os.environ.get("QUARTO_PATH") or "quarto", path=places)
    if found is None:
        raise RunError(
            "Quarto, which renders the report, was not found. Install it with `conda install -c "
            "conda-forge quarto` or from https://quarto.org, and put it on PATH or in QUARTO_PATH."
        )
    return Path(found).resolve()


def _environment(quarto: Path) -> dict[str, str]:
    prefix = quarto.parents[1]
    parts = {name: str(prefix / part) for name, part in _CONDA_PARTS.items()}
    return {**os.environ, **(parts if any(prefix.glob("conda-meta/quarto-[0-9]*.json")) else {})}


def _call(quarto: Path, arguments: Sequence[str], folder: Path | None = None, **more: str) -> str:
    process = subprocess.Popen(
        [quarto, *arguments],
        cwd=folder,
        env=_environment(quarto) | more,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        encoding="utf-8",
        errors="replace",
    )
    try:
        output = process.communicate()[0]
    finally:
        with suppress(ProcessLookupError):  # on Ctrl-C, take deno and pandoc along
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    if process.returncode:
        said = re.sub(r"\x1b\[[\d;]*m", "", output).partition("Stack trace:")[0].strip()
        said = said.rpartition("\n  \n")[2][-800:]  # it first echoes its settings
        raise RunError(
            f"Quarto failed, so nothing was published; finished work is kept. It said:\n{said}"
        )
    return output.strip()


def version(quarto: Path) -> str:
    found = _call(quarto, ["--version"])
    if (number := re.match(r"(\d+)\.(\d+)", found)) and tuple(map(int, number.groups())) < OLDEST:
        raise RunError(
            f"Quarto {found} is too old. Install {OLDEST[0]}.{OLDEST[1]} or later, with `conda "
            "install -c conda-forge quarto` or from https://quarto.org."
        )
    return found


def render(
    quarto: Path, document: Document, name: str, folder: Path, scratch: Path, epoch: int
) -> None:
    """Write `report.NAME` into a version's folder. Quarto litters, so it works in `scratch`."""
    shutil.copytree(folder / "figures", scratch / "figures")
    if document.logo:
        (scratch / document.logo).parent.mkdir()
        shutil.copyfile(folder / document.logo, scratch / document.logo)
    # Quarto ignores a project's settings in a hidden folder, so they head the document. The
    # project file only keeps out any of the user's own from further up.
    (scratch / "_quarto.yml").write_text("project: {type: default}", encoding="utf-8")
    settings = (PROJECT / "_quarto.yml").read_text(encoding="utf-8")
    assets = scratch / "analysis" / "report" / "assets"
    assets.mkdir(parents=True)
    for asset in ASSETS.iterdir():
        shutil.copyfile(asset, assets / asset.name)
    source = f"---\n{settings}---\n\n{document.source(web=name == 'html')}".encode()
    # Quarto takes seconds over each megabyte, so the controls' data goes round it.
    held_back = iter(_DATA.findall(source))
    (scratch / "report.qmd").write_bytes(_DATA.sub(_NO_DATA, source))
    arguments = ["render", "report.qmd", "--to", FORMATS[name]]
    _call(quarto, arguments, scratch, SOURCE_DATE_EPOCH=str(epoch))
    rendered = (scratch / f"report.{name}").read_bytes()
    if name == "html":
        title = f"<title>{as_html(document.title)}</title>"
        rendered = rendered.replace(b"<title>cluster-audit</title>", title.encode(), 1)
        rendered = re.sub(_NO_DATA, lambda _: next(held_back), rendered)
    (folder / f"report.{name}").write_bytes(rendered)
