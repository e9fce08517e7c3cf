"""Everything that a params file names, read and checked before any work starts."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from analysis import limits
from analysis.api.classifier import symbols
from analysis.data.examples import write_example
from analysis.data.prepare.cells import check_representation
from analysis.data.prepare.layers import Layers, align, prepare, preprocess_all
from analysis.data.read import cells as cell_files
from analysis.data.read.files import read_matrix
from analysis.data.read.gene_sets import read_gene_sets
from analysis.data.read.ids import look_up, tcga_patient
from analysis.data.read.layers import samples_in_rows, settle_orientation
from analysis.data.samples.outcome import read_outcome
from analysis.data.samples.tables import (
    SampleTable,
    join_tables,
    missing_columns,
    read_sample_table,
)
from analysis.data.samples.variables import (
    as_labels,
    as_variables,
    one_spelling,
    refuse_stray_words,
)
from analysis.errors import InputError, Problems, examples, suggestion
from analysis.methods.clustering.gaudi import checked_grid
from analysis.methods.clustering.given import given
from analysis.methods.clustering.snf import check_size
from analysis.params.model import CellStudy, Params, TableFile, changed, own_alternatives, subset
from analysis.params.settings import Preprocessing
from analysis.study.inputs import EXAMPLE
from analysis.study.request import Request


@dataclass
class Dataset:
    """`raw` holds the layers to cluster, as read, and `shown` those that are only shown.

    `annotations` has only columns that the params name, and `chosen` what each `auto` came to.
    """

    annotations: pd.DataFrame = field(default_factory=pd.DataFrame)
    labels: pd.Series | None = None
    sex: pd.Series | None = None
    gene_sets: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    chosen: dict[str, Any] = field(default_factory=dict)
    raw: dict[str, pd.DataFrame] = field(default_factory=dict)
    shown: dict[str, pd.DataFrame] = field(default_factory=dict)
    samples_in: dict[str, str] = field(default_factory=dict)
    tables: list[SampleTable] = field(default_factory=list)
    patients: pd.Series | None = None
    outcome: pd.DataFrame | None = None
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    cell_file: cell_files.Outline | None = None
    cohorts: dict[str, "Dataset"] = field(default_factory=dict)

    def preparation(self, params: Params) -> dict[str, Any]:
        """Return the arguments of `prepare`. Other params can bring in other samples."""
        batch = None
        if params.batch and any(layer.correct_batch for layer in params.layers.values()):
            samples = align(self.raw_for(params), preprocessing(params), params.missing_layers)[
                1
            ].samples
            batch = as_labels(
                join_tables(list(samples), self.tables, [params.batch])[0][params.batch]
            )
        settings = {name: used.model_dump() for name, used in preprocessing(params).items()}
        return {"per_layer": settings, "batch": batch, "missing_layers": params.missing_layers}

    def raw_for(self, params: Params) -> dict[str, pd.DataFrame]:
        return {name: self.raw[name] for name in params.clustered}

    def prepared(self, params: Params, earlier: Layers | None = None) -> Layers:
        """Prepare the layers, reusing what still holds of an `earlier` preparation of them."""
        settings, batch = preprocessing(params), self.preparation(params)["batch"]
        frames, alignment = align(self.raw_for(params), settings, params.missing_layers)
        return preprocess_all(
            frames, alignment, settings, batch, earlier.surveys if earlier else {}
        )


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
        if params.clusters and params.clusters.path:
            options = subset(TableFile, params.clusters).model_dump()
            tables = [read_sample_table(files[params.clusters.path], **options)]
            if lacking := missing_columns(tables, [params.clusters.column]):
                raise InputError(lacking[0])
            found, notes = join_tables(
                list(data.annotations.index), tables, [params.clusters.column]
            )
            data.labels, data.notes = found.iloc[:, 0], data.notes + notes
        if data.labels is not None:
            data.labels = one_spelling(as_labels(data.labels))
            given(data.labels, pd.DataFrame, 0)  # refuses what cannot be labels
    for name in params.validation:
        with problems.collect():
            data.cohorts[name] = cohort = load_dataset(params.of_cohort(name), files)
            for layer in set(cohort.raw) & set(data.raw):
                if (
                    symbols(cohort.raw[layer].columns)
                    .intersection(symbols(data.raw[layer].columns))
                    .empty
                ):
                    raise InputError(
                        f"validation.{name}: its {layer} has {examples(cohort.raw[layer], 3)}, "
                        f"but the study's has {examples(data.raw[layer], 3)}. Give the features "
                        "the same names."
                    )
    problems.raise_any()
    return data


def preprocessing(params: Params) -> dict[str, Preprocessing]:
    return {name: subset(Preprocessing, layer) for name, layer in params.clustered.items()}


def _load_layers(data: Dataset, params: Params, files: Files) -> None:
    problems, matrices = Problems(), {}
    for name, layer in sorted(params.layers.items()):
        with problems.collect():
            options = subset(TableFile, layer).model_dump()
            matrices[name] = read_matrix(
                files[layer.path], modality=layer.modality, columns=layer.columns, **options
            )
    if params.samples:
        for path in params.samples.path:
            with problems.collect():
                options = subset(TableFile, params.samples).model_dump()
                data.tables.append(read_sample_table(files[path], **options))
        if len(data.tables) == len(params.samples.path):
            problems.messages += missing_columns(data.tables, _named_columns(params))
    problems.raise_any()

    asked = {
        name: None if (s := layer.samples_in) == "auto" else s
        for name, layer in params.layers.items()
    }
    known = [name for table in data.tables for name in table.candidate_ids()]
    for name, axis in sorted(settle_orientation(matrices, asked, known).items()):
        with problems.collect():
            # Sorted now, no later preparation has to copy it.
            data.raw[name] = samples_in_rows(matrices.pop(name), axis).sort_index()
            data.samples_in[name] = axis
            if not asked[name]:
                data.chosen[f"layers.{name}.samples_in"] = axis
    problems.raise_any()

    frames, alignment = align(data.raw_for(params), preprocessing(params), params.missing_layers)
    samples = alignment.samples
    for name in sorted(set(params.layers) - set(params.clustered)):
        with problems.collect():
            settings = subset(Preprocessing, params.layers[name])
            data.shown[name] = _shown_layer(name, data.raw.pop(name), settings, samples)
    with problems.collect():
        _describe_samples(data, params, samples)
    with problems.collect():
        _check_sizes(
            params, len(set.intersection(*(set(frame.index) for frame in frames.values())))
        )
    problems.raise_any()


def _shown_layer(
    name: str, raw: pd.DataFrame, settings: Preprocessing, samples: pd.Index
) -> pd.DataFrame:
    if len(found := look_up(samples, raw.index)) < limits.MIN_SAMPLES:
        raise InputError(
            f"{name}: has only {len(found)} of the clustered samples. Its ids look like "
            f"{examples(raw.index, 3)}, and theirs like {examples(samples, 3)}. Rename them."
        )
    frame = raw.loc[list(found.values())].set_axis(list(found))
    own = settings.changed(top_features="all", scale=False, sex_linked="keep", correct_batch=False)
    return prepare({name: frame}, **own.model_dump())[name].reindex(samples)


def _describe_samples(data: Dataset, params: Params, samples: pd.Index) -> None:
    problems, survival, known = Problems(), params.survival, pd.DataFrame(index=samples)
    if data.tables:
        columns = _named_columns(params)
        known, notes = join_tables(list(samples), data.tables, columns)
        data.notes += notes
        if sex := _sex_column([name for table in data.tables for name in table.text]):
            with suppress(InputError):  # nobody named this column, so it must not stop the study
                data.sex = as_labels(join_tables(list(samples), data.tables, [sex])[0][sex]).rename(
                    "sex"
                )
    data.annotations = as_variables(known[params.annotations], params.categories)
    data.covariates = as_variables(
        known[survival.adjust_for if survival else []], params.categories
    )
    if params.clusters and not params.clusters.path:
        data.labels = known[params.clusters.column]
    declared = params.samples and params.samples.patient
    patients = as_labels(known[declared]) if declared else samples.to_series().map(tcga_patient)
    if patients.dropna().duplicated().any():
        data.patients = patients
    where = " and ".join(table.name for table in data.tables)
    for column in sorted({*params.annotations, *data.covariates} - set(params.categories)):
        with problems.collect():
            refuse_stray_words(known[column], where)
    if survival:
        with problems.collect():
            data.outcome, notes = read_outcome(
                known[survival.time],
                known[survival.event],
                start=known[survival.start] if survival.start else None,
                patients=data.patients,
                event_value=survival.event_value,
                where=where,
            )
            data.notes += notes
    problems.raise_any()


def _sex_column(names: Iterable[object]) -> str | None:
    return next((str(name) for name in names if str(name).casefold() in ("sex", "gender")), None)


def _named_columns(params: Params) -> list[str]:
    named = [
        *params.annotations,
        *params.categories,
        params.samples.patient if params.samples else None,
    ]
    if params.clusters and not params.clusters.path:
        named.append(params.clusters.column)
    if survival := params.survival:
        named += [*survival.time, survival.event, survival.start, *survival.adjust_for]
    return list(dict.fromkeys(filter(None, named)))


def _check_sizes(params: Params, n_whole: int) -> None:
    """Refuse now what a method would refuse in the middle of the run."""
    for tried in (params, *(changed(params, *choice) for choice in own_alternatives(params))):
        try:
            if n_whole >= limits.MIN_SAMPLES:
                checked_grid(tried.integration, n_whole)
                check_size(tried.snf, min(n_whole, limits.MAX_SNF_SAMPLES))
        except InputError as error:
            raise InputError(str(error) if tried is params else f"alternatives: {error}") from None


def _load_cells(data: Dataset, params: Params, cells: CellStudy, files: Files) -> None:
    name, problems = files.name(cells.path), Problems()
    data.cell_file = file = cell_files.read_outline(
        files[cells.path], cells.use_rep, cells.modality
    )
    n_repeats = file.obs.index.duplicated().sum()
    file.obs.index = cell_files.unique_names(file.obs)
    problems.messages += [
        f"{name}: obs has no {column!r}. {suggestion(column, file.obs.columns)}"
        for column in _named_columns(params)
        if column not in file.obs
    ]
    with problems.collect():
        check_representation(file, cells.use_rep, name)
    with problems.collect():
        selected = file.obs.iloc[cell_files.select_cells(file.obs, cells.select, name)]
        if len(selected) < limits.MIN_SAMPLES:
            raise InputError(
                f"{name}: has {len(selected)} cells to cluster, and it takes {limits.MIN_SAMPLES}. "
                "Widen `cells.select`, or use a larger file."
            )
    problems.raise_any()
    data.annotations = as_variables(selected[params.annotations], params.categories)
    if params.clusters and not params.clusters.path:
        data.labels = selected[params.clusters.column]
    if sex := _sex_column(selected):
        data.sex = as_labels(selected[sex]).rename("sex")
    data.notes += file.notes
    if n_repeats:
        data.notes.append(f"{n_repeats:,} cells repeat another's name, and were given a suffix.")
