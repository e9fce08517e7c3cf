"""What a params file may say."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from analysis.errors import key_suggestion
from analysis.params.settings import (
    SEED,
    Audit,
    Auto,
    CellPreprocessing,
    FusedGraph,
    Fusion,
    Integration,
    Leiden,
    Metagenes,
    Names,
    Preprocessing,
    Seed,
    Settings,
    as_list,
    setting,
)

Example = Literal["cohort", "pbmc"]


def _as_section(value: Any) -> Any:
    """Let a bare path stand for a section that has only a path."""
    return {"path": value} if isinstance(value, str | list) else value


class TableFile(Settings):
    id_column: str | None = setting(None, "The column of ids, if it is not found by itself.")
    sheet: str | None = setting(
        None, "The sheet of a workbook, or the object of an `.RData` file, that has several."
    )
    decimal: Literal["auto", ".", ","] = setting("auto", "The decimal mark.")


class LayerFile(TableFile):
    path: str = setting(
        ...,
        "The file, or a pattern with `*` for files of one sample each. A bare path can stand for "
        "the whole section.",
    )
    columns: Names = setting(
        [], "The columns of values, such as `LFQ intensity *`, where the star is the sample's name."
    )
    samples_in: Literal["auto", "rows", "columns"] = setting(
        "auto", "Where the samples are. `auto` goes by the ids that the files share."
    )
    modality: str | None = setting(
        None, "The modality of an `.h5mu` file, or the view of a long table."
    )


class Layer(Preprocessing, LayerFile):
    cluster: bool = setting(True, "`false` shows the layer by cluster, and lets it shape nothing.")


class Samples(TableFile):
    path: Names = setting(..., "The sample table, or a list of them.", min_length=1)
    annotations: Names = setting([], "Columns to compare with the clusters.")
    batch: str | None = setting(None, "The column that holds the technical batch.")
    patient: str | None = setting(
        None, "The column that says whose sample it is. TCGA barcodes say so themselves."
    )
    categories: Names = setting([], "Columns whose numbers are codes for categories.")


class Outcome(Settings):
    time: Names = setting(
        ...,
        "The column of follow-up times, or one for the dead and one for the living.",
        min_length=1,
    )
    start: str | None = setting(None, "The column of start dates, if `time` holds dates.")
    event: str = setting(..., "The column that says whether the event happened.")
    event_value: str | None = setting(None, "The value that means an event, if it is ambiguous.")
    unit: str | None = setting(None, "The unit of time, for the axes.")
    adjust_for: Names = setting([], "Covariates of the Cox model.")
    n_permutations: int = setting(
        99_999,
        "Permutations for each p-value. One above 0.1 stops at 4,999, and past ten pairs of "
        "clusters each pair gets fewer.",
        ge=999,
        le=10_000_000,
    )


class CellSource(Settings):
    path: str = setting(..., "An `.h5ad`, `.h5mu` or 10x `.h5` file, a zarr store or a 10x folder.")
    modality: str | None = setting(None, "The modality of an `.h5mu`, or the genome of an `.h5`.")
    use_rep: str = setting(
        "auto",
        "The `obsm` key to cluster, `X` for the matrix itself, or `counts` to compute components. "
        "`auto` takes what the file's neighbours were found in, else `X_pca`, else `counts`.",
    )
    select: dict[str, Names] = setting({}, "Keep only cells with these values in `obs` columns.")
    annotations: Names = setting([], "`obs` columns to compare with the clusters.")
    batch: str | None = setting(None, "The `obs` column that holds the technical batch.")
    donor: str | None = setting(None, "The `obs` column that says whose cell it is.")
    categories: Names = setting([], "`obs` columns whose numbers are codes for categories.")


class CellStudy(CellPreprocessing, CellSource):
    def preparation(self) -> dict[str, Any]:
        """Return the keywords of `prepare_cells`."""
        return self.model_dump(
            include={*CellPreprocessing.model_fields, "modality", "use_rep", "select", "batch"}
        )


class Labels(TableFile):
    column: str = setting(..., "The column of labels, in the sample table or in `obs`.")
    path: str | None = setting(None, "A table of their own, if the labels are not there.")


LayerFiles = dict[str, Annotated[Layer, BeforeValidator(_as_section)]]


class Cohort(Settings):
    layers: LayerFiles = setting(
        ..., "Some or all of the study's layers, under the same names.", min_length=1
    )
    samples: Annotated[Samples | None, BeforeValidator(_as_section)] = setting(
        None, "What is known about these samples."
    )
    survival: Outcome | None = setting(None, "Their outcome.")
    centre: bool = setting(
        False,
        "Centre each feature on this cohort's mean before assigning, as for another platform.",
    )

    def preprocessing(self) -> dict[str, dict[str, Any]]:
        """Return the steps that were set for this cohort's own layers."""
        return {
            name: layer.model_dump(include=set(Preprocessing.model_fields), exclude_defaults=True)
            for name, layer in self.layers.items()
        }


def _as_labels(value: Any) -> Any:
    return {"column": value} if isinstance(value, str) else value


class Params(Settings):
    name: str = setting(..., "The report's folder: letters, digits, spaces, `.`, `_` and `-`.")
    title: str | None = setting(None, "The report's heading. The default is the name.")
    extends: str | None = setting(
        None, "A params file of shared settings, which this one overrides."
    )
    authors: Names = setting([], "Who the report is by.")
    logo: str | None = setting(None, "A PNG or JPEG image for the report's head.")
    notes: dict[str, str] = setting(
        {}, "The authors' own text, by chapter: Markdown, or the path of a `.md` file."
    )
    chapters: Names = setting(
        [], "Your own notebooks. One that is named like a built-in chapter replaces it."
    )
    seed: Seed = setting(SEED, "The master seed, from which every other derives.")
    example: Example | None = setting(None, "A built-in example, in place of `layers` or `cells`.")
    layers: LayerFiles = setting({}, "The omics tables, by name.", max_length=50)
    missing_layers: Literal["keep", "drop"] = setting(
        "keep", "What to do with a sample that lacks some of the layers."
    )
    layers_left_out: Names = setting(
        [], "Layers that you decided against, for the record. `--set layers.NAME=null` adds one."
    )
    cells: Annotated[CellStudy | None, BeforeValidator(_as_section)] = setting(
        None, "A single-cell file, in place of `layers`."
    )
    samples: Annotated[Samples | None, BeforeValidator(_as_section)] = setting(
        None, "What is known about the samples."
    )
    survival: Outcome | None = setting(None, "The outcome, from the sample table.")
    gene_sets: Names = setting([], "GMT files for enrichment.")
    clusters: Annotated[Labels | None, BeforeValidator(_as_labels)] = setting(
        None, "Labels made elsewhere, to audit in place of our own clusters."
    )
    cluster_names: dict[int, Annotated[str, Field(min_length=1, max_length=60)]] = setting(
        {}, "Your names for the clusters, as `number: name`."
    )
    validation: dict[str, Cohort] = setting(
        {}, "Other cohorts in which to look for the clusters, by name.", max_length=20
    )
    integration: Integration = setting(Integration(), "The choice of method, and GAUDI.")
    snf: Fusion = setting(Fusion(), "Similarity network fusion.")
    fused_graph: FusedGraph = setting(FusedGraph(), "Leiden on the graph of all the layers.")
    metagenes: Metagenes = setting(Metagenes(), "Attribution of the embedding to features.")
    audit: Audit = setting(Audit(), "The null test and subsampling behind the verdict.")
    leiden: Leiden = setting(Leiden(), "Leiden stability.")
    alternatives: bool | Auto | dict[str, Annotated[list[Any], BeforeValidator(as_list)]] = setting(
        "auto",
        "Other choices to try, one at a time, as `setting: [values]`; `layers.*.KEY` changes "
        "every layer. `false` tries none.",
    )
    because: dict[str, str] = setting({}, "Your reasons, as `setting: reason`.")

    @field_validator("name")
    @classmethod
    def _is_a_folder_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w([\w .-]{0,78}\w)?", name) or name.lower() == "index.html":
            raise ValueError(
                f"{name[:90]!r} cannot name a folder. Use up to 80 letters, digits, spaces, dots, "
                "dashes and underscores, and put free text in `title`."
            )
        return name

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if bool(self.layers) == bool(self.cells):
            raise ValueError("give exactly one of `layers`, `cells` or `example`.")
        if self.cells and (self.samples or self.survival):
            raise ValueError(
                "`samples` and `survival` go with `layers`. Name obs columns in "
                "`cells.annotations`."
            )
        if self.layers and not any(layer.cluster for layer in self.layers.values()):
            raise ValueError("every layer has `cluster: false`. Cluster on at least one.")
        if self.clusters and not (self.clusters.path or self.samples or self.cells):
            raise ValueError(
                "`clusters` names a column. Give its table as `samples` or `clusters.path`."
            )
        if self.clusters and self.integration.n_clusters != "auto":
            raise ValueError(
                "`integration.n_clusters` would cut the labels of `clusters` anew. Remove it, and "
                "merge or split them in their own table."
            )
        if len(set(self.cluster_names.values())) < len(self.cluster_names):
            raise ValueError("`cluster_names` gives two clusters one name. Make each different.")
        for name, cohort in self.validation.items():
            if not set(cohort.layers) <= set(self.layers) | set(self.layers_left_out) or self.cells:
                raise ValueError(
                    f"validation.{name}: its layers must be among the study's, under the same "
                    "names."
                )
            if cohort.survival and not cohort.samples:
                raise ValueError(f"validation.{name}: `survival` needs `samples`.")
        if self.survival and not self.samples:
            raise ValueError("`survival` names columns of a sample table. Give it as `samples`.")
        if self.survival and {*self.survival.time, self.survival.event} & {
            *self.survival.adjust_for,
            self.batch,
        }:
            raise ValueError("the outcome cannot be a covariate or the batch. Name other columns.")
        if any(layer.correct_batch for layer in self.layers.values()) and not self.batch:
            raise ValueError("`correct_batch` needs a batch. Name its column in `samples.batch`.")
        known = [key for key, *_ in walk(self)] + [f"layers.{name}" for name in self.layers]
        for key in self.because:
            # A reason may concern a layer that was left out.
            if key not in known and key not in type(self).model_fields and not _names_layer(key):
                raise ValueError(f"because: {key!r} is no setting. {key_suggestion(key, known)}")
        return self

    @property
    def left_out(self) -> list[str]:
        return [name for name in self.layers_left_out if name not in self.layers]

    @property
    def batch(self) -> str | None:
        source = self.cells or self.samples
        return source.batch if source else None

    @property
    def annotations(self) -> list[str]:
        """The columns to compare with the clusters, the batch included."""
        source = self.cells or self.samples
        named = (
            [*source.annotations, source.batch, self.cells.donor if self.cells else None]
            if source
            else []
        )
        # Labels under audit would only match themselves.
        if self.clusters and not self.clusters.path and self.clusters.column not in named[-2:]:
            named = [name for name in named if name != self.clusters.column]
        return list(dict.fromkeys(filter(None, named)))

    @property
    def categories(self) -> list[str]:
        """The columns that are categories even if they hold numbers."""
        source = self.cells or self.samples
        donor = self.cells.donor if self.cells else None
        return list(filter(None, [*source.categories, source.batch, donor])) if source else []

    @property
    def paths(self) -> list[str]:
        found: set[str] = set()
        map_paths(self.model_dump(), lambda path: found.add(path) or path)  # type: ignore[func-returns-value]
        return sorted(found)

    @property
    def clustered(self) -> dict[str, Layer]:
        return {name: layer for name, layer in self.layers.items() if layer.cluster}

    def unstyled(self) -> Self:
        """Leave out what only dresses the report, and no chapter reads."""
        return self.model_copy(update={"title": None, "authors": [], "logo": None, "notes": {}})

    def of_cohort(self, name: str) -> Self:
        """Return the params by which a validation cohort is read, like the first."""
        cohort = self.validation[name].model_dump(exclude={"centre"}, exclude_none=True)
        return self.of({"name": self.name, **cohort})


def is_note_file(note: str) -> bool:
    return bool(re.fullmatch(r".{1,200}\.md", note.strip()))


def map_paths(document: dict[str, Any], change: Callable[[str], str]) -> None:
    """Change, in place, every path in a params document, validated or not."""

    def changed_path(value: Any) -> Any:
        if isinstance(value, dict):
            return value | {"path": changed_path(value["path"])} if "path" in value else value
        if isinstance(value, list):
            return [changed_path(item) for item in value]
        return change(value) if isinstance(value, str) else value

    def members(key: str) -> dict[str, Any]:
        return inner if isinstance(inner := document.get(key), dict) else {}

    for key in ("cells", "samples", "gene_sets", "chapters", "logo"):
        if key in document:
            document[key] = changed_path(document[key])
    members("clusters").update(changed_path(members("clusters")))
    members("layers").update(
        {name: changed_path(layer) for name, layer in members("layers").items()}
    )
    members("notes").update(
        {k: change(note.strip()) for k, note in members("notes").items() if is_note_file(str(note))}
    )
    for cohort in members("validation").values():
        if isinstance(cohort, dict):
            map_paths(cohort, change)


def _names_layer(key: str) -> bool:
    section, _, *rest = key.split(".", 2) if "." in key else ("", "")
    return section == "layers" and set(rest) <= set(Layer.model_fields)


def walk(section: Settings, prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Yield the dotted key, value and pydantic field of every setting."""
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, Settings):
            yield from walk(value, f"{prefix}{name}.")
        elif name == "layers":
            for layer in sorted(value):
                yield from walk(value[layer], f"layers.{layer}.")
        else:
            yield prefix + name, value, field


def subset[S: Settings](kind: type[S], section: Settings) -> S:
    return kind(**section.model_dump(include=set(kind.model_fields)))


def assign(document: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key in a params document. None removes it."""
    head, _, rest = key.partition(".")
    parts = key.split(".")
    if head in ("because", "alternatives", "notes") and rest:
        parts = [head, rest]
    elif head == "layers" and isinstance(layers := document.get(head), Mapping):
        for name in layers:  # a layer's name may itself hold dots
            if rest == name or rest.startswith(f"{name}."):
                parts = [head, name, *filter(None, rest[len(name) :].split("."))]
        if parts[1:2] == ["*"]:
            for name in list(layers):
                assign(document, ".".join([head, name, *parts[2:]]), value)
            return
    for part in parts[:-1]:
        inner = document.get(part)
        if not isinstance(inner, dict):
            is_file = inner is not None and part not in ("alternatives", "clusters")
            inner = document[part] = {"path": inner} if is_file else {}
        document = inner
    if value is None:
        document.pop(parts[-1], None)
    else:
        document[parts[-1]] = value


def changed(params: Params, key: str, value: Any) -> Params:
    document: dict[str, Any] = params.model_dump() | {"validation": {}}
    assign(document, key, value)
    return Params.of(document, lambda _: f"alternatives, {key}: ")


def own_alternatives(params: Params) -> list[tuple[str, Any]]:
    """List the user's alternatives, less any that change nothing or leave no layer."""
    listed = params.alternatives if isinstance(params.alternatives, dict) else {}
    needed = [f"layers.{name}" for name in params.layers] if len(params.layers) == 1 else []
    return [
        (key, value)
        for key, values in listed.items()
        if key not in needed and not concerns_left_out(params, key)
        for value in values
        if changed(params, key, value).model_dump(exclude={"validation"})
        != params.model_dump(exclude={"validation"})
    ]


def concerns_left_out(params: Params, key: str) -> bool:
    return any(f"{key}.".startswith(f"layers.{name}.") for name in params.left_out)
