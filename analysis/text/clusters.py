"""Where the clusters come from, and what the other methods make of the data."""

import pandas as pd

from analysis.methods.audit.sensitivity import best_matches
from analysis.methods.clustering.base import Clustering
from analysis.methods.clustering.gaudi import GaudiFit
from analysis.methods.clustering.leiden_result import LeidenSweep
from analysis.methods.clustering.merged import destinations
from analysis.methods.explain.metagenes import Attribution
from analysis.methods.partitions import NOISE
from analysis.params.settings import STABLE
from analysis.phrases import (
    closeness,
    clusters_called,
    count,
    inflect,
    joined,
    listed,
    only_if,
    sentence,
)
from analysis.study.study import Study


def found(fit: Clustering, unit: str) -> str:
    sizes = fit.clusters[fit.clusters != NOISE].value_counts().sort_index()
    text = (
        f"{fit.name} {'give' if fit.method == 'given' else 'finds'} {count(len(sizes), 'cluster')}"
    )
    if len(sizes) > 6:
        text += f", of {sizes.min():,} to {sizes.max():,} {unit}s"
    elif len(sizes):
        text += f", of {listed(f'{size:,}' for size in sizes)} {unit}s"
    noise = int((fit.clusters == NOISE).sum())
    return text + only_if(noise, f", with {count(noise, unit)} in none") + "."


def how_chosen(study: Study) -> str:
    fit = study.clustering
    if fit.method not in fit.opinions:
        return (
            "They were made elsewhere. Our own clusters are other opinions, and do not enter the "
            "verdict."
        )
    if study.cells:
        return fit.description.replace(" [@leiden]", "").replace("the gap test below", "a gap")
    own = fit.opinions[fit.method].clusters.max()
    level = only_if(
        own != fit.clusters.max(),
        f" By itself it finds {count(own, 'cluster')}; the analyst asked for {fit.clusters.max()}.",
    )
    if study.params.integration.method != "auto":
        return f"This method was chosen by the analyst. The others are second opinions.{level}"
    return (
        f"Of {listed(each.name for each in fit.opinions.values())}, {fit.name} gives the clusters "
        "that keep the most neighbouring samples together, beyond chance. That rule sees no "
        f"annotation or outcome.{level}"
    )


def others(fit: Clustering) -> dict[str, Clustering]:
    return {each.name: each for key, each in fit.opinions.items() if key != fit.method}


def agreement_table(fit: Clustering) -> pd.DataFrame:
    own = fit.clusters[fit.clusters > 0] if fit.method == "given" else fit.clusters
    matches = {name: best_matches(own, each.clusters) for name, each in others(fit).items()}
    return pd.DataFrame(matches).rename_axis("cluster").reset_index()


def agreement(study: Study) -> str:
    fit, rest = study.clustering, others(study.clustering)
    if not rest or fit.clusters.max() < 2:
        return ""
    aris = fit.candidates.set_index("method").ari
    opinions = (
        f"{name} finds {count(each.clusters.max(), 'cluster')}"
        + only_if(
            each.clusters.max() > 1,
            f", {closeness(aris[each.method])} these (ARI {aris[each.method]:.2f})",
        )
        for name, each in rest.items()
    )
    table = agreement_table(fit).set_index("cluster")
    shared = table.index[(table >= STABLE).all(axis=1)]
    common = (
        f"Every method finds {clusters_called(shared, study.names)}."
        if len(shared)
        else "No cluster is found by every method."
    )
    return f"{'; '.join(opinions)}. {common}"


def second_opinion(fit: Clustering) -> Clustering:
    """Take the other method that fits the fused graph best."""
    rest = fit.candidates[~fit.candidates.chosen]
    return fit.opinions[rest.method[rest.modularity.fillna(0).idxmax()]]


def hidden_groups(study: Study) -> str:
    if not (study.tree and study.tree.divisible and len(study.names) > 1):
        return ""
    return (
        f"{sentence(clusters_called([study.tree.divisible], study.names))} may be two groups: a "
        "clear gap runs through it."
    )


def levels(study: Study) -> str:
    assert study.tree is not None
    table = study.tree.table
    holding = table.n_clusters[table.holds & ~table.reported]
    if holding.empty:
        return "No coarser or finer level has a clear gap between all its neighbouring clusters."
    text = (
        f"A clear gap parts all neighbours at {inflect(len(holding), 'the level', 'the levels')} "
        f"of {listed(holding)} clusters."
    )
    return text + only_if(
        study.layers and not study.params.clusters,
        f" To report one, set integration.n_clusters, for instance to {holding.iloc[-1]}.",
    )


def where_cells_go(fit: Clustering, stable: pd.Series) -> pd.DataFrame:
    """List, for each unstable cluster, the clusters that subsamples put its cells with."""
    shares = pd.DataFrame(destinations(fit.clusters.to_numpy(), fit.draws)).iloc[1:, 1:][
        ~stable.to_numpy()
    ]
    table = (
        shares.rename_axis(index="cluster_a", columns="cluster_b")
        .stack()
        .rename("share")
        .reset_index()
    )
    return table[table.share >= 0.02].sort_values(["cluster_a", "share"], ascending=[True, False])


def whose(study: Study, fit: Clustering, what: str) -> str:
    """Say whether a method's own chapter is about the study's clusters."""
    if fit.clusters.equals(study.clustering.clusters):
        return f"{what} {fit.name}'s, whose clusters this report describes."
    return (
        f"{what} {fit.name}'s own. The report describes other clusters, and its verdict does not "
        "cover these."
    )


def seeds(fit: GaudiFit) -> str:
    if fit.clusters.max() < 2:
        return ""
    return joined(
        only_if(
            fit.settings.n_seeds > 1,
            f"On average, any two of its {fit.settings.n_seeds} runs agree at an ARI of "
            f"{fit.sweep.seed_agreement[fit.sweep.chosen].item():.2f}. Of the "
            f"{len(fit.clusters):,} samples, {(fit.confidence >= 0.8).sum():,} stay with their "
            "cluster in at least 80% of the runs.",
        ),
        f"The mean silhouette is {fit.silhouette:.2f}. It is circular: it is measured on the "
        "embedding that made the clusters, and a plain gradient scores well on it too.",
    )


def min_pts(fit: GaudiFit) -> str:
    published = fit.sweep[fit.sweep.published].iloc[0]
    how = {"auto": "chosen from the data", "published": "the published 3% of the samples"}
    text = (
        f"GAUDI's min_pts is {fit.min_pts}, "
        f"{how.get(str(fit.settings.min_pts), 'as the analyst set it')}."
    )
    if published.min_pts != fit.min_pts:
        text += (
            f" The published 3% rule gives {published.min_pts}, and with it "
            f"{count(published.n_clusters, 'cluster')}."
        )
    low, high = fit.sweep.n_clusters.min(), fit.sweep.n_clusters.max()
    if low == high:
        return f"{text} Every value tried gives {count(low, 'cluster')}."
    return f"{text} The values tried give from {low} to {high} clusters."


def stable_metagenes(found: Attribution, fit: GaudiFit) -> str:
    if fit.settings.n_seeds == 1:
        return "With one seed, no metagene can be called stable."
    stable = found.features[found.features.stable].groupby("layer").feature.agg(list)
    parts = [
        f"{len(names)} in {layer}, {'led by' if len(names) > 2 else 'namely'} {listed(names[:2])}"
        for layer, names in stable.items()
    ]
    bare = sorted(set(found.features.layer) - set(stable.index))
    return joined(
        only_if(parts, f"Stable metagenes: {'; '.join(parts)}."),
        only_if(bare, f"Nothing is stable in {listed(bare)}."),
    )


def one_resolution(study: Study, sweep: LeidenSweep) -> str:
    if study.layers:
        return (
            "This is Leiden on the layers' joint principal components. Its clusters have their own "
            "numbers, and appear in this chapter only."
        )
    return (
        "This chapter is for those who must name one resolution. It lets the weakest cluster "
        "decide, however small, so it can differ from the "
        f"{count(study.clusters.max(), 'cluster')} that the report describes."
    )


def cell_flags(study: Study) -> str:
    if (table := study.audit.tables.get("quality")) is None or (
        flagged := table[table.flag != ""]
    ).empty:
        return ""
    return joined(
        *(
            f"{sentence(clusters_called([row.cluster], study.names))} stands out for {row.flag}"
            + (
                f", but has {row.own_genes} genes of its own, as a real type would."
                if row.own_genes >= 3
                else ", and has fewer than three genes of its own."
            )
            for row in flagged.itertuples()
        )
    )
