"""Finished tasks on disk, keyed by everything that they depend on."""

import dataclasses
import hashlib
import os
import pickle
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from analysis.compute import software
from analysis.compute.disk import replacing
from analysis.params.settings import Settings

MAX_BYTES = 5 * 2**30
_ENTRY = re.compile(r"\.?[0-9a-f]{64}(\.\w+\.part)?")


def default_folder() -> Path:
    return Path(
        os.environ.get("CLUSTER_AUDIT_CACHE") or platformdirs.user_cache_dir("cluster-audit")
    )


def fingerprint(value: Any) -> str:
    """Hash by content. Pickles won't do: equal values can pickle differently."""
    import numpy as np
    import pandas as pd
    from scipy import sparse

    digest = hashlib.sha256()

    def add(part: Any) -> None:
        digest.update(f"<{type(part).__qualname__}>".encode())
        if part is None or isinstance(part, str | int | float | Path | np.generic):
            digest.update(ascii(part).encode())
        elif isinstance(part, np.ndarray) and part.dtype != object:
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8))
        elif isinstance(part, list | tuple):
            for item in (len(part), *part):
                add(item)
        elif isinstance(part, np.ndarray | pd.Index):
            add(part.tolist())
        elif isinstance(part, dict):
            add(list(part.items()))
        elif isinstance(part, pd.Series):
            add([part.name, part.index, part.to_numpy()])
        elif isinstance(part, pd.DataFrame) and part.dtypes.nunique() == 1:
            add([part.index, part.columns, part.to_numpy()])  # a layer has many columns
        elif isinstance(part, pd.DataFrame):
            add([part.index, [(name, column.to_numpy()) for name, column in part.items()]])
        elif isinstance(part, sparse.csr_matrix):
            add([part.shape, part.data, part.indices, part.indptr])
        elif isinstance(part, Settings):
            add(part.model_dump())
        elif dataclasses.is_dataclass(part):
            add([type(part).__module__, vars(part)])
        else:
            raise TypeError(f"a task's arguments cannot include {type(part)}")

    add(value)
    return digest.hexdigest()


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / "tasks"

    def keys(self, function: Any, shared: tuple[Any, ...], items: list[Any]) -> list[str]:
        environment = software.computing_code(), software.versions(), software.machine()
        common = fingerprint([environment, function.__module__, function.__qualname__, shared])
        return [fingerprint([common, item]) for item in items]

    def load(self, key: str) -> Any:
        """Return a stored result. A missing or damaged one is a KeyError."""
        try:
            stored = memoryview((self.folder / key).read_bytes())
        except OSError:
            raise KeyError(key) from None
        if stored[:32] != _checksum(key, stored[32:]):
            raise KeyError(key)
        with suppress(OSError):
            (self.folder / key).touch()
        return pickle.loads(stored[32:])

    def store(self, key: str, result: Any) -> None:
        """Store a result whole or not at all; raises OSError if the disk refuses."""
        payload = pickle.dumps(result, protocol=5)
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(self.folder / key) as draft, draft.open("wb") as file:
            file.writelines([_checksum(key, payload), payload])

    def entries(self) -> dict[Path, os.stat_result]:
        found = {}
        for path in self.folder.glob("*"):
            with suppress(OSError):  # another run may be pruning too
                if _ENTRY.fullmatch(path.name):
                    found[path] = path.stat()
        return found

    def prune(self, most: int = MAX_BYTES) -> None:
        """Delete the least recently used entries until the rest fit in `most` bytes."""
        total = 0
        for path, status in sorted(self.entries().items(), key=lambda entry: -entry[1].st_mtime):
            total += status.st_size
            if total > most or not most:
                with suppress(OSError):
                    path.unlink()


def _checksum(key: str, payload: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(payload)
    return digest.digest()
