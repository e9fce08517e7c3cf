"""`cluster-audit check`: how a params file and its data are understood. It runs no chapter."""

from collections.abc import Iterator

import loky
import pandas as pd

from analysis.commands.columns import undeclared
from analysis.data.prepare.cells import check_representation, expression_kind, needs_correction
from analysis.data.read.cells import read_counts
from analysis.errors import examples
from analysis.methods.explain.enrichment import enrich
from analysis.params.model import CellStudy, Params
from analysis.params.settings import spell
from analysis.phrases import count
from analysis.report.chapters import chapters_of
from analysis.study.dataset import Dataset, Files, load_dataset
from analysis.study.request import Request
from analysis.text.data import data_notes
from analysis.text.meaning import unmatched_gene_sets

# Seconds on one core of a current server, for each sample: one UMAP, and one Leiden clustering.
_UMAP_SECONDS, _LEIDEN_SECONDS = 1.2e-3, 1.2e-5
_OVERHEAD_SECONDS = 30


def describe(request: Request) -> Iterator[str]:
    params, files = request.params, Files(request)
    own = [chapter.path.name for chapter in chapters_of(request) if not chapter.built_in]
    data = load_dataset(params, files)
    n = len(data.annotations)
    yield from _cells(params.cells, data, files) if params.cells else _layers(params, data)
    for name, values in data.annotations.items():
        kind = f"{values.nunique()} categories" if values.dtype == object else "a number"
        yield (
            f"{'Batch' if name == params.batch else 'Annotation'} {name}: {kind}; missing: "
            f"{values.isna().sum():,}."
        )
    if data.labels is not None:
        yield (
            f"Labels to audit: {data.labels.nunique()} clusters; without a label: "
            f"{data.labels.isna().sum():,}."
        )
    if data.patients is not None:
        yield f"Patients: {data.patients.nunique() + data.patients.isna().sum():,}."
    if data.outcome is not None:
        yield (
            f"Survival: {data.outcome.time.count():,} patients with follow-up, "
            f"{data.outcome.event.sum():.0f} events."
        )
    for name, sets in data.gene_sets.items():
        yield f"Gene sets in {name}: {len(sets):,}."
    for name, cohort in data.cohorts.items():
        yield (
            f"Validation cohort {name}: {len(cohort.annotations):,} samples with "
            f"{', '.join(cohort.raw)}."
        )
    if own:
        yield f"Your own chapters, whose code `run` will execute: {', '.join(own)}."
    if isinstance(min_pts := params.integration.min_pts, int) and 2 * min_pts > n:
        yield f"Note: {n:,} samples cannot form two clusters of {min_pts}, so all will be noise."

    runs = params.integration.n_seeds if params.layers else 0
    partitions = (params.leiden.n_boot + 2) * len(params.leiden.resolutions)
    work = n * (2 * runs * (len(params.layers) + 1) * _UMAP_SECONDS + partitions * _LEIDEN_SECONDS)
    minutes = max(round((_OVERHEAD_SECONDS + work / loky.cpu_count()) / 60), 1)
    yield f"The job: roughly {count(minutes, 'minute')} on {count(loky.cpu_count(), 'core')}."


def _layers(params: Params, data: Dataset) -> Iterator[str]:
    layers = data.prepared(params)
    for name, frame in layers.items():
        (rows, width), used = layers.alignment.shapes[name], layers.settings[name]
        yield (
            f"Layer {name}: {rows:,} samples in {data.samples_in[name]}, {width:,} features, of "
            f"which {frame.shape[1]:,} are used; transform {used.transform}, scale "
            f"{spell(used.scale)}."
        )
        for choice in layers.choices[layers.choices.layer == name].itertuples():
            yield f"  {choice.setting}: {spell(choice.value)}, because {choice.why}."
    for name, frame in data.shown.items():
        yield f"Layer {name}: {frame.shape[1]:,} features, which are shown and not clustered on."
    whole = pd.concat([frame.iloc[:, 0] for frame in layers.values()], axis=1).notna().all(axis=1)
    yield (
        f"Shared by all layers: {whole.sum():,} samples, such as "
        f"{examples(whole.index[whole][:3])}."
    )
    if not whole.all():
        yield f"  Kept, though they lack a layer: {examples(whole.index[~whole], 3)}"
    for reason, dropped in layers.alignment.dropped.groupby("reason"):
        yield f"  {reason}: {examples(dropped['sample'], 3)}"
    measured = {name: list(frame) for name, frame in (layers | data.shown).items()}
    unmatched = (
        unmatched_gene_sets(enrich([], measured, data.gene_sets).coverage) if data.gene_sets else []
    )
    yield from (f"Note: {note}" for note in [*data_notes(data, layers), *unmatched])
    for table in data.tables:
        yield from _hints(table.text, "samples", params.batch, "patient", data.patients is not None)


def _cells(cells: CellStudy, data: Dataset, files: Files) -> Iterator[str]:
    file = data.cell_file
    assert file is not None
    use_rep = check_representation(file, cells.use_rep, cells.path)
    yield (
        f"Cells: {len(data.annotations):,} of {len(file.obs):,}, with {file.n_genes:,} genes; "
        f"clustered on {use_rep}."
    )
    if use_rep == "counts" and cells.kind == "auto":
        adata = read_counts(files[cells.path], cells.modality, unscaled=True)
        kind = expression_kind(adata.X)
        yield f"  kind: {kind.value}, because {kind.why} (in {adata.uns['source']})."
    if cells.correct_batch == "auto":
        choice = needs_correction(use_rep, data.annotations[cells.batch] if cells.batch else None)
        yield f"  correct_batch: {spell(choice.value)}, because {choice.why}."
    yield from (f"Note: {note}" for note in data.notes)
    yield from _hints(file.obs, "cells", cells.batch, "donor", bool(cells.donor))


def _hints(
    table: pd.DataFrame, section: str, batch: str | None, person: str, known: bool
) -> Iterator[str]:
    for key, role, declared in (("batch", "batch", batch), (person, "person", known)):
        if not declared and (column := undeclared(table, role)) and column != batch:
            yield (
                f"Note: the column {column!r} looks like a {key}. If it is, name it as "
                f"`{section}.{key}`."
            )
