"""The `cluster-audit` command. Each subcommand imports what it needs, so that help is instant."""

import argparse
import errno
import io
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

from analysis import __version__
from analysis.errors import InputError, RunError

_FORMATS = ("html", "pdf", "docx")
_READING = ("columns", "sheet", "modality", "id_column", "decimal")


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # whatever the locale, paths print as they are
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
    arguments = _parser().parse_args(argv)
    from analysis.params.settings import ONE_THREAD

    os.environ.update(ONE_THREAD)  # the cores go to replicates
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _reporting(arguments.command, arguments)
    except KeyboardInterrupt:
        # Whatever was stopped halfway may complain as it is collected.
        sys.unraisablehook = lambda _: None
        print("\nInterrupted. Run again to go on from the finished work.", file=sys.stderr)
        return 1


def _reporting[T](action: Callable[[T], int | None], argument: T) -> int:
    """Return the exit code, with a message in place of any traceback that users could cause."""
    try:
        return action(argument) or 0
    except (InputError, RunError) as error:
        message, code = str(error), 2 if isinstance(error, InputError) else 1
    except MemoryError:
        message, code = "Out of memory. Use fewer --jobs, or a larger machine.", 1
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        remedy = "Free some space" if full else "Check that you can write there"
        message, code = f"{place}{error.strerror or error}. {remedy}, or choose another --out.", 1
    except Exception:  # it must not stop the other studies of this call
        message, code = (
            f"This is a fault in cluster-audit. Please report it.\n{traceback.format_exc()}",
            1,
        )
    print(f"Error: {message}", file=sys.stderr)
    return code


def _run(arguments: argparse.Namespace) -> int:
    from analysis.commands.run import Options, run
    from analysis.params.file import parse_override
    from analysis.versions.index import write_overview

    overrides = [parse_override(text) for text in arguments.set]
    options = Options(*(getattr(arguments, name) for name in Options.__annotations__))
    if options.out.is_file():
        raise InputError(f"--out {options.out}: is a file. Name a folder.")
    reports: list[Path] = []

    def run_one(path: Path) -> None:
        reports.append(run(path, overrides, options))

    codes = [_reporting(run_one, path) for path in arguments.params]
    failed = [str(path) for path, code in zip(arguments.params, codes, strict=True) if code]
    if failed and len(codes) > 1:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    if reports:
        overview = write_overview(options.out)  # a study's own index links to it
        if len(codes) > 1:
            print(overview)
    for report in reports:
        print(report)
    return 1 if 1 in codes else max(codes)


def _init(arguments: argparse.Namespace) -> None:
    if bool(arguments.files) + bool(arguments.example) + (arguments.chapter is not None) != 1:
        raise InputError("Give either your files, or --example NAME, or --chapter.")
    if arguments.chapter is not None:
        from analysis.commands.starter import starter

        print(starter(arguments.chapter))
    elif arguments.example:
        from analysis.params.file import example_text

        print(example_text(arguments.example), end="")
    else:
        from analysis.commands.init import draft_params

        print(draft_params(arguments.files), end="")


def _check(arguments: argparse.Namespace) -> None:
    from analysis.params.file import parse_override
    from analysis.study.request import read_request

    request = read_request(arguments.params, [parse_override(text) for text in arguments.set])
    # A mistyped key need not wait for pandas.
    from analysis.commands.check import describe

    print("\n".join(describe(request)))


def _diff(arguments: argparse.Namespace) -> None:
    from analysis.versions.changes import compare, stored_snapshot
    from analysis.versions.folders import open_version

    changes = compare(*(stored_snapshot(open_version(path)) for path in (arguments.a, arguments.b)))
    print("\n".join(changes.lines()) or "No differences.")
    if arguments.all:
        for table in (changes.moved, changes.metagenes):
            if len(table):
                print(f"\n{table.to_string(index=False)}")


def _verify(arguments: argparse.Namespace) -> int:
    from analysis.commands.verify import verify
    from analysis.versions.folders import open_version

    finding = verify(
        open_version(arguments.version),
        arguments.data,
        arguments.jobs,
        arguments.scheduler,
        run_chapters=arguments.run_chapters,
    )
    print(f"{finding.outcome.capitalize()}.", *finding.reasons, sep="\n")
    return 0 if finding.outcome in ("identical", "equivalent") else 1


def _annotate(arguments: argparse.Namespace) -> None:
    from analysis.commands.annotate import annotate
    from analysis.versions.folders import open_version

    annotate(open_version(arguments.version), arguments.target, arguments.data)
    print(arguments.target)


def _assign(arguments: argparse.Namespace) -> None:
    from analysis.commands.assign import assign_files

    reading = {key: value for key in _READING if (value := getattr(arguments, key))}
    table = assign_files(arguments.version, arguments.layers, centre=arguments.centre, **reading)
    print(table, end="")


def _cache(arguments: argparse.Namespace) -> None:
    from analysis.compute.cache import Cache, default_folder

    cache = Cache(default_folder())
    if arguments.clear:
        cache.prune(0)
    sizes = [status.st_size for status in cache.entries().values()]
    print(f"{cache.folder}: {len(sizes):,} entries, {sum(sizes) / 1e6:,.1f} MB")


def _jobs(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 1024):
        raise argparse.ArgumentTypeError("give a number from 1 to 1024")
    return int(text)


def _formats(text: str) -> list[str]:
    asked = {"html", *(name.strip().lower() for name in text.split(","))}
    if not asked <= set(_FORMATS):
        raise argparse.ArgumentTypeError(f"choose from {','.join(_FORMATS)}")
    return [name for name in _FORMATS if name in asked]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cluster-audit",
        description=(
            "What the clusters are, whether they are real, what drives them, and which "
            "decisions mattered."
        ),
        epilog=(
            "Exit codes: 0 done, whatever the verdict; 2 bad input or parameters; 1 anything else."
        ),
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(action: Callable[..., object], text: str) -> argparse.ArgumentParser:
        added = commands.add_parser(action.__name__.lstrip("_"), help=text, description=text)
        added.set_defaults(command=action)
        return added

    init = command(_init, "Print a params file for your files, or for a built-in example")
    init.add_argument("files", nargs="*", type=Path, metavar="FILE")
    init.add_argument("--example", metavar="NAME", help="cohort or pbmc")
    init.add_argument(
        "--chapter",
        nargs="?",
        const="",
        metavar="NAME",
        help="print a starter notebook, or a copy of a built-in one",
    )
    check = command(_check, "Show how the params and data are understood, and compute nothing")
    check.add_argument("params", type=Path, metavar="PARAMS")
    run = command(_run, "Make a new version of the report")
    run.add_argument("params", nargs="+", type=Path, metavar="PARAMS")
    run.add_argument(
        "--out", type=Path, default=Path("reports"), metavar="DIR", help="default: reports"
    )
    run.add_argument(
        "--formats", type=_formats, default="html", metavar="LIST", help="pdf,docx, beside html"
    )
    run.add_argument(
        "--no-cache", dest="cache", action="store_false", help="neither read nor write the cache"
    )
    diff = command(_diff, "Show what changed between two version folders")
    diff.add_argument("a", type=Path, metavar="A")
    diff.add_argument("b", type=Path, metavar="B")
    diff.add_argument("--all", action="store_true", help="list every sample and metagene concerned")
    verify = command(_verify, "Check a version's hashes, recompute it and compare")
    annotate = command(_annotate, "Write a version's labels and scores to a copy of its cells")
    assign = command(_assign, "Print the cluster of each new sample, as CSV")
    verify.add_argument(
        "--run-chapters",
        action="store_true",
        help="also run the version's own notebooks; only if you trust it",
    )
    assign.add_argument(
        "--centre",
        action="store_true",
        help="centre each feature on these samples' mean, as for another platform",
    )
    for key in _READING:
        assign.add_argument(
            f"--{key.replace('_', '-')}", help=f"as a layer's `{key}` in the params"
        )
    for each in (verify, annotate, assign):
        each.add_argument("version", type=Path, metavar="VERSION")
    assign.add_argument("layers", nargs="+", metavar="LAYER=FILE")
    annotate.add_argument("target", type=Path, metavar="COPY.h5ad")
    cache = command(_cache, "Show the cache's place and size")
    cache.add_argument("--clear", action="store_true", help="delete every entry")

    for each in (run, check):
        each.add_argument(
            "--set",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="override a setting; null removes it",
        )
    for each in (run, verify):
        each.add_argument(
            "--jobs", type=_jobs, metavar="N", help="processes; default: every core allowed"
        )
        each.add_argument(
            "--scheduler", metavar="ADDRESS", help="send the work to this Dask scheduler"
        )
    for each in (run, verify, annotate):
        each.add_argument(
            "--data", type=Path, metavar="DIR", help="where a version's inputs are now"
        )
    return parser
