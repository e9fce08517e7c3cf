"""Everything that a params file names, read and checked before any work starts."""

from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from analysis import limits
from analysis.data.examples import write_example
from analysis.data.prepare.cells import Representation, check_representation, representation
from analysis.data.prepare.layers import Layers, align, identical_samples, preprocess_all
from analysis.data.read import cells as cell_files
from analysis.data.read.files import read_matrix
from analysis.data.read.gene_sets import read_gene_sets
from analysis.data.read.ids import tcga_patient
from analysis.data.read.layers import samples_in_rows, settle_orientation
from analysis.data.samples.outcome import read_outcome
from analysis.data.samples.tables import (
    SampleTable,
    join_tables,
    missing_columns,
    read_sample_table,
)
from analysis.data.samples.variables import as_labels, as_variables, refuse_stray_words
from analysis.errors import InputError, Problems, suggestion
from analysis.methods.clustering.gaudi import checked_grid
from analysis.methods.clustering.snf import check_size
from analysis.params.model import Cells, Params, TableFile, changed, own_alternatives, subset
from analysis.params.settings import CellPreprocessing, Preprocessing
from analysis.study.inputs import EXAMPLE
from analysis.study.request import Request


@dataclass
class Dataset:
    """`annotations` holds only columns that the params name; `chosen` is what each `auto` chose."""

    annotations: pd.DataFrame = field(default_factory=pd.DataFrame)
    gene_sets: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    chosen: dict[str, Any] = field(default_factory=dict)
    layers: Layers = field(default_factory=Layers)
    raw: dict[str, pd.DataFrame] = field(default_factory=dict)
    samples_in: dict[str, str] = field(default_factory=dict)
    identical: dict[str, list[list[str]]] = field(default_factory=dict)
    patients: pd.Series | None = None
    outcome: pd.DataFrame | None = None
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    cell_file: cell_files.Outline | None = None
    selected: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    tables: list[SampleTable] = field(default_factory=list)
    batch: str | None = None

    def batch_of(self, samples: pd.Index) -> pd.Series | None:
        """Look the batch up afresh, since another choice of layers can bring in other samples."""
        if self.batch is None:
            return None
        column = join_tables(list(samples), self.tables, [self.batch])[0]
        return as_variables(column, [self.batch])[self.batch]


class Files:
    """Where each path of the params leads. An example's files are written when first needed."""

    def __init__(self, request: Request) -> None:
        self.example, self.inputs = request.params.example, request.inputs
        self.scratch: TemporaryDirectory[str] | None = None

    def __getitem__(self, path: str) -> Path:
        if path in self.inputs:
            return self.inputs[path].path
        if self.scratch is None:
            self.scratch = TemporaryDirectory(prefix="cluster-audit-")
            write_example(str(self.example), Path(self.scratch.name))
        return Path(self.scratch.name) / path.removeprefix(EXAMPLE)

    def name(self, path: str) -> str:
        return self.inputs[path].name if path in self.inputs else path.removeprefix(EXAMPLE)


def load_dataset(params: Params, files: Files) -> Dataset:
    problems, data = Problems(), Dataset()
    for path in params.gene_sets:
        with problems.collect():
            data.gene_sets[files.name(path)] = read_gene_sets(files[path])
    with problems.collect():
        if params.cells:
            _load_cells(data, params, params.cells, files)
        else:
            _load_layers(data, params, files)
    problems.raise_any()
    return data


def preprocessing(params: Params) -> dict[str, Preprocessing]:
    return {name: subset(Preprocessing, layer) for name, layer in params.layers.items()}


def _load_layers(data: Dataset, params: Params, files: Files) -> None:
    problems, matrices, tables = Problems(), {}, []
    for name, layer in sorted(params.layers.items()):
        with problems.collect():
            options = subset(TableFile, layer).model_dump()
            matrices[name] = read_matrix(
                files[layer.path], modality=layer.modality, columns=layer.columns, **options
            )
    columns, survival = _named_columns(params), params.survival
    if params.samples:
        for path in params.samples.path:
            with problems.collect():
                options = subset(TableFile, params.samples).model_dump()
                tables.append(read_sample_table(files[path], **options))
        if len(tables) == len(params.samples.path):
            problems.messages += missing_columns(tables, columns)
    problems.raise_any()
    data.tables, data.batch = tables, params.batch

    given = {
        name: None if (s := layer.samples_in) == "auto" else s
        for name, layer in params.layers.items()
    }
    known = [name for table in tables for name in table.candidate_ids()]
    for name, axis in settle_orientation(matrices, given, known).items():
        with problems.collect():
            matrix = matrices.pop(name)
            data.raw[name] = samples_in_rows(matrix, axis)
            data.samples_in[name] = axis
    problems.raise_any()

    frames, alignment = align(data.raw, preprocessing(params))
    samples = next(iter(frames.values())).index
    data.identical = identical_samples(frames)
    known_about = pd.DataFrame(index=samples)
    if tables:
        known_about, notes = join_tables(list(samples), tables, columns)
        data.notes += notes
    data.annotations = as_variables(known_about[params.annotations], params.categories)
    data.covariates = as_variables(
        known_about[survival.adjust_for if survival else []], params.categories
    )
    declared = params.samples and params.samples.patient
    patients = (
        as_labels(known_about[declared]) if declared else samples.to_series().map(tcga_patient)
    )
    if patients.dropna().duplicated().any():
        data.patients = patients.fillna("\0" + samples.to_series())
    where = " and ".join(table.name for table in tables)
    for column in sorted({*params.annotations, *data.covariates} - set(params.categories)):
        with problems.collect():
            refuse_stray_words(known_about[column], where)
    if survival:
        with problems.collect():
            data.outcome, notes = read_outcome(
                known_about[survival.time],
                known_about[survival.event],
                start=known_about[survival.start] if survival.start else None,
                patients=data.patients,
                event_value=survival.event_value,
                where=where,
            )
            data.notes += notes
    with problems.collect():
        batch = data.annotations[params.batch] if params.batch else None
        data.layers = preprocess_all(frames, alignment, preprocessing(params), batch)
    with problems.collect():
        _check_sizes(params, len(samples))
    problems.raise_any()
    for name in data.samples_in:
        if params.layers[name].samples_in == "auto":
            data.chosen[f"layers.{name}.samples_in"] = data.samples_in[name]
    data.chosen |= {
        f"layers.{c.layer}.{c.setting}": c.value for c in data.layers.choices.itertuples()
    }


def _named_columns(params: Params) -> list[str]:
    named = [
        *params.annotations,
        *params.categories,
        params.samples.patient if params.samples else None,
    ]
    if survival := params.survival:
        named += [*survival.time, survival.event, survival.start, *survival.adjust_for]
    return list(dict.fromkeys(filter(None, named)))


def _check_sizes(params: Params, n: int) -> None:
    """Refuse now what a method would refuse in the middle of the run."""
    for tried in (params, *(changed(params, *choice) for choice in own_alternatives(params))):
        try:
            checked_grid(tried.integration, n)
            uses_all = tried.integration.method == "snf"
            check_size(tried.snf, n if uses_all else min(n, limits.MAX_SNF_SAMPLES))
        except InputError as error:
            raise InputError(str(error) if tried is params else f"alternatives: {error}") from None


def _load_cells(data: Dataset, params: Params, cells: Cells, files: Files) -> None:
    name, problems = files.name(cells.path), Problems()
    data.cell_file = file = cell_files.read_outline(
        files[cells.path], cells.use_rep, cells.modality
    )
    n_repeats = file.obs.index.duplicated().sum()
    file.obs.index = cell_files.unique_names(file.obs)
    problems.messages += [
        f"{name}: obs has no {column!r}. {suggestion(column, file.obs.columns)}"
        for column in params.annotations
        if column not in file.obs
    ]
    with problems.collect():
        use_rep = check_representation(file, cells.use_rep, name)
        if cells.use_rep == "auto":
            data.chosen["cells.use_rep"] = use_rep
    with problems.collect():
        selected = cell_files.select_cells(file.obs, cells.select, name)
        data.selected = selected[np.argsort(file.obs.index[selected].to_numpy(), kind="stable")]
        if len(selected) < limits.MIN_SAMPLES:
            raise InputError(
                f"{name}: has {len(selected)} cells to cluster, and it takes {limits.MIN_SAMPLES}. "
                "Widen `cells.select`, or use a larger file."
            )
    problems.raise_any()
    data.annotations = as_variables(file.obs[params.annotations], params.categories)
    data.notes += file.notes
    if n_repeats:
        data.notes.append(
            f"Cells that repeat another's name, and were given a suffix: {n_repeats:,}."
        )


def cell_representation(data: Dataset, cells: Cells, files: Files) -> Representation:
    assert data.cell_file is not None
    return representation(
        data.cell_file,
        lambda counts: cell_files.read_counts(files[cells.path], cells.modality, unscaled=counts),
        cells.use_rep,
        subset(CellPreprocessing, cells),
        files.name(cells.path),
        data.selected,
    )
