"""Telling the user how far a run has got: bars in a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LINE_EVERY_SECONDS = 30


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def counting(label: str, total: int) -> Iterator[Callable[[], object]]:
    """Yield a function to call after each finished task."""
    if sys.stderr.isatty():
        from tqdm import tqdm

        with tqdm(total=total, desc=f"  {label}", leave=False, delay=0.5) as bar:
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
