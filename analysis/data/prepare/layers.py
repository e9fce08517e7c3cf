"""Several layers cut to the samples that they share, and preprocessed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from analysis import limits
from analysis.data.prepare.fitted import Fitted
from analysis.data.prepare.steps import Step, preprocess, too_incomplete
from analysis.data.read.ids import is_normal_tissue, unify
from analysis.data.read.layers import combine_repeats
from analysis.errors import InputError, Problems, examples
from analysis.params.settings import Preprocessing


@dataclass(frozen=True)
class Alignment:
    """Which samples went where. Both tables have one row for each sample concerned."""

    shapes: dict[str, tuple[int, int]]
    dropped: pd.DataFrame
    respelled: pd.DataFrame
    notes: list[str]


class Layers(dict[str, pd.DataFrame]):
    """Frames with the same sorted samples in rows, and the record of how they came to be.

    `choices` says what each `auto` chose and why, and `steps` what was then done. `fitted` applies
    those steps to new samples. `quality` has each sample's loading and share of gaps, by layer.
    """

    alignment: Alignment
    choices: pd.DataFrame
    steps: pd.DataFrame
    fitted: dict[str, Fitted]
    quality: pd.DataFrame

    @property
    def settings(self) -> dict[str, Preprocessing]:
        return {name: fitted.settings for name, fitted in self.fitted.items()}


def prepare(
    layers: Mapping[str, pd.DataFrame],
    per_layer: Mapping[str, Mapping[str, Any]] | None = None,
    *,
    batch: pd.Series | None = None,
    **settings: Any,
) -> Layers:
    """Align frames that have samples in rows, and preprocess each.

    `settings` are a layer's preprocessing keys in the params file, such as `transform` or
    `top_features`, and hold for all layers; `per_layer` overrides them by layer name.
    `batch`, indexed by sample, is what `correct_batch=True` removes.
    """
    per_layer = per_layer or {}
    if not layers or set(per_layer) - set(layers):
        raise InputError(f"Give layers by name, and settings only for those: {examples(layers)}.")
    chosen = {name: Preprocessing.of({**settings, **per_layer.get(name, {})}) for name in layers}
    frames, alignment = align(layers, chosen)
    return preprocess_all(frames, alignment, chosen, None if batch is None else batch.rename(str))


def align(
    layers: Mapping[str, pd.DataFrame], settings: Mapping[str, Preprocessing]
) -> tuple[dict[str, pd.DataFrame], Alignment]:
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
    present = {name: set(ids.values()) for name, ids in common.items()}
    shared = set.intersection(*present.values())
    if len(shared) < limits.MIN_SAMPLES:
        finding = f"The layers share only {len(shared)} samples, and it takes {limits.MIN_SAMPLES}."
        raise InputError(_few_shared(frames, finding))
    if 2 * len(shared) < min(map(len, frames.values())):
        notes.append(
            _few_shared(frames, f"The layers share only {len(shared):,} samples.").replace(
                "\n", " "
            )
        )
    dropped = {
        sample: "Not in " + ", ".join(name for name in frames if sample not in present[name])
        for sample in set.union(*present.values()) - shared
    } | dict.fromkeys(normals - shared, "Normal tissue")
    for name, frame in frames.items():
        frame = frame.set_axis(frame.index.map(common[name]), copy=False)
        frames[name] = frame = _rows(frame, shared)
        for sample in too_incomplete(frame, settings[name]):
            dropped.setdefault(sample, f"Too many missing values in {name}")
    shared -= set(dropped)
    if len(shared) < limits.MIN_SAMPLES:
        reasons = {reason for reason in dropped.values() if reason.startswith("Too")}
        raise InputError(
            f"Only {len(shared)} samples remain, and it takes {limits.MIN_SAMPLES}. "
            f"{'. '.join(sorted(reasons))}. Raise `max_missing_samples`, or leave the layer out."
        )
    respelled = sorted(
        (sample, name, own)
        for name, ids in common.items()
        for own, sample in ids.items()
        if own != sample and sample in shared
    )
    frames = {name: _rows(frame, shared) for name, frame in frames.items()}
    return frames, Alignment(
        shapes,
        pd.DataFrame(sorted(dropped.items()), columns=["sample", "reason"]),
        pd.DataFrame(respelled, columns=["sample", "layer", "id_in_file"]),
        notes,
    )


def preprocess_all(
    frames: Mapping[str, pd.DataFrame],
    alignment: Alignment,
    settings: Mapping[str, Preprocessing],
    batch: pd.Series | None,
) -> Layers:
    problems = Problems()
    done = {}
    for name, frame in frames.items():
        with problems.collect():
            batches = None if batch is None else batch.reindex(frame.index)
            done[name] = preprocess(frame, settings[name], f"Layer {name!r}", batches)
    problems.raise_any()
    layers = Layers({name: each.frame for name, each in done.items()})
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
    layers.quality = pd.concat({name: each.quality for name, each in done.items()}, axis=1)
    return layers


def identical_samples(layers: Mapping[str, pd.DataFrame]) -> dict[str, list[list[str]]]:
    """Group, for each layer that has any, the different ids that hold the same values."""
    found = {}
    for name, frame in layers.items():
        groups: dict[bytes, list[str]] = {}
        for sample, row in zip(frame.index, frame.to_numpy(), strict=True):
            groups.setdefault(row.tobytes(), []).append(sample)
        if twins := [group for group in groups.values() if len(group) > 1]:
            found[name] = twins
    return found


def _rows(frame: pd.DataFrame, samples: set[str]) -> pd.DataFrame:
    ordered = pd.Index(sorted(samples), name="sample")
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
            "column, set its `id_column`. Otherwise rename the samples, or leave a layer out. "
            "Other spellings are matched only one to one, and never across TCGA sample types."
        )
    return "\n".join(lines)
