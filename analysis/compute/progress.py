"""Telling the user how far a run has got: bars in a terminal, plain lines elsewhere."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TextIO

_LINE_EVERY_SECONDS = 30


# A report's kernel is handed the command's stderr under this variable, since its own is a cell's.
TERMINAL = "CLUSTER_AUDIT_PROGRESS"


@cache
def _handed_down() -> TextIO | None:
    number = os.environ.pop(TERMINAL, None)
    return os.fdopen(int(number), "w", encoding="utf-8", errors="replace") if number else None


def _stream() -> TextIO:
    return _handed_down() or sys.stderr


@contextmanager
def shared() -> Iterator[int]:
    """Yield a descriptor by which a child process can reach the user."""
    number = os.dup(2)
    try:
        yield number
    finally:
        os.close(number)


def tell(message: str) -> None:
    print(message, file=_stream(), flush=True)


@contextmanager
def counting(label: str, total: int) -> Iterator[Callable[[], object]]:
    """Yield a function to call after each finished task."""
    if _stream().isatty():
        from tqdm import tqdm

        with tqdm(total=total, desc=f"  {label}", leave=False, delay=0.5, file=_stream()) as bar:
            yield bar.update
        return
    done, last = 0, time.monotonic()

    def advance() -> None:
        nonlocal done, last
        done += 1
        if time.monotonic() - last > _LINE_EVERY_SECONDS:
            tell(f"  {label}: {done} of {total}")
            last = time.monotonic()

    yield advance
