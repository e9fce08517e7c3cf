"""Version folders: reading one, and publishing one whole or not at all."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from analysis.compute import progress
from analysis.compute.disk import bytes_sha256
from analysis.errors import InputError

FORMAT = 2
MANIFEST = "manifest.json"
_STAGING, _USED = ".staging", ".numbers"


@dataclass(frozen=True)
class Version:
    folder: Path
    manifest: dict[str, Any]

    @property
    def label(self) -> str:
        return f"v{self.manifest['version']}"

    @property
    def params_path(self) -> Path:
        return self.folder / "params.yml"

    def damage(self) -> list[str]:
        """List the files that are not as they were published."""
        recorded, found = self.manifest["outputs"], hash_outputs(self.folder)
        return [
            *(f"{name} is missing" for name in recorded if name not in found),
            *(
                f"{name} was edited"
                for name in found
                if recorded.get(name, found[name]) != found[name]
            ),
            *(f"{name} was added" for name in found if name not in recorded),
        ]


def open_version(folder: Path) -> Version:
    if folder.is_file():
        folder = folder.parent
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        newer = manifest["format"] > FORMAT
        complete = newer or {"version", "inputs", "outputs", "results", "software"} <= set(manifest)
    except (OSError, ValueError, KeyError, TypeError):
        complete = False
    if not complete:
        raise InputError(
            f"{folder}: has no readable {MANIFEST}. Give a version folder, such as reports/NAME/v1."
        )
    if newer:
        raise InputError(
            f"{folder}: has format {manifest['format']}, from a later release. Upgrade "
            "cluster-audit."
        )
    return Version(folder, manifest)


def _numbered(report_folder: Path) -> dict[int, Path]:
    folders = (path for path in report_folder.glob("v*") if re.fullmatch(r"v[1-9]\d*", path.name))
    return dict(sorted((int(path.name[1:]), path) for path in folders))


def list_versions(report_folder: Path) -> list[Version]:
    """Return the readable versions, oldest first."""
    versions = []
    for folder in _numbered(report_folder).values():
        try:
            versions.append(open_version(folder))
        except InputError:
            continue
    return versions


def next_number(report_folder: Path) -> int:
    """Never give a number twice, even if its version has been moved away."""
    used = [int(path.name) for path in report_folder.glob(f"{_USED}/*") if path.name.isdecimal()]
    return max([*_numbered(report_folder), *used], default=0) + 1


def hash_outputs(folder: Path) -> dict[str, str]:
    """Hash every file but the manifest and hidden ones, which file managers leave behind."""
    files = {
        path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()
    }
    return {
        name: bytes_sha256(path)
        for name, path in sorted(files.items())
        if name != MANIFEST and not name.startswith(".") and "/." not in name
    }


@contextmanager
def staging(report_folder: Path) -> Iterator[Path]:
    """Take this report's lock, and yield an empty folder beside its versions."""
    report_folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(report_folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        progress.tell(f"Waiting for another run that is writing to {report_folder}")
        lock.acquire()
    # What a killed run left may still be in use by its dying children, so the name is new.
    for leftover in report_folder.glob(f"{_STAGING}-*"):
        shutil.rmtree(leftover, ignore_errors=True)
    folder = report_folder.resolve() / f"{_STAGING}-{os.getpid()}"
    try:
        folder.mkdir()
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def publish(draft: Path, manifest: Mapping[str, Any], report_folder: Path) -> Version:
    complete = {"format": FORMAT, **manifest, "outputs": hash_outputs(draft)}
    write_json(draft / MANIFEST, complete)
    (report_folder / _USED).mkdir(exist_ok=True)
    version = Version(draft.rename(report_folder / f"v{manifest['version']}"), complete)
    for number in _numbered(report_folder):
        (report_folder / _USED / str(number)).touch()
    return version
