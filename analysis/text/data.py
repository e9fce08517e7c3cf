"""What went into a study, in words."""

import pandas as pd

from analysis.data.prepare.layers import Layers, identical_samples
from analysis.errors import examples
from analysis.phrases import count, inflect, joined, listed, only_if
from analysis.study.dataset import Dataset
from analysis.study.study import Study


def overview(study: Study) -> str:
    n = len(study.samples)
    if study.cells:
        assert study.data.cell_file is not None
        in_file = len(study.data.cell_file.obs)
        share = f"all {n:,}" if n == in_file else f"{n:,} of the {in_file:,}"
        donors = study.patients
        return f"The analysis has {share} cells of the file" + (
            "." if donors is None else f", from {count(donors.nunique(), 'donor')}."
        )
    layers, dropped = study.prepared, study.prepared.alignment.dropped
    n_lacking = int((study.completeness < 1).sum())
    why = {
        reason.replace("Not in", "no data in")
        .replace("Too", "too")
        .replace("Normal", "being normal")
        for reason in dropped.reason
    }
    return joined(
        only_if(
            study.params.example == "cohort",
            "This cohort is simulated, and describes no real patients.",
        ),
        f"The analysis has {count(n, 'sample')}, with data in {listed(layers)}.",
        only_if(
            n_lacking,
            f"{n_lacking:,} of them {inflect(n_lacking, 'lacks', 'lack')} a layer, and "
            f"{inflect(n_lacking, 'was', 'were')} clustered on the others.",
        ),
        only_if(
            len(dropped),
            f"{count(len(dropped), 'other')} {inflect(len(dropped), 'was', 'were')} left out, for "
            f"{listed(sorted(why), 3)}.",
        ),
    )


def layer_table(layers: Layers) -> pd.DataFrame:
    steps = layers.steps.groupby("layer")
    first, names = steps.first(), list(layers)
    table = pd.DataFrame(
        [layers.alignment.shapes[name] for name in names],
        first.index,
        ["samples_in_file", "features_in_file"],
    )
    return table.assign(
        values=[layers.settings[name].kind.replace("_", " ") for name in names],
        percent_missing=100 * steps.missing.max() / first.samples / first.features,
        samples_used=first.samples,
        features_used=steps.features.last(),
    ).reset_index()


def data_notes(data: Dataset, layers: Layers | None) -> list[str]:
    notes = list(data.notes)
    if not layers:
        return notes
    notes += layers.alignment.notes
    if len(respelled := layers.alignment.respelled):
        first = respelled.iloc[0]
        notes.append(
            f"Ids matched to another spelling: {len(respelled):,}, such as "
            f"{first.id_in_file!r} in {first.layer} to {first['sample']!r}."
        )
    for layer, groups in identical_samples(layers).items():
        notes.append(
            f"{layer}: {sum(map(len, groups)):,} samples have exactly the values of another, "
            f"such as {examples(groups[0][:3])}. Identical samples cluster together, whatever the "
            "reason."
        )
    return notes


def correction(check: pd.DataFrame, batch: str) -> str:
    """Say whether the batches mix, from the table of `batch_check`."""
    now, mixed = check.iloc[0], check.mixing.iloc[0] >= 0.6
    text = (
        f"The batches (column {batch!r}) {'mix well' if mixed else 'do not mix well'}: a cell has "
        f"{now.mixing:.0%} as many neighbours from other batches as perfect mixing would give."
    )
    if len(check) > 1:
        before = check.iloc[1]
        text += (
            f" Before Harmony it had {before.mixing:.0%}, and there were "
            f"{count(before.n_clusters, 'cluster')}."
        )
    return text + only_if(
        not mixed, " Either the batches hold different cells, or the correction is incomplete."
    )
