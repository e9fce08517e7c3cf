"""What did the computing: our code, the libraries and the kind of machine."""

import hashlib
import platform
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

from analysis import __version__
from analysis.paths import PACKAGE, PROJECT

_LIBRARIES = (
    *("anndata", "harmonypy", "hdbscan", "igraph", "lifelines", "matplotlib", "numba", "numpy"),
    *(
        "pandas",
        "papermill",
        "pynndescent",
        "scanpy",
        "scikit-learn",
        "scipy",
        "shap",
        "umap-learn",
    ),
)


@cache
def versions() -> dict[str, str]:
    found = {"cluster-audit": __version__, "python": platform.python_version()}
    found |= {name: metadata.version(name) for name in _LIBRARIES}
    # The same library has another package name on macOS.
    boosting = [
        *metadata.distributions(name="xgboost-cpu"),
        *metadata.distributions(name="xgboost"),
    ]
    return found | {"xgboost": boosting[0].version}


@cache
def machine() -> str:
    """Name the processor too: UMAP is compiled for it, and magnifies any rounding."""
    from llvmlite.binding import get_host_cpu_name

    return f"{platform.system()} {platform.machine()} {get_host_cpu_name()}"


def _digest(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for file in sorted(files):
        digest.update(file.name.encode() + b"\0" + file.read_bytes())
    return digest.hexdigest()


@cache
def computing_code() -> str:
    """Hash the code that a cached result can depend on."""
    folders = (PACKAGE / name for name in ("params", "data", "compute", "methods", "api", "study"))
    return _digest([*PACKAGE.glob("*.py"), *(file for f in folders for file in f.rglob("*.py"))])


@cache
def all_code() -> str:
    """Hash everything that shapes a report."""
    sources = [*PACKAGE.rglob("*.py"), *PACKAGE.glob("report/assets/*"), PROJECT / "_quarto.yml"]
    return _digest([*sources, *PROJECT.glob("notebooks/*.ipynb")])
