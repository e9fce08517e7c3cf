"""Numbers, lists and p-values as they stand in a sentence."""

from collections.abc import Iterable
from decimal import Decimal

from analysis.params.settings import ALPHA


def only_if(condition: object, text: str) -> str:
    return text if condition else ""


def joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{only_if(number != 1, 's')}" if number else f"no {noun}s"


def listed(items: Iterable[object], most: int = 8) -> str:
    words = [str(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def p_digits(p_value: float) -> str:
    if p_value < 1e-5:
        return f"{p_value:.1e}" if p_value > 1e-300 else "1e-300"
    digits = 3 if abs(p_value - ALPHA) < 0.001 else 2
    return f"{Decimal(f'{p_value:.{digits}g}'):f}"


def p_is(p_value: float, replicates: int | None = None) -> str:
    """Write a p-value, and say so where it is the smallest that the replicates allow."""
    at_floor = replicates is not None and p_value * (replicates + 1) < 1.5
    return f"p = {p_digits(p_value)}" + only_if(
        at_floor, f", the smallest possible with {replicates or 0:,} replicates"
    )


def inflect(number: int, one: str, several: str) -> str:
    return one if number == 1 else several
