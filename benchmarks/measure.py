"""Wall time and peak memory of a fresh process and everything that it starts."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.common import ROOT


class Cost(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def command(arguments: Sequence[str | Path], **environment: str) -> tuple[Cost, str]:
    """Memory is the proportional set size, which counts a shared library once."""
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen(
        arguments,
        cwd=ROOT,
        env=os.environ | environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    while True:
        try:
            output = process.communicate(timeout=0.5)[0]
            break
        except subprocess.TimeoutExpired:
            with suppress(psutil.Error):
                family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
                usage = [member.memory_full_info() for member in family]
                peak = max(peak, sum(getattr(each, "pss", each.rss) for each in usage))
    if process.returncode:
        raise SystemExit(f"{arguments} ended with {process.returncode}:\n{output}")
    return Cost(time.perf_counter() - start, peak / 1e9), output


def call(job: Callable[..., float], *arguments: object) -> Cost:
    """Run a function of benchmarks.jobs in a process of its own. It returns its own timing."""
    script = f"from benchmarks.jobs import {job.__name__} as job; print(job(*{arguments!r}))"
    cost, output = command([sys.executable, "-W", "ignore", "-c", script])
    return Cost(float(output.splitlines()[-1]), cost.gigabytes)
