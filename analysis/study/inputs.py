"""Finding a study's files, and knowing them by their hashes."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from analysis.compute.disk import replacing, sha256
from analysis.errors import InputError, Problems, RunError, suggestion
from analysis.params.model import Params
from analysis.paths import expand, split_pattern

EXAMPLE = "example:"
# Where a version keeps the user's own notebooks, notes and logo.
ARCHIVE = "sources"
# Beside the versions and not in them, because even a relative path can give away a user's name.
_LOCATIONS = ".locations.json"


@dataclass(frozen=True)
class InputFile:
    """`name` is all that a report tells of where the file is."""

    name: str
    path: Path
    sha256: str

    def require_unchanged(self) -> None:
        if not _exists(self.path) or sha256(self.path) != self.sha256:
            raise RunError(
                f"{self.name} changed during the run, so nothing was published. "
                "Run again once it is complete."
            )


def find_inputs(
    params: Params, params_path: Path, data: Path | None = None
) -> dict[str, InputFile]:
    """Locate and hash every file that the params name, by the path as written there."""
    folder = params_path.parent
    written = [path for path in params.paths if not _is_built_in(params, path)]
    recorded = _recorded_hashes(params_path)
    problems, found = Problems(), {}
    for path, name in _public_names(written).items():
        with problems.collect():
            place = folder / os.path.expanduser(path)  # noqa: PTH111 - Path's raises on ~nobody
            if path in recorded:
                place = _moved(path, recorded[path], folder, data)
            try:
                # A link keeps its own name, whose ending gives the format.
                found[path] = InputFile(name, place.parent.resolve() / place.name, sha256(place))
            except OSError as error:
                siblings = sorted(other.name for other in place.parent.glob("*"))
                raise InputError(
                    f"{params_path.name} names {path}: {error.strerror}. Paths are relative to the "
                    f"params file. {suggestion(place.name, siblings) if siblings else ''}"
                ) from None
    problems.raise_any()
    return found


def record_locations(report_folder: Path, inputs: Mapping[str, InputFile]) -> None:
    here = report_folder.resolve()
    added = {file.sha256: os.path.relpath(file.path, here) for file in inputs.values()}
    with replacing(report_folder / _LOCATIONS) as draft:
        draft.write_text(json.dumps(_locations(report_folder) | added, indent=1), "utf-8")


def _exists(path: Path) -> bool:
    return any(file.exists() for file in expand(path))


def _is_built_in(params: Params, path: str) -> bool:
    return params.example is not None and path.startswith(EXAMPLE)


def _public_names(paths: list[str]) -> dict[str, str]:
    seen: Counter[str] = Counter()
    names = {}
    for path in paths:
        name = (split_pattern(Path(path))[1] or Path(path).name).lstrip(".") or "data"
        seen[name] += 1
        names[path] = name if seen[name] == 1 else f"{seen[name]}-{name}"
    return names


def _read_json(path: Path) -> dict[str, object]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _locations(report_folder: Path) -> dict[str, object]:
    return _read_json(report_folder / _LOCATIONS)


def _recorded_hashes(params_path: Path) -> dict[str, str]:
    """Return the inputs of the version that this params file lies in, if it lies in one."""
    inputs = _read_json(params_path.with_name("manifest.json")).get("inputs")
    return inputs if isinstance(inputs, dict) else {}


def _moved(name: str, digest: str, version: Path, data: Path | None) -> Path:
    """Find a version's input under `data` by its hash, or else where it was when last used."""
    if (archived := version / ARCHIVE / name).is_file():
        return archived
    if data is not None:
        candidates = sorted([data, *data.rglob("*")], key=lambda path: path.name != name)
        if split_pattern(Path(name))[1]:
            patterns = {name, re.sub(r"^\d+-", "", name)}  # see _public_names
            candidates = [
                path / pattern for path in candidates if path.is_dir() for pattern in patterns
            ]
        for path in candidates:
            with suppress(OSError):
                if all(f.is_file() or f.is_dir() for f in expand(path)) and sha256(path) == digest:
                    return path
        if candidates[0].name == name:
            return candidates[0]
        raise InputError(f"No file under {data} has the contents of {name}. Put it there.")
    reports = version.resolve().parent
    for path in (version / name, reports / str(_locations(reports).get(digest, name))):
        if _exists(path):
            return path
    raise InputError(f"{name} is no longer where it was. Name its folder with --data DIR.")
