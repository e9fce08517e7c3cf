"""What the tool refuses outright. Each limit lies above what real studies bring."""

from analysis.errors import InputError

MIN_SAMPLES = 10
MAX_SAMPLES = 100_000
MAX_CELLS = 5_000_000
MAX_FEATURES = 2_000_000
MAX_VALUES = 1_000_000_000
MAX_FILE_BYTES = 4 * 2**30
MAX_LINE_BYTES = 64 * 2**20
MAX_REPLICATES = 10_000
MAX_GRID = 100
MAX_NEIGHBOURS = 500
MAX_LAYER_DIMS = 100
MAX_PARAMS_BYTES = 2**20
MAX_PARAMS_DEPTH = 10
# Network fusion multiplies n-by-n matrices.
MAX_SNF_SAMPLES = 3_000


def refuse_past(limit: int, count: int, what: str, where: str) -> None:
    if count > limit:
        raise InputError(
            f"{where}: more {what} than the limit of {limit:,}. Check that this is the right "
            "file, or cut it down first."
        )
