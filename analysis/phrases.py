"""Numbers, lists and p-values as they stand in a sentence."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal

from analysis.params.settings import ALPHA


def only_if(condition: object, text: str) -> str:
    return text if condition else ""


def joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{only_if(number != 1, 's')}" if number else f"no {noun}s"


def listed(items: Iterable[object], most: int = 8, last: str = "and") -> str:
    words = [str(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def sentence(text: str) -> str:
    """Capitalise our own words only: a name such as mTOR stays as it is."""
    return text[:1].upper() + text[1:] if re.match(r"[a-z]+\b", text) else text


def p_digits(p_value: float) -> str:
    if p_value < 1e-5:
        return f"{p_value:.1e}" if p_value >= 1e-15 else "< 1e-15"
    digits = 3 if abs(p_value - ALPHA) < 0.001 else 2
    return f"{Decimal(f'{p_value:.{digits}g}'):f}"


def p_is(p_value: float, replicates: int | None = None) -> str:
    """Write a p-value, as a bound where it is the smallest that the replicates allow."""
    if replicates is not None and p_value * (replicates + 1) < 1.5:
        return f"p ≤ {p_digits(p_value)}"
    return f"p {digits}" if (digits := p_digits(p_value)).startswith("<") else f"p = {digits}"


def closeness(ari: float) -> str:
    """Put an adjusted Rand index into words, to go before "these"."""
    words = {0.95: "the same as", 0.75: "close to", 0.4: "partly like", 0.15: "only loosely like"}
    return next((text for floor, text in words.items() if ari >= floor), "unrelated to")


def clusters_called(numbers: Iterable[int], names: Mapping[int, str]) -> str:
    """Write "clusters 1 and 2", or their names if they have any."""
    called = [names.get(number, str(number)) for number in numbers]
    if all(name.isdecimal() for name in called):
        return f"{inflect(len(called), 'cluster', 'clusters')} {listed(called)}"
    return listed(f"cluster {name}" if name.isdecimal() else name for name in called)


def inflect(number: int, one: str, several: str) -> str:
    return one if number == 1 else several
