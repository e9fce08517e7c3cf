"""Several layers brought to the same samples, and preprocessed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from analysis import limits
from analysis.data.prepare.fitted import Fitted
from analysis.data.prepare.steps import Step, Survey, preprocess, too_incomplete
from analysis.data.read.ids import is_normal_tissue, unify
from analysis.data.read.layers import combine_repeats
from analysis.data.samples.variables import by_sample
from analysis.errors import InputError, Problems, examples
from analysis.params.settings import Preprocessing


@dataclass(frozen=True)
class Alignment:
    """Which samples went where. Both tables have one row for each sample concerned."""

    samples: pd.Index
    shapes: dict[str, tuple[int, int]]
    dropped: pd.DataFrame
    respelled: pd.DataFrame
    notes: list[str]


class Layers(dict[str, pd.DataFrame]):
    """Frames with the same sorted samples in rows, and the record of how they came to be.

    `choices` says what each `auto` chose and why, and `steps` what was then done. `fitted` applies
    those steps to new samples. `quality` has each sample's loading and share of gaps, by layer.
    `surveys` saves work when the same layers are prepared in another way.
    """

    alignment: Alignment
    choices: pd.DataFrame
    steps: pd.DataFrame
    fitted: dict[str, Fitted]
    quality: pd.DataFrame
    surveys: dict[str, Survey]

    @property
    def settings(self) -> dict[str, Preprocessing]:
        return {name: fitted.settings for name, fitted in self.fitted.items()}


def prepare(
    layers: Mapping[str, pd.DataFrame],
    per_layer: Mapping[str, Mapping[str, Any]] | None = None,
    *,
    batch: pd.Series | None = None,
    missing_layers: str = "keep",
    **settings: Any,
) -> Layers:
    """Align frames that have samples in rows, and preprocess each.

    `settings` are a layer's preprocessing keys in the params file, such as `transform` or
    `top_features`, and hold for all layers; `per_layer` overrides them by layer name.
    `batch`, indexed by sample, is what `correct_batch=True` removes. A sample that lacks a layer
    has a row of NaN in it, or with `missing_layers="drop"` is left out.
    """
    per_layer = per_layer or {}
    if not layers or set(per_layer) - set(layers):
        raise InputError(f"Give layers by name, and settings only for those: {examples(layers)}.")
    if missing_layers not in ("keep", "drop"):
        raise InputError(f"missing_layers is {missing_layers!r}. It should be 'keep' or 'drop'.")
    chosen = {name: Preprocessing.of({**settings, **per_layer.get(name, {})}) for name in layers}
    frames, alignment = align(layers, chosen, missing_layers)
    return preprocess_all(frames, alignment, chosen, batch, {})


def align(
    layers: Mapping[str, pd.DataFrame], settings: Mapping[str, Preprocessing], missing_layers: str
) -> tuple[dict[str, pd.DataFrame], Alignment]:
    """Give each sample one id, and cut each layer to the samples that are kept and that it has."""
    problems = Problems()
    frames, notes = {}, []
    for name in sorted(layers):
        with problems.collect():
            limits.refuse_past(limits.MAX_SAMPLES, len(layers[name]), "samples", name)
            limits.refuse_past(limits.MAX_FEATURES, layers[name].shape[1], "features", name)
            frames[name], found = combine_repeats(_numeric(layers[name], name), name)
            notes += [f"{name}: {note}" for note in [*layers[name].attrs.get("notes", []), *found]]
    problems.raise_any()
    shapes = {name: (len(frame), frame.shape[1]) for name, frame in frames.items()}

    normals: set[str] = set()
    for name, frame in frames.items():
        normal = frame.index.map(is_normal_tissue).to_numpy(bool)
        if settings[name].normal_tissue == "drop" and 0 < normal.sum() < len(frame):
            frames[name] = frame[~normal]
            normals |= set(frame.index[normal])
    if normals:
        notes.append(
            f"By their TCGA barcodes, {len(normals):,} samples are normal tissue or controls, and "
            "were left out. `normal_tissue: keep` clusters them with the tumours."
        )
    common = unify({name: frame.index for name, frame in frames.items()})
    frames = {
        name: _rows(f.set_axis(f.index.map(common[name]), copy=False), None)
        for name, f in frames.items()
    }
    present = {name: set(frame.index) for name, frame in frames.items()}
    if len(frames) > 1:
        # A layer whose ids match no other's is a mistake, and not a set of further patients.
        n_linked = min(
            len(own & set.union(*(ids for o, ids in present.items() if o != name)))
            for name, own in present.items()
        )
        n_shared = (
            n_linked if missing_layers == "keep" else len(set.intersection(*present.values()))
        )
        finding = f"The layers share only {n_shared:,} samples"
        if n_shared < limits.MIN_SAMPLES:
            raise InputError(_few_shared(frames, f"{finding}, and it takes {limits.MIN_SAMPLES}."))
        if 2 * n_shared < min(map(len, frames.values())):
            notes.append(_few_shared(frames, f"{finding}.").replace("\n", " "))
    gappy = {name: set(too_incomplete(frame, settings[name])) for name, frame in frames.items()}
    for name in [
        name
        for name, f in frames.items()
        if _too_sparse(f.drop(index=list(gappy[name])) if gappy[name] else f, settings[name])
    ]:
        if len(frames) > 1:
            notes.append(
                f"{name} was left out: hardly any of its features is measured in "
                f"{1 - settings[name].max_missing_features:.0%} of its samples. Raising "
                "`max_missing_features` would bring it in."
            )
            del frames[name], present[name]
    usable = [present[name] - gappy[name] for name in frames]
    kept = set.union(*usable) if missing_layers == "keep" else set.intersection(*usable)
    dropped = dict.fromkeys(normals - kept, "Normal tissue")
    for sample in set.union(*present.values()) - kept:
        absent = [name for name in frames if sample not in present[name]]
        incomplete = [name for name in frames if sample in gappy[name]]
        dropped[sample] = (
            f"Not in {', '.join(absent)}"
            if absent and missing_layers == "drop"
            else f"Too many missing values in {', '.join(incomplete)}"
        )
    if len(kept) < limits.MIN_SAMPLES:
        reasons = sorted({reason for reason in dropped.values() if reason.startswith("Too")})
        remedy = f"{'. '.join(reasons)}. Raise `max_missing_samples`, or leave the layer out."
        finding = f"Only {len(kept)} samples can be used, and it takes {limits.MIN_SAMPLES}."
        raise InputError(f"{finding} {remedy}" if reasons else _few_shared(frames, finding))
    respelled = sorted(
        (sample, name, own)
        for name in frames
        for own, sample in common[name].items()
        if own != sample and sample in kept
    )
    frames = {
        name: _rows(frame, own & kept)
        for (name, frame), own in zip(frames.items(), usable, strict=True)
    }
    return frames, Alignment(
        pd.Index(sorted(kept), name="sample"),
        shapes,
        pd.DataFrame(sorted(dropped.items()), columns=["sample", "reason"]),
        pd.DataFrame(respelled, columns=["sample", "layer", "id_in_file"]),
        notes,
    )


def _too_sparse(frame: pd.DataFrame, settings: Preprocessing) -> bool:
    if len(frame) < limits.MIN_SAMPLES:
        return True
    n_usable = (np.isnan(frame.to_numpy()).mean(0) <= settings.max_missing_features).sum()
    return bool(n_usable < min(limits.MIN_SAMPLES, frame.shape[1] / 20))


def preprocess_all(
    frames: Mapping[str, pd.DataFrame],
    alignment: Alignment,
    settings: Mapping[str, Preprocessing],
    batch: pd.Series | None,
    surveys: Mapping[str, Survey],
) -> Layers:
    problems = Problems()
    done = {}
    for name, frame in frames.items():
        with problems.collect():
            batches = None if batch is None else by_sample(batch, frame.index, "batch")
            done[name] = preprocess(
                frame, settings[name], f"Layer {name!r}", batches, surveys.get(name)
            )
    problems.raise_any()
    layers = Layers(
        {name: each.frame.reindex(alignment.samples, copy=False) for name, each in done.items()}
    )
    layers.alignment, layers.fitted = alignment, {name: each.fitted for name, each in done.items()}
    layers.choices = pd.DataFrame(
        [
            (name, key, *choice)
            for name, each in done.items()
            for key, choice in each.choices.items()
        ],
        columns=["layer", "setting", "value", "why"],
    )
    layers.steps = pd.DataFrame(
        [(name, *step) for name, each in done.items() for step in each.steps],
        columns=["layer", *Step._fields],
    )
    layers.surveys = {name: each.survey for name, each in done.items()}
    layers.quality = pd.concat({name: each.survey.quality for name, each in done.items()}, axis=1)
    return layers


def identical_samples(layers: Mapping[str, pd.DataFrame]) -> dict[str, list[list[str]]]:
    """Group, for each layer that has any, the different ids that hold the same values."""
    found = {}
    for name, frame in layers.items():
        groups: dict[bytes, list[str]] = {}
        frame = frame[frame.iloc[:, 0].notna()]
        for sample, row in zip(frame.index, frame.to_numpy(), strict=True):
            groups.setdefault(row.tobytes(), []).append(sample)
        if twins := [group for group in groups.values() if len(group) > 1]:
            found[name] = twins
    return found


def _rows(frame: pd.DataFrame, samples: set[str] | None) -> pd.DataFrame:
    ordered = pd.Index(sorted(frame.index if samples is None else samples), name="sample")
    return (
        frame.set_axis(ordered, copy=False) if frame.index.equals(ordered) else frame.loc[ordered]
    )


def _numeric(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    frame = frame.set_axis(frame.index.map(str), copy=False)
    frame = frame.set_axis(frame.columns.map(str), axis=1, copy=False)
    frame.attrs = {}
    if set(map(str, frame.dtypes.unique())) in ({"float32"}, {"float64"}):
        return frame
    try:
        return frame.astype(float)
    except (TypeError, ValueError) as error:
        text = frame.select_dtypes(exclude=["number", "bool"]).columns
        raise InputError(
            f"{name}: the columns {examples(text)} are not all numbers ({error}). "
            "Move ids to the index, and drop descriptive columns."
        ) from None


def _few_shared(frames: Mapping[str, pd.DataFrame], finding: str) -> str:
    lines = [
        finding,
        *(f"  {name} has {len(f):,}: {examples(f.index, 3)}." for name, f in frames.items()),
    ]
    if len(frames) > 1:
        lines.append(
            "If those are features, set the layer's `samples_in`. If the ids are in another "
            "column, set its `id_column`. A second cohort goes under `validation`. "
            "Otherwise rename the samples, or leave a layer out. "
            "Other spellings are matched only one to one, and never across TCGA sample types."
        )
    return "\n".join(lines)
