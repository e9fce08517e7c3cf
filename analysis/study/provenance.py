"""Where a version comes from, and checks on whether it can be reproduced."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from analysis.compute import software
from analysis.paths import PROJECT
from analysis.study.request import Request
from analysis.versions.folders import Version, list_versions


class Check(NamedTuple):
    check: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class Provenance:
    """`inputs` maps file names to SHA-256; `git` is None outside a repository.

    `twin` is the earlier version whose results this one takes over, if there is one.
    """

    inputs: dict[str, str]
    software: dict[str, str]
    git: dict[str, str | bool] | None
    overridden: list[str]
    history: Sequence[Version] = field(default_factory=list)
    twin: Version | None = None


def gather(request: Request, report_folder: Path | None = None) -> Provenance:
    """Git is asked only for a version that is being made: a stranger's repository can run code."""
    git = _git_state(request.path) if report_folder and not request.is_stored else None
    history = list_versions(report_folder) if report_folder else []
    return Provenance(request.hashes, dict(software.versions()), git, request.overridden, history)


def _git_state(params_path: Path) -> dict[str, str | bool] | None:
    def git(*arguments: str) -> str:
        command = ["git", "--literal-pathspecs", "--no-optional-locks", *arguments]
        done = subprocess.run(
            command, cwd=params_path.resolve().parent, capture_output=True, check=True
        )
        return done.stdout.decode(errors="replace").strip()

    try:
        changed = git("status", "--porcelain", "--ignored", "--", params_path.name)
        return {"commit": git("rev-parse", "HEAD"), "params_committed": not changed}
    except (OSError, subprocess.CalledProcessError):
        return None


def checks(provenance: Provenance, seed: int, unexplained: Sequence[str]) -> list[Check]:
    return [
        _inputs(provenance),
        _seed(seed, provenance),
        _libraries(provenance),
        _git(provenance),
        _reasons(unexplained),
    ]


def _earlier(provenance: Provenance, key: str) -> list[object]:
    return [version.manifest[key] for version in provenance.history]


def _inputs(provenance: Provenance) -> Check:
    name = "Inputs are hashed and unchanged"
    before = provenance.history[-1].manifest["inputs"] if provenance.history else {}
    if changed := [
        file for file, digest in provenance.inputs.items() if before.get(file, digest) != digest
    ]:
        return Check(name, False, f"Changed since the last version: {', '.join(changed)}.")
    if not provenance.inputs:
        return Check(name, True, "The data is a built-in example.")
    return Check(
        name, True, "A run publishes only if every input still has the SHA-256 listed below."
    )


def _seed(seed: int, provenance: Provenance) -> Check:
    others = sorted({str(other) for other in _earlier(provenance, "seed") if other != seed})
    if others:
        return Check(
            "One seed throughout",
            False,
            f"The seed is {seed}; earlier versions tried {', '.join(others)}.",
        )
    return Check("One seed throughout", True, f"Every random step derives from the seed {seed}.")


def _libraries(provenance: Provenance) -> Check:
    lock = (PROJECT / "requirements.lock").read_text("utf-8")
    pins = set(re.findall(r"(?m)^([\w-]+?)(?:-cpu)?==([^\s;]+)", lock))
    other = [
        f"{name} {used}"
        for name, used in provenance.software.items()
        if name in dict(pins) and (name, used) not in pins
    ]
    detail = (
        f"Not as locked: {', '.join(other)}."
        if other
        else "They are those that this release was tested with."
    )
    return Check("Libraries match the lock", not other, detail)


def _git(provenance: Provenance) -> Check:
    name = "The params file is under version control"
    if provenance.git is None:
        return Check(name, False, "It is not in a git repository. This version keeps its own copy.")
    commit = str(provenance.git["commit"])[:10]
    if not provenance.git["params_committed"]:
        return Check(name, False, f"It differs from commit {commit}, or is not tracked.")
    if provenance.overridden:
        return Check(
            name, False, f"Commit {commit}, but overridden: {', '.join(provenance.overridden)}."
        )
    return Check(name, True, f"It is as in commit {commit}.")


def _reasons(unexplained: Sequence[str]) -> Check:
    detail = (
        f"No reason is given for {', '.join(unexplained)}." if unexplained else "None lacks one."
    )
    return Check("Every override has a reason", not unexplained, detail)
