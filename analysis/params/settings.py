"""Every setting with its one default, shared by the params file and the Python API.

This module loads no numerical library, so that a mistyped setting is reported at once.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from analysis.errors import InputError, key_suggestion, suggestion
from analysis.limits import MAX_GRID, MAX_LAYER_DIMS, MAX_NEIGHBOURS, MAX_REPLICATES

SEED = 42
ALPHA = 0.05
# With fewer null replicates, no p-value can reach ALPHA.
FEWEST_NULLS = round(1 / ALPHA) - 1
STABLE = 0.75
# The ways to cluster layers, each with the module that offers it as `METHOD`.
METHODS = {
    "gaudi": "analysis.methods.clustering.gaudi",
    "snf": "analysis.methods.clustering.snf",
    "leiden": "analysis.methods.clustering.fused",
}
ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
    ),
    "1",
)


def as_list(value: Any) -> Any:
    """Let one value stand for a list of one."""
    return [value] if isinstance(value, str | int | float) else value


def _sorted_unique[T: (int, float)](values: list[T]) -> list[T]:
    return sorted(set(values))


def setting(default: Any, description: str, *, published: Any = ..., **checks: Any) -> Any:
    """Declare a setting. `published` is its value in the method's own paper or package."""
    extra = {} if published is ... else {"published": published}
    return Field(default, description=description, json_schema_extra=extra, **checks)


def known_method(name: str) -> str:
    if name not in (known := ["auto", *METHODS]):
        raise ValueError(f"there is no method {name!r}. {suggestion(name, known)}")
    return name


Auto = Literal["auto"]
Names = Annotated[list[str], BeforeValidator(as_list)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Count = Annotated[int, Field(ge=1)]
Several = Annotated[int, Field(ge=2)]
Replicates = Annotated[int, Field(ge=0, le=MAX_REPLICATES)]
Share = Annotated[float, Field(ge=0, le=1)]
Kind = Literal[
    "auto",
    "counts",
    "log_counts",
    "abundances",
    "log_abundances",
    "shares",
    "proportions",
    "ratios",
    "calls",
    "components",
]
Fraction = Annotated[float, Field(ge=0.5, lt=1)]
type Grid[T] = Annotated[
    list[T],
    Field(min_length=1, max_length=MAX_GRID),
    BeforeValidator(as_list),
    AfterValidator(_sorted_unique),
]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @classmethod
    def of(cls, values: Mapping[str, Any], place: Callable[[str], str] = lambda _: "") -> Self:
        """Validate `values`, and describe every fault, after the `place` of its key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = _describe(cls, error)
            raise InputError("\n".join(place(key) + fault for key, fault in faults)) from None

    def changed(self, **changes: Any) -> Self:
        return self.of(self.model_dump(exclude_unset=True) | changes)


class _Seeded(Settings):
    seed: Seed


def checked_seed(seed: int) -> int:
    return _Seeded.of({"seed": seed}).seed


class Preprocessing(Settings):
    max_missing_features: Share = setting(
        0.2, "Drop a feature that is missing in a larger share of the samples."
    )
    max_missing_samples: Share = setting(
        0.8, "Drop a sample that lacks a larger share of the features that remain."
    )
    normal_tissue: Literal["drop", "keep"] = setting(
        "drop", "What to do with TCGA's normal samples, in a layer that also has tumours."
    )
    sex_linked: Literal["drop", "keep"] = setting(
        "drop", "What to do with XIST, genes of the Y chromosome, and regions of X and Y."
    )
    kind: Kind = setting("auto", "What the values are. The other `auto` steps follow from it.")
    zeros: Literal["auto", "keep", "missing"] = setting(
        "auto", "Whether a value of 0 or less is a measurement, or means not detected."
    )
    normalise: Literal["auto", "none", "median", "total"] = setting(
        "auto",
        "Remove each sample's depth or loading: by its median ratio to the typical sample, or by "
        "its total.",
    )
    transform: Literal["auto", "none", "log2", "log_cpm", "m_values", "clr"] = setting(
        "auto",
        "Transform of the values. `auto` logs counts and other unlogged amounts. `clr`, the "
        "centred log-ratio, suits antibody tags.",
    )
    impute: Literal["auto", "median", "low", "minimum", "zero"] = setting(
        "auto",
        "What fills a gap: the feature's median, a value below the sample's detection limit, the "
        "feature's minimum, or zero.",
    )
    correct_batch: bool = setting(False, "Remove the effect of `samples.batch` with ComBat.")
    top_features: Count | Literal["all"] = setting(2000, "Keep the most variable features.")
    rank_by: Literal["auto", "variance", "correlation"] = setting(
        "auto",
        "What counts as variable. `auto` takes correlation with other features for z-scores.",
    )
    scale: bool | Literal["auto", "pareto"] = setting(
        "auto",
        "`true` divides each feature by its standard deviation, and `pareto` by the root of that. "
        "`auto` is `pareto`, but `false` for 0/1 data and components.",
    )


class Integration(Settings):
    method: Annotated[str, AfterValidator(known_method)] = setting(
        "auto",
        "`gaudi`, `snf` or `leiden`. `auto` runs all three and takes the clusters that fit the "
        "fused graph best; but where `min_pts` is set and no method named, it is GAUDI.",
    )
    n_clusters: Auto | Several = setting(
        "auto", "Take this level of the tree of clusters, in place of the method's own."
    )
    min_pts: Literal["auto", "published"] | Several = setting(
        "auto",
        "HDBSCAN's smallest cluster. `published` is 3% of the samples.",
        published="published",
    )
    min_pts_grid: Auto | Grid[Several] = setting("auto", "The values of `min_pts` to sweep.")
    n_seeds: Replicates = setting(20, "Runs in the consensus.", published=1, ge=1)
    consensus: Literal["labels", "procrustes"] = setting(
        "labels", "Combine the runs' labels, or cluster the median of their embeddings."
    )
    noise: Literal["keep", "nearest"] = setting(
        "keep", "Leave noise unassigned, or give it to the nearest cluster.", published="keep"
    )
    n_neighbors: Several = setting(15, "Neighbours in each UMAP.", published=15, le=MAX_NEIGHBOURS)
    min_dist: Share = setting(0.01, "UMAP's minimum distance.", published=0.01)
    layer_dims: Count = setting(
        4, "Dimensions of each layer's own UMAP.", published=4, le=MAX_LAYER_DIMS
    )

    @model_validator(mode="before")
    @classmethod
    def _min_pts_means_gaudi(cls, values: Any) -> Any:
        return (
            {"method": "gaudi", **values}
            if isinstance(values, Mapping) and "min_pts" in values
            else values
        )


class Fusion(Settings):
    n_neighbors: Several = setting(20, "Neighbours in each layer's network.", published=20)
    mu: float = setting(0.5, "Width of the similarity kernel.", published=0.5, gt=0, le=10)
    n_clusters: Auto | Several = setting("auto", "Clusters to cut. `auto` takes the eigengap.")
    max_clusters: Several = setting(20, "The most clusters that the eigengap may choose.")


class FusedGraph(Settings):
    n_components: Several = setting(20, "Principal components of each layer.", le=100)
    n_neighbors: Auto | Annotated[int, Field(ge=2, le=MAX_NEIGHBOURS)] = setting(
        "auto",
        "Neighbours in each layer. `auto` is the root of the number of samples, from 20 to 50. It "
        "is a third of them at most.",
    )
    resolution: float = setting(0.5, "Leiden's resolution.", gt=0, le=100)


class Metagenes(Settings):
    model: Literal["xgboost", "random_forest"] = setting(
        "xgboost", "The model that predicts the embedding from a layer.", published="xgboost"
    )
    spread: bool | Auto = setting(
        "auto",
        "Share credit among correlated features: ten trees a round, each split seeing a tenth of "
        "the features. `auto` does unless there is one seed.",
        published=False,
    )
    screen: Literal["auto", "all"] | Count = setting(
        "auto",
        "Fit on this many of the features most correlated with each axis, in fewer bins than 256. "
        "`auto` is 500, or `all` with one seed.",
        published="all",
    )
    top: Count = setting(20, "A run selects its most important features, this many at most.")
    min_frequency: Share = setting(0.6, "A stable feature is selected in this share of the runs.")


class Audit(Settings):
    n_null: Replicates = setting(39, "Rotated copies of the data in the null test. 0 skips it.")
    n_boot: Replicates = setting(
        20,
        "Subsamples for each cluster's stability. A close call gets four times as many, and as "
        "many more rotations.",
        ge=1,
    )
    frac: Fraction = setting(0.8, "Share of the samples in each subsample.")


class Leiden(Settings):
    resolutions: Grid[Annotated[float, Field(gt=0, le=100)]] = setting(
        [0.2, 0.4, 0.8, 1.2, 1.6], "The resolutions to compare."
    )
    n_boot: Replicates = setting(
        20,
        "Subsamples to recluster. Past 10,000 cells, a resolution whose outcome is plain stops "
        "halfway.",
        published=20,
        ge=1,
    )
    frac: Fraction = setting(0.8, "Share of the cells in each subsample.", published=0.8)
    n_neighbors: Several = setting(15, "Neighbours in the graph.", published=15, le=MAX_NEIGHBOURS)
    n_components: Count | None = setting(None, "Use only the first components.")
    threshold: Share = setting(STABLE, "Mean Jaccard of a stable cluster.", published=STABLE)
    show: float | None = setting(
        None,
        "For cells: describe this resolution's clusters, in place of the merged ones.",
        gt=0,
        le=100,
    )
    n_null: Replicates = setting(
        19, "Gaussian clouds to compare each resolution with. 0 skips that.", published=0
    )


class CellPreprocessing(Settings):
    kind: Literal["auto", "counts", "log_counts", "normalised"] = setting(
        "auto", "What the expression values are. `counts` stands for any unlogged amounts."
    )
    min_genes: Auto | Count = setting(
        "auto", "Drop cells with fewer genes. `auto` is 200, or 1 in a panel of under 5,000 genes."
    )
    top_genes: Count = setting(2000, "Highly variable genes to keep.")
    n_pcs: Several = setting(50, "Principal components to compute.")
    correct_batch: bool | Auto = setting(
        "auto",
        "Correct the components for `batch` with Harmony. `auto` does, unless the file is "
        "integrated already.",
    )


def sections_in(annotation: Any) -> list[type[Settings]]:
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        return [annotation]
    return [section for part in get_args(annotation) for section in sections_in(part)]


def _keys(section: type[Settings], prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield prefix + name
        for inner in sections_in(field.annotation):
            yield from _keys(
                inner, f"{prefix}{name}.{'NAME.' * ('dict[' in str(field.annotation))}"
            )


def _describe(root: type[Settings], error: ValidationError) -> list[tuple[str, str]]:
    """Write one line a key; pydantic gives one for each member of a union."""
    expected: dict[tuple[str, str], list[str]] = {}
    lines = []
    for fault in error.errors():
        section, keys, named = root, [], False
        for part in map(str, fault["loc"]):
            if named:  # the user's own name for a layer
                keys.append(part)
                named = False
            elif part in section.model_fields:
                keys.append(part)
                annotation = section.model_fields[part].annotation
                if not (inner := sections_in(annotation)):
                    break
                section, named = inner[0], "dict[" in str(annotation)
            else:
                keys.append(part)
        key, message = ".".join(keys), fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            siblings = [".".join([*keys[:-1], name]) for name in section.model_fields]
            lines.append(
                (key, f"unknown key {key!r}. {key_suggestion(key, siblings, _keys(root))}")
            )
        elif fault["type"] == "missing":
            lines.append((key, f"{key} is required. Add it."))
        elif fault["type"] == "value_error":
            lines.append((key, f"{key}: {message}" if key else message))
        else:
            if fault["type"] == "model_type":
                message = "a group of `key: value` lines"
            wanted = re.sub(r"^\w+ should (be )?|(, unable| after validation|, got).*", "", message)
            wanted = re.sub(r"^have", "a list or text with", wanted)
            expected.setdefault((key, repr(fault["input"])[:60]), []).append(wanted)
    for (key, given), options in expected.items():
        choices = " or ".join(dict.fromkeys(options))
        lines.append((key, f"{key} is {given}. It should be {choices}."))
    return lines


def spell(value: Any) -> str:
    """Write a value as a params file would."""
    if isinstance(value, dict):
        return "; ".join(f"{key}: {spell(inner)}" for key, inner in value.items()) or "none"
    if isinstance(value, list):
        return ", ".join(map(spell, value)) or "none"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
