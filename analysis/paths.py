"""Where the package's own files are, and which files a user's pattern stands for."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ASSETS = PACKAGE / "report" / "assets"
# A wheel carries the notebooks and their companions inside the package; a checkout, beside it.
PROJECT = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parent


def expand(path: Path) -> list[Path]:
    """List the files that a path with wildcards stands for. Any other path stands for itself."""
    base, pattern = split_pattern(path)
    if not pattern or path.exists():
        return [path]
    found = base.glob(pattern.replace("[", "[[]"))
    return sorted(file for file in found if file.is_file() and not file.name.startswith("."))


def split_pattern(path: Path) -> tuple[Path, str]:
    """Cut a path before its first part with a wildcard."""
    at = next((at for at, part in enumerate(path.parts) if {"*", "?"} & set(part)), len(path.parts))
    return Path(*path.parts[:at]), "/".join(path.parts[at:])
