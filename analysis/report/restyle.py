"""A version that differs from an earlier one only in its title, authors, logo or notes."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from analysis.compute import software
from analysis.compute.cache import Cache
from analysis.report.blocks import Block
from analysis.study.inputs import ARCHIVE
from analysis.study.request import Request
from analysis.versions.folders import Version, list_versions

# These are about the version itself, and so run again.
ABOUT_THE_VERSION = ("what_changed", "provenance")


class Twin(NamedTuple):
    """An intact version with the same analysis, and the blocks of its chapters."""

    version: Version
    blocks: Mapping[str, list[Block]]

    def copy_to(self, folder: Path) -> None:
        for name in self.version.manifest["outputs"]:
            if not name.startswith(("report.", f"{ARCHIVE}/")):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self.version.folder / name, folder / name)


def _key(request: Request, version: Version) -> str:
    parts = request.fingerprint(with_style=False), software.machine(), version.manifest["outputs"]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def remember(cache: Cache, request: Request, twin: Twin) -> None:
    with suppress(OSError):
        cache.store(_key(request, twin.version), twin.blocks)


def find_twin(cache: Cache, request: Request, report_folder: Path) -> Twin | None:
    """A user's own chapter may read anything, so a study that has one is always run in full."""
    for version in [] if request.params.chapters else reversed(list_versions(report_folder)):
        with suppress(KeyError):
            blocks = cache.load(_key(request, version))
            if not version.damage():
                return Twin(version, blocks)
    return None
