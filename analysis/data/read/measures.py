"""Which columns are samples, in a table that may give several measures of each."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from analysis.data.read.vocabulary import NOT_A_SAMPLE
from analysis.errors import InputError, examples

# Joins a sample's name to its measure, where a table has a header row for each.
JOINER = " | "
_GAP = r"[\s_.:+/()\[\]%-]"
_NOUN = (
    r"intensity|counts?|abundances?|peptides|ibaq|tpm|fpkm|rpkm|cpm|coverage|area|signal|quantity"
    r"|pval|p.?value|beta|numreads|reads|unstranded|stranded|npx|top3|ratio"
)
_QUALIFIER = (
    r"max|lfq|maxlfq|total|unique|razor|spectral|ion|reporter|corrected|raw|read|expected|est"
    r"|normali[sz]ed|scaled|grouped|sequence|ms|pg|avg|detection|uq|first|second|peak|value"
    r"|summarized|combined"
)
_MEASURE = rf"(?:(?:{_QUALIFIER}){_GAP}+)*(?:{_NOUN})(?:{_GAP}+(?:{_NOUN}|{_QUALIFIER}))*"
_SPLITS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<sample>.+){re.escape(JOINER)}(?P<measure>.+)",
        rf"(?P<measure>{_MEASURE}){_GAP}*(?P<sample>)",
        rf"(?P<measure>{_MEASURE}){_GAP}+(?P<sample>.+)",
        rf"(?P<sample>.+?){_GAP}+(?P<measure>{_MEASURE})\)?",
    )
]
# The measure that each pipeline's own guide recommends comes before its others.
_PREFERRED = (
    "(max ?)?lfq intensity",
    "reporter intensity corrected",
    "abundances? normali[sz]ed",
    "razor intensity",
    "(total )?intensity",
    "(raw |read |expected |est )?counts?|numreads|unstranded",
    "abundances?|(pg )?quantity|(avg )?(beta( value)?|signal)|npx|(peak )?area",
    "tpm",
)


class Chosen(NamedTuple):
    """`samples` maps positions to names. A file of one sample names it with an empty string."""

    samples: dict[int, str]
    measure: str = ""
    others: Sequence[str] = ()


def _words(text: str) -> str:
    return re.sub(rf"({_GAP}|[*|])+", " ", text).strip().casefold()


def _by_measure(header: Sequence[str]) -> dict[str, dict[int, str]]:
    groups: dict[str, dict[int, str]] = defaultdict(dict)
    for at, column in enumerate(header):
        if found := next(filter(None, (split.fullmatch(column) for split in _SPLITS)), None):
            groups[_words(found["measure"])][at] = found["sample"]
    named = {
        measure: samples
        for measure, group in groups.items()
        if (samples := {at: sample for at, sample in group.items() if sample})
    }
    # Beside columns that name their sample, one that names none is a total.
    most = max(map(len, named.values()), default=0)
    return {m: group for m, group in named.items() if 2 * len(group) > most} or dict(groups)


def choose_columns(header: Sequence[str], patterns: Sequence[str], name: str) -> Chosen:
    """Take the columns that the patterns name or, without any, one measure of each sample."""
    if patterns:
        return _matching(header, patterns, name)
    plain = {at: column for at, column in enumerate(header) if not NOT_A_SAMPLE.fullmatch(column)}
    groups = _by_measure(header)
    measured = {at for group in groups.values() for at in group}
    if not measured or 2 * len(measured & set(plain)) <= len(plain) - 1:
        # A word that most of the names have is part of how the samples are called.
        return Chosen(plain if 5 * len(plain) > len(header) else dict(enumerate(header)))
    preferred = [m for pattern in _PREFERRED for m in groups if re.fullmatch(pattern, m)]
    if not preferred and len(groups) > 1:
        raise InputError(
            f"{name}: has several measures of each sample ({examples(groups, 8)}). Name one for "
            f'this layer, as in `columns: "{next(iter(groups))}"`.'
        )
    measure = (preferred or list(groups))[0]
    return Chosen(groups[measure], measure, [other for other in groups if other != measure])


def _matching(header: Sequence[str], patterns: Sequence[str], name: str) -> Chosen:
    if len(patterns) == 1 and (group := _by_measure(header).get(_words(patterns[0]))):
        return Chosen(group, _words(patterns[0]))
    samples: dict[int, str] = {}
    for pattern in patterns:
        # Words that stand apart from the star are the measure, and no part of a sample's name.
        before, after = re.fullmatch(r"([^*?]* (?=\*))?.*?((?<=\*) [^*?]*)?", pattern).groups("")  # type: ignore[union-attr]
        found = {
            at: column.removeprefix(before).removesuffix(after)
            for at, column in enumerate(header)
            if fnmatchcase(column, pattern.replace("[", "[[]"))
        }
        if not found:
            raise InputError(
                f"{name}: no column of numbers matches {pattern!r}. They are "
                f"{examples(header, 12)}. In `columns`, a star stands for the sample's name."
            )
        samples |= found
    return Chosen(dict(sorted(samples.items())))
