"""The names of samples and features, under the different spellings that files give them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

_TCGA = re.compile(r"(tcga\.\w\w\.\w{4})(?:\.(\d\d)([a-z])?(?:\..*)?)?")
_FIRST_NORMAL_TYPE = "10"
_FILE = re.compile(
    r"(?i).*\.(bam|sam|cram|mzml|mzxml|raw|d|wiff|cel|idat|fastq|fq|sf|tab|txt|tsv)(\.gz|\.dia)?"
)
# What a pipeline's steps add to the name of a sample.
_STEPS = re.compile(
    r"(?i)(?<=.)([._-]?(aligned\.|readspergene)|[._](sort(ed)?|dedup|markdup|htseq|star|rna_seq|rsem"
    r"|counts?|quant|genes|trimmed|filtered)(?![a-z0-9])|\.[a-z]\w{0,4}(\.gz|\.dia)?$).*"
)


def file_stem(path: str) -> str:
    return _STEPS.sub("", re.split(r"[/\\]", path)[-1])


def from_files(paths: Sequence[Path | str]) -> list[str]:
    """Name each sample after its file or, where the files share one name, after its folder."""
    parts = [re.split(r"[/\\]", str(path))[::-1] for path in paths]
    for depth, level in enumerate(zip(*parts, strict=False)):
        for names in ([file_stem(name) for name in level] if not depth else level, level):
            if len(set(names)) == len(names):
                ending = os.path.commonprefix([name.split(".")[:0:-1] for name in names])
                cut = len(ending) if len(names) > 1 and not "".join(ending).isdigit() else 0
                return [name.rsplit(".", cut)[0] for name in names]
    return ["/".join(part[::-1]) for part in parts]


def from_paths(names: Sequence[str]) -> list[str]:
    """Shorten ids that are the paths of raw files, as aligners and search engines write them."""
    return from_files(names) if names and all(map(_FILE.fullmatch, names)) else list(names)


def feature_names(ids: Iterable[str], symbols: Sequence[str] | None) -> list[str]:
    """Name features by their symbols. Where two share one, each keeps its id: `SYMBOL|id`."""
    if symbols is None:
        return list(ids)
    pairs = list(zip(ids, symbols, strict=True))
    uses = Counter(symbol for _, symbol in set(pairs))
    return [
        own
        if not symbol or own == symbol or re.fullmatch(r"cg\d+", own)  # a probe is not its gene
        else symbol
        if uses[symbol] == 1
        else f"{symbol}|{own}"
        for own, symbol in pairs
    ]


def tcga_patient(name: str) -> str | None:
    barcode = _TCGA.fullmatch(_plain(name))
    return barcode[1].upper().replace(".", "-") if barcode else None


def is_normal_tissue(name: str) -> bool:
    """TCGA's sample types from 10 on are normal tissue and controls."""
    return (_keys(name)[1] or "") >= _FIRST_NORMAL_TYPE


def _plain(name: str) -> str:
    # R's make.names puts dots for punctuation and an X before a leading digit.
    return re.sub(r"^x(?=[\d.])", "", re.sub(r"[\W_]", ".", name.casefold()))


def _keys(name: str) -> tuple[list[str], str | None]:
    """Return the keys of an id from strict to loose, and its TCGA sample type."""
    plain = _plain(file_stem(name) if _FILE.fullmatch(name) else name)
    if not (barcode := _TCGA.fullmatch(plain)):
        return [name, plain, plain, plain, plain], None
    patient, kind, vial = barcode.groups()
    sample = f"{patient}.{kind}" if kind else patient
    # A bare patient id stands for the tumour, never for normal tissue.
    loosest = sample if kind and kind >= _FIRST_NORMAL_TYPE else patient
    return [name, plain, sample + (vial or ""), sample, loosest], kind


def overlap(first: Iterable[str], second: Iterable[str]) -> int:
    """Count the ids that two lists might share, however spelled."""
    return len({_keys(name)[0][-1] for name in first} & {_keys(name)[0][-1] for name in second})


def unify(files: Mapping[str, Iterable[str]]) -> dict[str, dict[str, str]]:
    """Map each file's ids to common ones, joining spellings only where that is one to one."""
    entries = [(file, name, *_keys(name)) for file, ids in files.items() for name in set(ids)]
    common: dict[str, dict[str, str]] = {file: {} for file in files}
    for level in range(5):
        groups = defaultdict(list)
        for file, name, keys, kind in entries:
            groups[keys[level]].append((file, name, kind))
        for members in groups.values():
            sources, names, kinds = zip(*members, strict=True)
            if len(set(sources)) == len(members) and len(set(kinds) - {None}) <= 1:
                spelling = _least_mangled(names)
                for file, name, _ in members:
                    common[file][name] = spelling
    return common


def _least_mangled(names: tuple[str, ...]) -> str:
    uses = Counter(names)
    return min(uses, key=lambda name: (name.count("."), len(name), -uses[name], name))


def look_up(wanted: Iterable[str], available: Iterable[str]) -> dict[str, str]:
    """Map each wanted id that has a match to its spelling among the available ones."""
    common = unify({"wanted": wanted, "available": available})
    spelled = {shared: name for name, shared in common["available"].items()}
    return {name: spelled[shared] for name, shared in common["wanted"].items() if shared in spelled}
