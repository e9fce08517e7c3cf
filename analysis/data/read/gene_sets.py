"""Gene sets from GMT files."""

from pathlib import Path

from analysis.data.read.text import read_text
from analysis.errors import InputError


def read_gene_sets(path: Path) -> dict[str, list[str]]:
    """Read lines of a name, a description and the members, separated by tabs."""
    sets: dict[str, set[str]] = {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if not line.strip() or line.startswith("#"):
            continue
        name, *rest = (cell.strip().strip('"') for cell in line.split("\t"))
        if not rest:
            raise InputError(
                f"{path.name}, line {number}: has no tabs. A GMT line is a set's name, "
                "a description and its genes, separated by tabs."
            )
        sets.setdefault(name, set()).update(filter(None, rest[1:]))
    if not any(sets.values()):
        raise InputError(f"{path.name}: has no gene sets. Check that it is a GMT file.")
    return {name: sorted(members) for name, members in sorted(sets.items()) if members}
