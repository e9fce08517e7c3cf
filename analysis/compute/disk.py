"""Hashing a file, and writing one whole or not at all."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from analysis.errors import InputError
from analysis.paths import expand, split_pattern

_10X_FILES = ("matrix.mtx", "features.tsv", "genes.tsv", "barcodes.tsv")


def sha256(path: Path) -> str:
    """Hash a file, the files that a pattern stands for, a zarr store or a 10x folder."""
    base, files = split_pattern(path)[0], expand(path)
    if (path / "zarr.json").exists() or (path / ".zgroup").exists():
        base, files = path, sorted(file for file in path.rglob("*") if file.is_file())
    elif path.is_dir():
        parts = sorted(p for p in path.iterdir() if any(name in p.name for name in _10X_FILES))
        return hashlib.sha256("".join(map(sha256, parts)).encode()).hexdigest()
    if path.suffix == ".ipynb":  # running a notebook by hand does not change it
        return hashlib.sha256(json.dumps(notebook_cells(path)).encode()).hexdigest()
    if files and files != [path]:  # their names count too, because they name the samples
        listing = "".join(f"{file.relative_to(base)}:{sha256(file)}" for file in files)
        return hashlib.sha256(os.fsencode(listing)).hexdigest()
    return bytes_sha256(path)


def bytes_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def notebook_cells(path: Path) -> list[tuple[str, str, list[str]]]:
    """Return each cell's type, source and tags."""
    try:
        return [
            (
                str(cell["cell_type"]),
                "".join(cell["source"]),
                list(cell.get("metadata", {}).get("tags", [])),
            )
            for cell in json.loads(path.read_bytes())["cells"]
        ]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(
            f"{path.name}: is not a Jupyter notebook. `cluster-audit init --chapter` prints one."
        ) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft that takes the file's place, so that a reader sees the old or the new."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
