"""`cluster-audit assign`: a version's clusters for new samples."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from analysis.api.classifier import assign, load_classifier, symbols
from analysis.data.read.files import read_matrix
from analysis.data.read.layers import samples_in_rows
from analysis.data.read.matrix import Axis
from analysis.errors import InputError, suggestion
from analysis.params.file import load_params
from analysis.versions.folders import open_version
from analysis.versions.tables import as_csv


def assign_files(version: Path, arguments: Sequence[str], *, centre: bool, **reading: str) -> str:
    """`reading` has the options of a layer's file. `columns` defaults to the study's own."""
    classifier, study = load_classifier(version), load_params(open_version(version).params_path)
    layers = {}
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if not equals or name not in classifier.layers:
            raise InputError(
                f"{argument}: write LAYER=FILE, with one of the study's layers. "
                f"{suggestion(name, classifier.layers)}"
            )
        options: dict[str, Any] = {"columns": study.layers[name].columns, **reading}
        matrix = read_matrix(Path(path).expanduser(), **options)
        known = symbols(classifier.layers[name].centroids.index)
        # The features are on whichever side has the classifier's.
        in_rows, in_columns = (symbols(ids).isin(known).sum() for ids in matrix.frame.axes)
        axis: Axis = "columns" if in_rows > in_columns or matrix.symbols else "rows"
        layers[name] = samples_in_rows(matrix, matrix.fixed or axis)
    return as_csv(assign(classifier, layers, centre=centre).reset_index())
