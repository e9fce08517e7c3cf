"""The text of a file, whatever its compression and encoding."""

import bz2
import gzip
import lzma
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from bs4.dammit import UnicodeDammit

from analysis import limits
from analysis.errors import InputError

_DAMAGED = (OSError, EOFError, ValueError, KeyError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_QUANTIFY = "Quantify it with its own pipeline, and give the table that results"
_FOREIGN = {
    ending: advice
    for endings, advice in {
        ".loom": ("a Loom file", "Convert it: anndata.io.read_loom(path).write_h5ad('cells.h5ad')"),
        ".h5seurat": ("a Seurat file", "Convert it in R: SeuratDisk::Convert(path, dest = 'h5ad')"),
        ".cloupe": ("a Loupe file", "Give Cell Ranger's filtered_feature_bc_matrix.h5"),
        ".mtx": ("one part of a 10x folder", "Give the folder, with its barcodes and features"),
        ".qs .qs2": ("an R file of the qs package", "Save its matrix in R with saveRDS()"),
        ".pkl .pickle .npy .npz .feather": ("a Python file", "Save the table with to_csv()"),
        ".sav .dta .sas7bdat .mat .numbers": ("another program's own file", "Export it as CSV"),
        ".gctx": ("a binary GCT file", "Convert it to GCT with cmapPy's gctx2gct"),
        ".biom .qza": ("a BIOM or QIIME file", "Export it with `biom convert --to-tsv`"),
        ".vcf": ("a VCF file", "Convert it to a MAF, for instance with vcf2maf"),
        ".soft": ("a GEO SOFT file", "Download the series matrix in its place"),
        ".tar .tgz .rar .7z": ("an archive", "Unpack it, and name the files in it"),
        ".pdf .docx": ("a document", "Find the table as CSV or as a workbook"),
        ".bam .cram .fastq .fq .cel .idat .mzml .fcs": ("raw data", _QUANTIFY),
    }.items()
    for ending in endings.split()
}


@contextmanager
def reading(path: Path, kind: str, *also: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into an error that names the file."""
    if not path.exists():
        raise InputError(f"{path}: no such file. Check the path.")
    failures: tuple[type[Exception], ...] = (*_DAMAGED, *also)
    try:
        yield
    except InputError:
        raise
    except failures as error:
        raise InputError(
            f"{path.name}: cannot be read as {kind} ({error}). Check that the file is complete "
            "and that its name has the right ending."
        ) from None


def refuse_foreign(path: Path) -> None:
    for ending in path.suffixes[-2:]:
        if ending.lower() in _FOREIGN and path.suffix.lower() in (ending.lower(), ".gz"):
            kind, remedy = _FOREIGN[ending.lower()]
            raise InputError(
                f"{path.name}: is {kind}, which cluster-audit does not read. {remedy}."
            )


def read_text(path: Path) -> str:
    refuse_foreign(path)
    with reading(path, "text"):
        raw = _read_bytes(path)
    if not raw:
        raise InputError(f"{path.name}: is empty, so it has no table. Save or download it again.")
    decoded = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if decoded is None or "\0" in decoded:
        raise InputError(f"{path.name}: is not a text file. Save it as CSV in UTF-8.")
    return normalised(decoded)


def normalised(text: str) -> str:
    """Make text that looks the same be the same: one form of each accent, and one space."""
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def _open(path: Path) -> IO[bytes]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
            if len(names) != 1:
                raise InputError(f"{path.name}: holds {len(names)} files. Unpack it, and name one.")
            return archive.open(names[0])
    openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
    return openers.get(path.suffix.lower(), open)(path, "rb")


def _read_bytes(path: Path) -> bytes:
    """Measure before keeping anything, so that an oversized file costs no memory."""
    size = lines = 0
    with _open(path) as opened:
        while chunk := opened.read(limits.MAX_LINE_BYTES):
            if not size and len(chunk) < limits.MAX_LINE_BYTES:
                return bytes(chunk)
            size += len(chunk)
            breaks = max(chunk.count(b"\n"), chunk.count(b"\r"))
            lines += breaks
            if not breaks:
                limits.refuse_past(limits.MAX_LINE_BYTES - 1, len(chunk), "bytes a line", path.name)
            limits.refuse_past(limits.MAX_FILE_BYTES, size, "bytes once decompressed", path.name)
            limits.refuse_past(limits.MAX_CELLS, lines, "lines", path.name)
    with _open(path) as opened:
        return bytes(opened.read())
