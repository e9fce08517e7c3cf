"""A study's classifier: fitted to its layers, stored as plain tables, and applied alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from analysis.data.prepare.fitted import Fitted
from analysis.data.read.ids import unify
from analysis.errors import InputError, examples, suggestion
from analysis.methods import classify
from analysis.methods.classify import Signature
from analysis.params.settings import Preprocessing
from analysis.versions.folders import open_version
from analysis.versions.tables import as_csv, read_csv

_NUMBERS = ("sharpness", "least_fit", "least_lean")
_STEPS, _SCALARS = ("kind", "zeros", "normalise", "transform"), ("base", "floor", "total", "offset")


def symbols(features: pd.Index) -> pd.Index:
    """Write names as other platforms might too: in capitals, and with no id or version behind."""
    plain = (
        features.astype(str).str.upper().str.replace(r"(?<=.)\|.*|(?<=\d{6})\.\d+$", "", regex=True)
    )
    return pd.Index(plain)


@dataclass(frozen=True)
class Classifier:
    """`steps` has each layer's preprocessing, which a signature needs if it is not by rank.

    `held_out` and `short` have the clusters as cross-validation predicts them, with the whole
    signature and with `short_signature`. They are not stored.
    """

    layers: Mapping[str, Signature]
    steps: Mapping[str, Fitted]
    names: Mapping[int, str]
    held_out: pd.Series = field(default_factory=pd.Series)
    short: pd.Series = field(default_factory=pd.Series)
    short_signature: pd.DataFrame = field(default_factory=pd.DataFrame)

    def values(self, layers: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
        """Bring raw layers to one set of samples, and to the signatures' features."""
        if not layers or (unknown := [name for name in layers if name not in self.layers]):
            wrong = unknown[0] if layers else ""
            raise InputError(
                f"The classifier has no layer {wrong!r}. {suggestion(wrong, self.layers)}"
            )
        frames = {
            name: (f.to_frame().T if isinstance(f, pd.Series) else f).rename(index=str, columns=str)
            for name, f in layers.items()
        }
        common, found = unify({name: frame.index for name, frame in frames.items()}), {}
        for name, frame in frames.items():
            signature = self.layers[name]
            wanted, frame = signature.centroids.index, frame.rename(index=common[name])
            if not frame.index.is_unique:
                raise InputError(
                    f"{name}: repeats {examples(frame.index[frame.index.duplicated()])}. Give each "
                    "sample once."
                )
            found[name] = _features(frame, wanted, name)
            if found[name].shape[1] < classify.fewest_features(signature):
                raise InputError(
                    f"{name}: has {found[name].shape[1]} of the classifier's {len(wanted)} "
                    f"features, and it takes {classify.fewest_features(signature)}. They are "
                    f"named like {examples(wanted, 3)}, and these like "
                    f"{examples(frame.columns, 3)}. Rename them, or leave this layer out."
                )
            if not signature.by_rank and (steps := self.steps.get(name)):
                moved = steps.transformed(found[name].to_numpy(), steps.loading(frame))
                found[name] = pd.DataFrame(moved, frame.index, found[name].columns)
        samples = pd.Index(
            dict.fromkeys(s for frame in found.values() for s in frame.index), name="sample"
        )
        return {name: frame.reindex(samples) for name, frame in found.items()}

    def clusters(self, values: Mapping[str, pd.DataFrame], *, centre: bool) -> pd.DataFrame:
        """Assign the samples of what `values` returned."""
        if centre and (n := len(next(iter(values.values())))) < 10:
            raise InputError(
                f"Centring takes a cohort of 10 samples or more, and this has {n}. Leave it off."
            )
        found = classify.assign(self.layers, values, centre=centre)
        found.insert(1, "name", found.cluster.map(self.names).fillna(""))
        return found

    def save(self, folder: Path) -> None:
        layers, features, references = [], {}, {}
        for name, signature in self.layers.items():
            row: dict[str, Any] = {"layer": name, "by_rank": signature.by_rank}
            row |= {key: getattr(signature, key) for key in _NUMBERS}
            if steps := self.steps.get(name):
                row |= {key: getattr(steps.settings, key) for key in _STEPS} | {
                    key: getattr(steps, key) for key in _SCALARS
                }
                if steps.settings.normalise != "none" or steps.settings.transform == "clr":
                    references[name] = steps.reference.to_frame("level")
            layers.append(row)
            features[name] = signature.centroids.add_prefix("cluster_").assign(
                mean=signature.mean, sd=signature.sd
            )
        folder.mkdir()
        tables = {
            "layers": pd.DataFrame(layers),
            "clusters": pd.DataFrame(self.names.items(), columns=["cluster", "name"]),
        }
        for file, parts in (("centroids", features), ("reference", references)):
            joined = pd.concat(parts, names=["layer", "feature"]).reset_index() if parts else None
            tables[file] = (
                pd.DataFrame(columns=["layer", "feature", "level"]) if joined is None else joined
            )
        for file, table in tables.items():
            (folder / f"{file}.csv").write_text(as_csv(table), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        layers, clusters, centroids, reference = (
            read_csv(folder / f"{file}.csv")
            for file in ("layers", "clusters", "centroids", "reference")
        )
        signatures, steps = {}, {}
        try:
            for row in layers.to_dict("records"):
                name = row["layer"]
                own, levels = (
                    t[t.layer == name]
                    .set_index("feature")
                    .drop(columns="layer")
                    .replace("", np.nan)
                    .astype(float)
                    for t in (centroids, reference)
                )
                means = own.filter(like="cluster_").rename(
                    columns=lambda c: int(c.removeprefix("cluster_"))
                )
                signatures[name] = Signature(
                    means,
                    own["mean"],
                    own.sd,
                    row["by_rank"] == "True",
                    *(float(row[k]) for k in _NUMBERS),
                )
                if row.get("kind"):
                    base, floor, total, offset = (float(row[key]) for key in _SCALARS)
                    settings = Preprocessing.of({key: row[key] for key in _STEPS})
                    steps[name] = Fitted(
                        settings, base, floor, levels.level, total, offset, pd.DataFrame()
                    )
            return cls(
                signatures,
                steps,
                dict(zip(clusters.cluster.astype(int), clusters["name"], strict=True)),
            )
        except (KeyError, ValueError, AttributeError) as error:
            raise InputError(
                f"{folder}: is damaged ({error}). Restore the version folder."
            ) from None


def _features(frame: pd.DataFrame, wanted: pd.Index, name: str) -> pd.DataFrame:
    """Take each wanted feature by its own name or, failing that, by its symbol."""
    frame = frame.loc[:, ~frame.columns.duplicated()]
    by_symbol = dict(zip(symbols(frame.columns)[::-1], frame.columns[::-1], strict=True))
    sources = {
        own: own if own in frame else by_symbol.get(plain)
        for own, plain in zip(wanted, symbols(wanted), strict=True)
    }
    sources = {own: source for own, source in sources.items() if source is not None}
    try:
        return frame[list(sources.values())].set_axis(list(sources), axis=1).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: is not all numbers ({error}). Correct it.") from None


def load_classifier(version: str | PathLike[str]) -> Classifier:
    opened = open_version(Path(version))
    if not (folder := opened.folder / "classifier").is_dir():
        remedy = "It takes a study of layers with two clusters or more."
        if opened.manifest["format"] < 2:
            remedy = (
                f"It is of format 1. `cluster-audit run {opened.params_path}` makes a version that "
                "has one."
            )
        raise InputError(f"{opened.folder}: has no classifier. {remedy}")
    return Classifier.load(folder)


def assign(
    version: str | PathLike[str] | Classifier,
    layers: Mapping[str, pd.DataFrame],
    *,
    centre: bool = False,
) -> pd.DataFrame:
    """Give new samples a version's `cluster` (0 if none fits), its `name` and a `confidence`.

    `layers` holds any of the study's layers, as `read_layer` returns them. A sample's result does
    not depend on the others, unless `centre` has each feature centred on their mean.
    """
    classifier = version if isinstance(version, Classifier) else load_classifier(version)
    return classifier.clusters(classifier.values(layers), centre=centre)
