"""The runner of a report: it skips finished tasks, shows progress, and can use a Dask cluster."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor
from contextlib import contextmanager, suppress
from typing import Any

from analysis.compute import progress, software
from analysis.compute.cache import Cache
from analysis.compute.tasks import Runner
from analysis.errors import InputError, RunError


class ReportRunner(Runner):
    def __init__(
        self, jobs: int | None, cache: Cache | None, remote: Executor | None = None
    ) -> None:
        super().__init__(jobs)
        self.cache, self.remote = cache, remote
        self.can_store = True
        self.n_computed = self.n_reused = 0

    def executor(self) -> Executor | None:
        return self.remote or super().executor()

    def map[T](
        self, label: str, function: Callable[..., T], items: Sequence[Any], *shared: Any
    ) -> list[T]:
        results: dict[int, T] = {}
        keys = self.cache.keys(function, shared, list(items)) if self.cache else []
        for position, key in enumerate(keys):
            with suppress(KeyError):
                results[position] = self.cache.load(key)  # type: ignore[union-attr]
        self.n_reused += len(results)
        missing = {at: item for at, item in enumerate(items) if at not in results}
        try:
            with progress.counting(label, len(missing)) as advance:
                for position, result in self.completed(function, missing, shared):
                    results[position] = result
                    self.n_computed += 1
                    if keys:
                        self._store(keys[position], result)
                    advance()
        except (BrokenExecutor, CancelledError):
            raise RunError(
                f"A worker process died during {label!r}, most often for lack of memory. "
                "Run again, with fewer --jobs if need be; finished work is kept."
            ) from None
        return [results[position] for position in range(len(items))]

    def _store(self, key: str, result: Any) -> None:
        if self.cache and self.can_store:
            try:
                self.cache.store(key, result)
            except OSError as error:
                self.can_store = False
                progress.tell(
                    f"Going on without the cache in {self.cache.folder}: {error.strerror}."
                )


@contextmanager
def report_runner(
    jobs: int | None, cache: Cache | None, scheduler: str | None = None
) -> Iterator[ReportRunner]:
    with _cluster(scheduler) as remote, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        runner = ReportRunner(jobs, cache, remote)
        try:
            yield runner
        finally:
            if pool := Runner(jobs).executor():
                pool.shutdown(kill_workers=True)  # type: ignore[call-arg]
            if cache:
                cache.prune()


def _environment() -> tuple[str, dict[str, str]]:
    return software.computing_code(), software.versions()


@contextmanager
def _cluster(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install it with `pip install distributed`."
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler {address}: no Dask scheduler answers ({error}). Check the address."
        ) from None
    with client:
        if not client.nthreads():
            progress.tell("Waiting for the scheduler's first worker")
            client.wait_for_workers(1)
        if any(
            found != _environment()
            for found in client.run(_environment, on_error="return").values()
        ):
            raise RunError(
                "The Dask workers have other versions of cluster-audit or its libraries. "
                "Start them from the same environment."
            )
        if max(client.nthreads().values(), default=1) > 1:
            # igraph has one random generator a process.
            raise RunError("Dask workers must have one thread each. Start them with --nthreads 1.")
        try:
            yield client.get_executor(pure=False)
        except KilledWorker:
            raise RunError(
                "Dask workers keep dying, most often for lack of memory. Give them more."
            ) from None
