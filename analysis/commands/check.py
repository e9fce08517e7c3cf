"""`cluster-audit check`: how a params file and its data are understood, with nothing computed."""

from collections.abc import Iterator

import loky

from analysis.errors import examples
from analysis.methods.audit.sensitivity import BASELINES
from analysis.methods.clustering.gaudi import SIDE_SEEDS
from analysis.study import alternatives
from analysis.study.decisions import spell
from analysis.study.study import Study
from analysis.text import prose
from analysis.text.phrases import count

# Seconds on one core of a current server, for each sample: one UMAP, and one Leiden clustering.
_UMAP_SECONDS, _LEIDEN_SECONDS = 1.2e-3, 1.2e-5
_OVERHEAD_SECONDS = 30


def describe(study: Study) -> Iterator[str]:
    params, data = study.params, study.data
    n = len(data.selected if params.cells else data.annotations)
    if params.cells and data.cell_file:
        use_rep = data.chosen.get("cells.use_rep", params.cells.use_rep)
        yield (
            f"Cells: {n:,} of {len(data.cell_file.obs):,}, with {study.n_genes:,} genes; "
            f"clustered on {use_rep}."
        )
    for name, frame in data.layers.items():
        (rows, width), used = data.layers.alignment.shapes[name], data.layers.settings[name]
        yield (
            f"Layer {name}: {rows:,} samples in {data.samples_in[name]}, {width:,} features, of "
            f"which {frame.shape[1]:,} are used; transform {used.transform}, scale "
            f"{str(used.scale).lower()}."
        )
        for choice in data.layers.choices.query("layer == @name").itertuples():
            yield f"  {choice.setting}: {spell(choice.value)}, because {choice.why}."
    if data.layers:
        yield (
            f"Shared by all layers: {n:,} samples, such as {examples(data.annotations.index[:3])}."
        )
        for reason, dropped in data.layers.alignment.dropped.groupby("reason"):
            yield f"  {reason}: {examples(dropped['sample'], 3)}"
    for name, values in data.annotations.items():
        kind = f"{values.nunique()} categories" if values.dtype == object else "a number"
        yield (
            f"{'Batch' if name == params.batch else 'Annotation'} {name}: {kind}; missing: "
            f"{values.isna().sum():,}."
        )
    if data.outcome is not None:
        yield (
            f"Survival: {data.outcome.time.count():,} patients with follow-up, "
            f"{data.outcome.event.sum():.0f} events."
        )
    for name, sets in data.gene_sets.items():
        yield f"Gene sets in {name}: {len(sets):,}."
    yield from (f"Note: {note}" for note in prose.data_notes(study))
    if isinstance(min_pts := params.integration.min_pts, int) and 2 * min_pts > n:
        yield f"Note: {n:,} samples cannot form two clusters of {min_pts}, so all will be noise."

    runs = 0
    if params.layers and not study.uses_snf:
        tried = (
            len(alternatives.layer_choices(params, data)) + BASELINES if params.alternatives else 0
        )
        runs = (
            params.audit.n_null
            + params.audit.n_boot
            + tried * min(SIDE_SEEDS, params.integration.n_seeds)
        )
    runs += params.integration.n_seeds if params.layers else 0
    partitions = (params.leiden.n_boot + 2) * len(params.leiden.resolutions)
    work = n * (runs * (len(params.layers) + 1) * _UMAP_SECONDS + partitions * _LEIDEN_SECONDS)
    minutes = max(round((_OVERHEAD_SECONDS + work / loky.cpu_count()) / 60), 1)
    yield (
        f"The job: {f'{runs} GAUDI runs and ' if runs else ''}{partitions} Leiden clusterings, "
        f"roughly {count(minutes, 'minute')} on {count(loky.cpu_count(), 'core')}."
    )
