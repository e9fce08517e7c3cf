"""A params file with the files that it names, found and hashed but not yet read."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from analysis.compute import software
from analysis.params.file import load_params, resolve
from analysis.params.model import Params
from analysis.study.inputs import InputFile, find_inputs
from analysis.versions.folders import MANIFEST, Version


@dataclass(frozen=True)
class Request:
    """`inputs` is keyed by the paths as the params spell them."""

    path: Path
    params: Params
    inputs: Mapping[str, InputFile]
    overridden: list[str]

    @property
    def hashes(self) -> dict[str, str]:
        return dict(sorted((file.name, file.sha256) for file in self.inputs.values()))

    @property
    def is_stored(self) -> bool:
        """Whether the params file is a version's own."""
        return self.path.with_name(MANIFEST).exists()

    def resolved(self, chosen: Mapping[str, Any]) -> dict[str, Any]:
        names = {path: file.name for path, file in self.inputs.items()}
        return resolve(self.params, chosen, {path: path for path in self.params.paths} | names)

    def fingerprint(self, *, with_style: bool = True) -> str:
        """Hash all that shapes a version: the params, the inputs and the software."""
        params = self.params if with_style else self.params.unstyled()
        own = replace(
            self,
            params=params,
            inputs={p: self.inputs[p] for p in params.paths if p in self.inputs},
        )
        parts = own.resolved({}), own.hashes, software.versions(), software.all_code()
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

    def changed_since(self, version: Version) -> list[str]:
        recorded = version.manifest["inputs"]
        return [name for name, digest in self.hashes.items() if recorded.get(name) != digest]


def read_request(
    path: Path, overrides: Sequence[tuple[str, Any]] = (), data: Path | None = None
) -> Request:
    """`data` is a folder in which to look for a version's inputs."""
    params = load_params(path, overrides)
    return Request(path, params, find_inputs(params, path, data), sorted(dict(overrides)))
