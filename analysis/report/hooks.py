"""What a report's kernel runs between chapters. It starts the workers before any slow import."""

import gc
from contextlib import ExitStack
from pathlib import Path

from analysis.compute.cache import Cache
from analysis.compute.runner import ReportRunner, report_runner
from analysis.compute.tasks import preload, use_by_default
from analysis.report.job import Job
from analysis.versions.folders import list_versions

_resources = ExitStack()
_runners: list[ReportRunner] = []


def enter(job_file: str, name: str) -> None:
    job = Job.load(Path(job_file))
    if is_first := not _runners:
        _start_workers(job)
    from analysis.report import session

    if is_first:
        session.begin(job)
    gc.freeze()  # or clearing each chapter's names would search all the libraries for garbage
    session.turn_to(job, name)


def _start_workers(job: Job) -> None:
    jobs, scheduler = (1, None) if job.twin else (job.jobs, job.scheduler)
    _runners.append(_resources.enter_context(report_runner(jobs, Cache(job.cache), scheduler)))
    use_by_default(_runners[0])
    # A later version mostly finds its layouts in the cache, and only draws.
    is_later = job.report_folder and list_versions(job.report_folder)
    preload("analysis.figures.style" if is_later else "umap")


def leave(job_file: str, *, finished: bool) -> None:
    """Write down what the version's manifest needs, and stop the workers."""
    from analysis.report import session

    with _resources:
        if finished:
            [runner] = _runners
            session.finish(
                Job.load(Path(job_file)), computed=runner.n_computed, reused=runner.n_reused
            )
