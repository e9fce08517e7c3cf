"""`cluster-audit verify`: is a version as it was published, and does it come out again?"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from analysis.compute import software
from analysis.compute.runner import report_runner
from analysis.errors import InputError
from analysis.report.build import write_contents
from analysis.study.request import read_request
from analysis.study.study import Study
from analysis.versions.changes import compare, stored_snapshot
from analysis.versions.folders import Version, hash_outputs

EQUIVALENT_ARI = 0.9


class Finding(NamedTuple):
    outcome: str
    reasons: list[str]


def verify(version: Version, data: Path | None, jobs: int | None, scheduler: str | None) -> Finding:
    if damage := version.damage():
        return Finding("different", [f"Not as published: {fault}." for fault in damage])
    if json.loads((version.folder / "results.json").read_bytes()) != version.manifest["results"]:
        return Finding("different", ["The manifest's results are not those of results.json."])
    try:
        request = read_request(version.params_path, data=data)
    except InputError as error:
        return Finding("not verified", str(error).splitlines())
    if changed := request.changed_since(version):
        return Finding(
            "different", [f"The input {name} has changed since publication." for name in changed]
        )

    study = Study(request)
    with (
        TemporaryDirectory(prefix="cluster-audit-") as stage,
        report_runner(jobs, None, scheduler) as runner,
    ):
        study.runner = runner
        write_contents(study, Path(stage))
        fresh = hash_outputs(Path(stage) / "version")
    stored = version.manifest["outputs"]
    compared = [name for name in stored if name.startswith("tables/") or name == "results.json"]
    unequal = [name for name in compared if fresh.get(name) != stored[name]]
    if not unequal:
        return Finding(
            "identical", [f"All {len(compared)} result files came out again, byte for byte."]
        )

    return _how_different(version, study, unequal)


def _how_different(version: Version, study: Study, unequal: list[str]) -> Finding:
    changes = compare(stored_snapshot(version), study.snapshot)
    elsewhere = _other_environment(version)
    reasons = [
        f"The clusters agree at ARI {changes.agreement:.3f}; samples that moved: "
        f"{len(changes.moved):,}.",
        f"The verdict was {version.manifest['results']['verdict']!r} and is "
        f"{study.verdict.overall!r}.",
        *(line for line in changes.lines() if line.startswith(("result", "Stable"))),
        f"These files differ: {', '.join(unequal)}.",
        *(
            elsewhere
            or ["The software and kind of machine are the same, so they should not differ."]
        ),
    ]
    same_verdict = study.verdict.overall == version.manifest["results"]["verdict"]
    equivalent = bool(elsewhere) and same_verdict and changes.agreement >= EQUIVALENT_ARI
    return Finding("equivalent" if equivalent else "different", reasons)


def _other_environment(version: Version) -> list[str]:
    manifest = version.manifest
    then = {
        **manifest["software"],
        "The machine": manifest["machine"],
        "The code's hash": manifest["code"][:12],
    }
    now = {
        **software.versions(),
        "The machine": software.machine(),
        "The code's hash": software.all_code()[:12],
    }
    return [
        f"{name} was {then.get(name)} and is {used}."
        for name, used in now.items()
        if then.get(name) != used
    ]
