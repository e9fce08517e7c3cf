"""What sets the clusters apart, and whether their outcome differs."""

import pandas as pd

from analysis.methods.explain.annotations import Associations
from analysis.methods.survival.compare import Survival
from analysis.params.settings import ALPHA
from analysis.phrases import (
    clusters_called,
    count,
    inflect,
    joined,
    listed,
    only_if,
    p_is,
    sentence,
)
from analysis.study.study import Study

# With thousands of cells or patients, a link can be beyond chance and yet this weak.
_SLIGHT = 0.2


def _leading_markers(study: Study, most: int) -> dict[int, str]:
    if study.markers is None:
        return {}
    # A layer that is only shown, such as mutations, did not set the clusters apart.
    table = study.markers.table[~study.markers.table.layer.isin(study.data.shown)]
    # Of cells, a gene that few others express says more than one that all do.
    sizes = table.share_in - table.share_out if "share_in" in table else table.effect
    table = table.loc[sizes.abs().sort_values(ascending=False, kind="stable").index]
    # A gene can be a feature of several layers.
    shared = pd.Index([f for names in study.markers.measured.values() for f in names])
    features = table.feature.astype(str)
    table = table.assign(
        feature=features.mask(
            features.isin(shared[shared.duplicated()]), features + " (" + table.layer + ")"
        )
    )
    found = {}
    for cluster, rows in table.groupby("cluster"):
        raised = rows[rows.direction == "up"]
        names = (raised if len(raised) else rows).feature[:most]
        found[int(str(cluster))] = f"{'high' if len(raised) else 'low'} {', '.join(names)}"
    return found


def markers(study: Study) -> str:
    if study.markers is None:
        return ""
    if len(study.names) < 2:
        return "There are no markers, because there are fewer than two clusters."
    leading = _leading_markers(study, 2 if len(study.names) <= 3 else 1)
    parts = [
        f"{clusters_called([cluster], study.names)} has {text.replace(', ', ' and ')}"
        for cluster, text in leading.items()
    ]
    bare = [cluster for cluster in study.names if cluster not in leading]
    more = only_if(len(parts) > 6, "; and so on")
    return joined(
        only_if(
            parts and study.audit.verdict == "not supported",
            "Markers do not show that clusters are real: any division has some.",
        ),
        only_if(parts, f"{sentence('; '.join(parts[:6]))}{more}."),
        only_if(bare, f"No feature stands out in {clusters_called(bare, study.names)}."),
    )


def cluster_table(study: Study) -> pd.DataFrame:
    """Give each cluster its row of the summary."""
    table = study.audit.clusters[["cluster", "name", "n", "verdict"]]
    if not study.clustering.names:
        table = table.drop(columns="name")
    if study.markers:
        table = table.assign(markers=table.cluster.map(_leading_markers(study, 3)).fillna(""))
    if (donors := study.audit.tables.get("donors")) is not None:
        table = table.assign(donors=table.cluster.map(donors.set_index("cluster").n_donors))
    if study.associations and study.associations.cross_tables:
        table = table.assign(
            matches=[_match(study.associations, cluster) for cluster in table.cluster]
        )
    return table


def _match(associations: Associations, cluster: int) -> str:
    """Name the annotation's value that overlaps the cluster most, if it is typical of it."""
    linked, best = (
        set(associations.tests.variable[associations.tests.p_adjusted <= ALPHA]),
        (0.0, ""),
    )
    for name, counts in associations.cross_tables.items():
        if name in linked and cluster in counts:
            own, everyone = counts[cluster], counts.sum(axis=1)
            share, overlap = own / own.sum(), own / (own.sum() + everyone - own)
            typical = (share >= 0.5) & (share > everyone / everyone.sum() + 0.1)
            for level in counts.index[typical]:
                best = max(
                    best, (overlap[level], f"{name}: {level} ({share[level]:.0%} of the cluster)")
                )
    return best[1]


def associations(found: Associations | None) -> str:
    if found is None:
        return ""
    tests = found.tests.dropna(subset="p").sort_values("effect", ascending=False, kind="stable")
    if tests.empty:
        return (
            "No annotation could be compared: that takes two clusters and a variable that varies."
        )
    linked = tests[tests.p_adjusted <= ALPHA]
    slight, linked = linked[linked.effect < _SLIGHT], linked[linked.effect >= _SLIGHT]
    close, rest = linked[linked.ari >= 0.7], linked[~(linked.ari >= 0.7)]
    unlinked = listed(tests.variable[tests.p_adjusted > ALPHA], 5, "or")
    return joined(
        only_if(len(close), f"The clusters closely match {listed(close.variable, 4)}."),
        only_if(
            len(rest),
            f"{'They also' if len(close) else 'The clusters'} differ in "
            f"{listed(rest.variable, 5)}.",
        ),
        only_if(
            len(slight),
            f"{'They' if len(linked) else 'The clusters'} differ only slightly in "
            f"{listed(slight.variable, 5)}.",
        ),
        only_if(
            unlinked,
            f"{'They' if len(linked) + len(slight) else 'The clusters'} do not clearly differ in "
            f"{unlinked}.",
        ),
    )


def survival(study: Study, result: Survival | None) -> str:
    if result is None:
        return ""
    if result.p_value is None:
        return "Survival cannot be compared: that takes two clusters with follow-up, and an event."
    p_value = p_is(result.p_value, result.n_permutations)
    if result.p_value > ALPHA:
        return f"Survival does not clearly differ between the clusters ({p_value})."
    # The area under each curve, to the shortest follow-up, ranks them even without a median.
    end = result.curves.groupby("cluster").time.max().min()
    areas = {
        c: (rows.survival * rows.time.clip(upper=end).diff().shift(-1)).sum()
        for c, rows in result.curves.groupby("cluster")
    }
    worst = clusters_called([int(str(min(areas, key=areas.__getitem__)))], study.names)
    return f"Survival differs between the clusters, and is worst in {worst} ({p_value})."


def cox(study: Study) -> str:
    model = study.cox
    assert model is not None
    if model.failure:
        return f"There is no Cox model: {model.failure}."
    adjusted = listed(study.data.covariates.columns)
    text = (
        f"The Cox model{only_if(adjusted, f', adjusted for {adjusted},')} has "
        f"{count(model.n, 'patient')}, {count(model.events, 'event')} and a concordance of "
        f"{model.concordance:.2f}."
    )
    text += only_if(
        model.n_incomplete,
        f" It leaves out {count(model.n_incomplete, 'patient')} with a missing covariate.",
    )
    text += only_if(
        model.n_eventless,
        f" It leaves out {count(model.n_eventless, 'patient')} in groups with no event.",
    )
    if not model.terms.p_proportional.count():
        return text
    text += only_if(
        model.events < 10 * model.terms.p_wald.count(),
        " With fewer than ten events for each term, its intervals are rough.",
    )
    if len(doubtful := named_terms(study).term[model.terms.p_proportional <= ALPHA]):
        return (
            f"{text} Hazards may not be proportional for {listed(doubtful)}, so a ratio there is "
            "an average over time."
        )
    return f"{text} A score test gives no evidence against proportional hazards."


def named_terms(study: Study) -> pd.DataFrame:
    assert study.cox is not None
    return study.cox.terms.replace(
        {"term": {f"Cluster {c}": name for c, name in study.clustering.names.items()}}
    )


def table_one(study: Study, found: Associations, clusters: pd.Series) -> pd.DataFrame:
    sizes = clusters[clusters > 0].value_counts()
    titles = {
        c: f"{sentence(clusters_called([c], study.names))} (n = {n:,})" for c, n in sizes.items()
    }
    return found.description.rename(columns={**titles, "Overall": f"Overall (n = {sizes.sum():,})"})


def mutations(study: Study) -> str:
    if (tests := study.mutations) is None or tests.empty:
        return ""
    if (hits := tests[tests.fdr <= ALPHA]).empty:
        return (
            f"None of the {len(tests):,} genes tested is clearly mutated more often in one cluster."
        )
    parts = [
        f"{listed(rows.gene, 3)} in {clusters_called([int(str(c))], study.names)}"
        for c, rows in hits.groupby("cluster")
    ]
    return f"Some genes are mutated more often in one cluster: {'; '.join(parts)}."


def pathways(study: Study) -> str:
    result = study.enrichment
    assert result is not None
    if not result.n_tests:
        return "No gene set could be tested."
    hits = result.table.gene_set[result.table.fdr <= ALPHA].unique()
    if not len(hits):
        return f"No gene set is enriched at a false discovery rate of {ALPHA:.0%}."
    return (
        f"{sentence(count(len(hits), 'gene set'))} {inflect(len(hits), 'is', 'are')} enriched at "
        f"a false discovery rate of {ALPHA:.0%}: {listed(hits, 4)}."
    )


def unmatched_gene_sets(coverage: pd.DataFrame) -> list[str]:
    return [
        f"No set in {file} has five members among the measured features. Its ids look like "
        f"{rows.set_ids.iloc[0]}; the features look like "
        + "; ".join(f"{row.feature_ids} ({row.layer})" for row in rows.itertuples())
        + ". Use a GMT file with the same kind of id."
        for file, rows in coverage.groupby("file")
        if not rows.sets_tested.any()
    ]
