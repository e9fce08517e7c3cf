"""Which choices matter, and what changed between versions."""

from typing import Any

from analysis.phrases import closeness, count, inflect, joined, listed, only_if
from analysis.study.study import Study
from analysis.versions.changes import Changes

# What each setting is about, and how to say one of its values.
_WORDS = {
    "n_neighbors": ("the number of neighbours", "with {} neighbours"),
    "min_dist": ("how tightly UMAP packs samples", "with a minimum distance of {} in UMAP"),
    "layer_dims": ("how many dimensions each layer is given", "with {} dimensions for each layer"),
    "min_pts": ("the smallest cluster allowed", "with no cluster under {} samples"),
    "n_components": ("the number of principal components", "with {} components"),
    "top_features": ("how many features are used", "with the {} most variable features"),
    "n_clusters": ("the number of clusters asked for", "with {} clusters"),
}
_CLOSE = 0.75
_NEAR_TIE = 0.9
_SCALINGS = {
    "true": "with z-scores",
    "false": "with unscaled values",
    "pareto": "with Pareto scaling",
}


def in_words(row: Any) -> tuple[str, str]:
    """Say what a row of the alternatives is about, and what was tried."""
    section, _, key = row.setting.rpartition(".")
    if section == "layers":
        return key, f"without {key}"
    where = only_if(
        section.startswith("layers.") and section != "layers.*",
        f" in {section.removeprefix('layers.')}",
    )
    if key == "resolution":
        finer = float(row.alternative) > float(row.reported)
        return "how finely the data is cut", f"with a {'finer' if finer else 'coarser'} cut"
    if key == "scale":
        return "scaling", _SCALINGS.get(row.alternative, "with another scaling") + where
    subject, phrase = _WORDS.get(key, (plain := key.replace("_", " "), f"with {plain} set to {{}}"))
    return subject, phrase.format(row.alternative) + where


def sensitivity(study: Study) -> str:
    if (table := study.sensitivity) is None:
        if study.clustering.method == "given":
            return (
                "Not tested: the method that made these labels cannot be run again with other "
                "settings."
            )
        return "No other choices were tried."
    if study.clusters.max() < 2:
        splits = int((table.n_clusters > 1).sum())
        return (
            f"Of {count(len(table), 'other choice')} tried, {splits or 'none'} would have divided "
            f"the {study.unit}s."
        )
    worst = next(table.sort_values("agreement", kind="stable").itertuples())
    seeds = table.seeds_low.iloc[0]
    if table.matters.any() and table.agreement.min() < _CLOSE:
        subject, tried = in_words(worst)
        outcome = (
            f"the clusters are {closeness(float(str(worst.agreement)))} these"
            if int(str(worst.n_clusters)) > 1
            else f"{study.clustering.name} finds no clusters"
        )
        more = only_if(
            table.matters.sum() > 1,
            f" Of the {len(table)} choices tried, {table.matters.sum()} change the clusters more "
            "than another seed does.",
        )
        return f"The result depends most on {subject}: {tried}, {outcome}.{more}"
    if seeds < _CLOSE:
        return (
            "The result depends most on chance: with another seed, the clusters are "
            f"{closeness(seeds)} these."
        )
    counts = sorted(set(table.n_clusters) - {study.clusters.max()})
    return (
        f"With each of the {len(table)} other choices tried, most {study.unit}s are grouped as here"
        + only_if(counts, f", though some choices give {' or '.join(map(str, counts))} clusters")
        + "."
    )


def other_methods(study: Study) -> str:
    """Warn if a method with other clusters nearly won, or if none comes near these."""
    fit = study.clustering
    own, others = fit.candidates[fit.candidates.chosen], fit.candidates[~fit.candidates.chosen]
    if others.empty or study.clusters.max() < 2:
        return ""
    rivals = others[(others.modularity >= _NEAR_TIE * own.modularity.item()) & (others.ari < 0.5)]
    if len(rivals) and fit.method in fit.opinions and study.params.integration.method == "auto":
        return (
            f"{listed(fit.opinions[key].name for key in rivals.method)} "
            f"{inflect(len(rivals), 'finds', 'find')} other clusters, which fit the data about as "
            "well."
        )
    return only_if(
        others.ari.max() < 0.4,
        f"No other method that was tried divides the {study.unit}s in this way.",
    )


def changes(study: Study, found: Changes) -> str:
    then, now = (each.results["verdict"] for each in (found.before, found.after))
    causes = [
        f"{row.what} changed from {row.before} to {row.after}"
        + only_if(row.because, f" (because: {str(row.because).rstrip('.')})")
        for row in found.values[: found.n_causes].itertuples()
        if not str(row.what).startswith("software ")
    ]
    upgraded = found.values.what.astype(str).str.startswith("software ").any()
    otherwise = "only the software changed" if upgraded else "no setting or input changed"
    moved = (
        f"{count(len(found.moved), study.unit)} of {found.n_shared:,} moved"
        if len(found.moved)
        else f"No {study.unit} moved"
    )
    return joined(
        f"Since {found.before.label}: {listed(causes, 3) or otherwise}.",
        f"{moved if found.n_shared else f'Every {study.unit} has another id'}, and the verdict",
        f"is still '{now}'." if now == then else f"went from '{then}' to '{now}'.",
    )
