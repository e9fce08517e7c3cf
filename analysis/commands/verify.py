"""`cluster-audit verify`: is a version as it was published, and does it come out again?"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from analysis.compute import software
from analysis.errors import InputError
from analysis.report.build import write_contents
from analysis.report.chapters import chapters_of
from analysis.report.job import Job
from analysis.study.request import read_request
from analysis.versions.changes import Changes, compare, stored_snapshot
from analysis.versions.folders import Version, hash_outputs

EQUIVALENT_ARI = 0.9


class Finding(NamedTuple):
    outcome: str
    reasons: list[str]


def verify(
    version: Version,
    data: Path | None,
    jobs: int | None,
    scheduler: str | None,
    *,
    run_chapters: bool = False,
) -> Finding:
    """A version may come from a stranger, so its own chapters are run only on request."""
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

    unchecked = [] if run_chapters else [c for c in chapters_of(request) if not c.built_in]
    with TemporaryDirectory(prefix="cluster-audit-") as scratch:
        stage = Path(scratch)
        job = Job(
            params=version.params_path.absolute(),
            data=data and data.absolute(),
            stage=stage,
            cache=stage,
            jobs=jobs,
            scheduler=scheduler,
            own_chapters=run_chapters,
        )
        write_contents(request, job)
        results = json.loads((job.folder / "results.json").read_bytes())
        fresh = Version(
            job.folder, version.manifest | {"results": results, "outputs": hash_outputs(job.folder)}
        )
        changes = compare(stored_snapshot(version), stored_snapshot(fresh))
    theirs = {
        f"tables/{name}.csv"
        for c in unchecked
        for name in version.manifest.get("tables", {}).get(c.name, [])
    }
    stored = version.manifest["outputs"]
    compared = [
        n
        for n in stored
        if (n.startswith(("tables/", "classifier/")) or n == "results.json") and n not in theirs
    ]
    unequal = [name for name in compared if fresh.manifest["outputs"].get(name) != stored[name]]
    not_run = [
        f"Not checked: {chapter.path.name}, which is the version's own code. If you trust it, add "
        "--run-chapters."
        for chapter in unchecked
    ]
    if not unequal:
        return Finding(
            "identical",
            [f"All {len(compared)} result files came out again, byte for byte.", *not_run],
        )
    finding = _how_different(version, fresh, changes, unequal)
    # The chapters that were left out may be why.
    return Finding("not verified", [*not_run, *finding.reasons[:-1]]) if unchecked else finding


def _how_different(
    version: Version, fresh: Version, changes: Changes, unequal: list[str]
) -> Finding:
    elsewhere = _other_environment(version)
    then, now = (each.manifest["results"]["verdict"] for each in (version, fresh))
    reasons = [
        f"The clusters agree at ARI {changes.agreement:.3f}; samples that moved: "
        f"{len(changes.moved):,}.",
        f"The verdict was {then!r} and is {now!r}.",
        *(line for line in changes.lines() if line.startswith(("result", "Stable", "The number"))),
        f"These files differ: {', '.join(unequal)}.",
        *(
            elsewhere
            or ["The software and kind of machine are the same, so they should not differ."]
        ),
    ]
    equivalent = bool(elsewhere) and then == now and changes.agreement >= EQUIVALENT_ARI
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
