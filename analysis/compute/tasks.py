"""Independent replicates: their seeds, and the processes that run them."""

import os
import signal
import threading
import time
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any

import loky
import numpy as np
from threadpoolctl import threadpool_limits

from analysis.params.settings import ONE_THREAD

# loky would take growth for a leak and restart the worker, which must then import UMAP again.
_WORKER = ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}


def derive_seeds(master: int, purpose: str, count: int) -> list[int]:
    """Give each purpose its own stream, in which more replicates extend fewer."""
    stream = np.random.SeedSequence([master, zlib.crc32(purpose.encode())])
    return [int(seed) for seed in stream.generate_state(count) >> 1]


class Runner:
    """Run tasks in warm worker processes, one thread each, so results never depend on `jobs`."""

    def __init__(self, jobs: int | None = None) -> None:
        # loky counts the cores that affinity masks and container quotas allow.
        self.jobs = jobs or loky.cpu_count()

    def executor(self) -> Executor | None:
        if self.jobs == 1:
            return None
        pool: Executor = loky.get_reusable_executor(
            self.jobs, timeout=900, env=_WORKER, initializer=_follow, initargs=(os.getpid(),)
        )
        return pool

    def map[T](
        self, label: str, function: Callable[..., T], items: Sequence[Any], *shared: Any
    ) -> list[T]:
        results = dict(self.completed(function, dict(enumerate(items)), shared))
        return [results[position] for position in range(len(items))]

    def completed[K, T](
        self, function: Callable[..., T], items: dict[K, Any], shared: tuple[Any, ...]
    ) -> Iterator[tuple[K, T]]:
        if not items:
            return
        if (executor := self.executor()) is None:
            import sklearn.neighbors  # noqa: F401 - only loaded libraries can be limited

            with threadpool_limits(1):
                for key, item in items.items():
                    yield key, _task(function, (*shared, item))
            return
        futures = {
            executor.submit(_task, function, (*shared, item)): k for k, item in items.items()
        }
        try:
            for future in as_completed(futures):
                yield futures[future], future.result()
        finally:
            for future in futures:
                future.cancel()


# A report's notebooks set this once, because each of their cells has a context of its own.
_default: list[Runner] = []
_runner: ContextVar[Runner | None] = ContextVar("runner", default=None)
_inside_task: ContextVar[bool] = ContextVar("inside_task", default=False)


@contextmanager
def using(runner: Runner) -> Iterator[None]:
    """Send every replicate started within the block to this runner."""
    token = _runner.set(runner)
    try:
        yield
    finally:
        _runner.reset(token)


def local_workers() -> Executor | None:
    """Return this machine's workers, also where the replicates go to a cluster."""
    return Runner(_current().jobs).executor()


def preload(module: str) -> None:
    """Have the workers start and import a slow module, while this process does something else."""
    if workers := local_workers():
        for _ in range(_current().jobs):
            workers.submit(_load, module)


def _load(module: str) -> None:
    import_module(module)


def _current() -> Runner:
    return _runner.get() or next(iter(_default), None) or Runner()


def use_by_default(runner: Runner) -> None:
    _default[:] = [runner]


@contextmanager
def workers(jobs: int) -> Iterator[None]:
    """Use this many processes within the block, in place of every core allowed."""
    with using(Runner(jobs)):
        yield


def run_tasks[T](
    label: str, function: Callable[..., T], items: Sequence[Any], *shared: Any
) -> list[T]:
    """Return `function(*shared, item)` for each item. `label` names the work for progress."""
    if _inside_task.get():
        return [function(*shared, item) for item in items]
    return _current().map(label, function, items, *shared)


def _task[T](function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    token = _inside_task.set(True)
    try:
        with warnings.catch_warnings():
            # Libraries warn of disconnected graphs and the like once a replicate.
            warnings.simplefilter("ignore")
            return function(*arguments)
    finally:
        _inside_task.reset(token)


def _follow(parent: int) -> None:
    """Set up a worker to leave Ctrl-C to its parent, and never to outlive it."""
    from tqdm import tqdm

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # UMAP's progress bars would make a semaphore, which a stopped worker leaves behind.
    tqdm.set_lock(threading.RLock())

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
