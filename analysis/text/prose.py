"""The computed sentences that have cases. Each must be true whatever was found."""

from collections.abc import Iterable

import pandas as pd

from analysis.errors import examples
from analysis.methods.audit.verdict import Comparison
from analysis.methods.partitions import NOISE
from analysis.params.settings import ALPHA, FEWEST_NULLS
from analysis.study.study import Study
from analysis.text.phrases import count, inflect, joined, listed, only_if, p_is, sentence


def _clusters(numbers: Iterable[int]) -> str:
    numbers = list(numbers)
    return f"cluster{only_if(len(numbers) > 1, 's')} {listed(numbers)}"


def verdict(study: Study) -> str:
    found, units = study.verdict, f"{study.unit}s"
    if (n := len(found.clusters)) < 2:
        return (
            f"No division of the {units} was found: {'one group' if n else 'no group'} emerges. "
            "That does not show that there are no groups, only that this method sees none here."
        )
    stability = _under_subsampling(found.clusters, units)
    if found.p_value is None or found.n_null < FEWEST_NULLS:
        replicates = count(found.n_null, "replicate")
        return (
            f"The null test had {replicates}, and it takes {FEWEST_NULLS} to support any "
            f"cluster. {stability}"
        )
    p_value = p_is(found.p_value, found.n_null)
    if study.cells:
        p_value += f", at resolution {study.leiden.shown:g} and uncorrected for the others"
    comparison = f"more clustered than one Gaussian cloud with the same covariance ({p_value})"
    if found.rejected:
        return (
            f"The data is {comparison}. {stability} These tests do not show that a cluster is "
            "biological."
        )
    aside = only_if(found.clusters.stable.any(), " Slices of a gradient can return too.")
    return (
        f"The data is not clearly {comparison}. {stability}{aside} This does not show that there "
        "are no groups."
    )


def _under_subsampling(clusters: pd.DataFrame, units: str) -> str:
    stable, unstable = clusters.cluster[clusters.stable], clusters.cluster[~clusters.stable]
    when, n = f"when the {units} are subsampled", len(clusters)
    if unstable.empty:
        return f"{'Both' if n == 2 else f'All {n}'} clusters return {when}."
    if stable.empty:
        return (
            f"{'Neither cluster' if n == 2 else f'None of the {n} clusters'} returns reliably "
            f"{when}."
        )
    returns, does = inflect(len(stable), "returns", "return"), inflect(len(unstable), "does", "do")
    return (
        f"{sentence(when)}, {_clusters(stable)} {returns} reliably, but {_clusters(unstable)} "
        f"{does} not."
    )


def caveat(study: Study) -> str:
    clusters = study.verdict.clusters
    if study.verdict.overall == "supported":
        return "Verdict: these clusters are supported."
    if study.verdict.overall == "partly supported":
        doubtful = _clusters(clusters.cluster[~clusters.stable])
        return f"Verdict: partly supported. Read what follows about {doubtful} with caution."
    return "Verdict: not supported. What follows describes a division that may be arbitrary."


def batch_warning(study: Study) -> str:
    batch, associations = study.params.batch, study.associations
    if not (batch and associations and associations.follows(batch)):
        return ""
    row = associations.tests.set_index("variable").loc[batch]
    return (
        f"The clusters follow the batch, {batch} (Cramér's V {row.effect:.2f}, {p_is(row.p)}). "
        "They may be technical, however stable they are."
    )


def found(study: Study) -> str:
    sizes = study.clusters[study.clusters != NOISE].value_counts().sort_index()
    method = study.methods[0] if study.layers else f"Leiden at resolution {study.leiden.shown:g}"
    text = f"{method} finds {count(len(sizes), 'cluster')}"
    if len(sizes) > 6:
        text += f", of {sizes.min():,} to {sizes.max():,} {study.unit}s"
    elif len(sizes):
        text += f", of {listed(f'{size:,}' for size in sizes)} {study.unit}s"
    noise = int((study.clusters == NOISE).sum())
    if noise:
        return f"{text}, and leaves {count(noise, 'sample')} unassigned as noise."
    if study.fit and study.fit.n_reassigned and not study.uses_snf:
        return (
            f"{text}, after giving {count(study.fit.n_reassigned, 'noise sample')} to the "
            "nearest cluster."
        )
    return f"{text}."


def data_notes(study: Study) -> list[str]:
    notes = list(study.data.notes)
    if study.layers:
        notes += study.layers.alignment.notes
        if len(respelled := study.layers.alignment.respelled):
            first = respelled.iloc[0]
            notes.append(
                f"Ids matched to another spelling: {len(respelled):,}, such as "
                f"{first.id_in_file!r} in {first.layer} to {first['sample']!r}."
            )
    for layer, groups in study.data.identical.items():
        notes.append(
            f"{layer}: {sum(map(len, groups)):,} samples have exactly the values of another, "
            f"such as {examples(groups[0], 3)}. Identical samples cluster together, whatever "
            "the reason."
        )
    return notes


def min_pts_rule(study: Study) -> str:
    assert study.fit is not None
    fit, asked = study.fit, study.params.integration.min_pts
    published = fit.sweep[fit.sweep.published].iloc[0]
    how = {"auto": "chosen from the data", "published": "the published 3% of the samples"}
    text = f"min_pts is {fit.min_pts}, {how.get(str(asked), 'as set in the params')}."
    if published.min_pts != fit.min_pts:
        text += (
            f" The published 3% rule gives {published.min_pts}, and with it "
            f"a consensus of {count(published.n_clusters, 'cluster')}."
        )
    low, high = fit.sweep.n_clusters.min(), fit.sweep.n_clusters.max()
    if low == high:
        return f"{text} Every value tried gives {count(low, 'cluster')}."
    return f"{text} The values tried give from {low} to {high} clusters."


def second_opinion(study: Study, comparison: Comparison) -> str:
    other = study.methods[1]
    n_other = int((comparison.counts.columns != NOISE).sum())
    text = f"A second method, {other}, finds {count(n_other, 'cluster')}"
    if (n := comparison.counts.to_numpy().sum()) < len(study.clusters):
        text += f" in a random {n:,} of the samples"
    if study.clusters.max() < 2 or n_other < 2:
        return f"{text}." + only_if(other == "SNF", " It is bound to find at least two.")
    if not comparison.unmatched:
        return f"{text} and agrees (ARI {comparison.ari:.2f})."
    missing = _clusters(comparison.unmatched)
    if len(comparison.unmatched) == study.clusters.max():
        missing = "any of those reported"
    return f"{text} (ARI {comparison.ari:.2f}) and has no close counterpart to {missing}."


def contributions(table: pd.DataFrame) -> str:
    best, needed = table.loc[table.ari_alone.idxmax()], table.loc[table.ari_without.idxmin()]
    without = f"Leaving out {needed.layer} changes them most (ARI {needed.ari_without:.2f})."
    if needed.ari_without >= 0.9:
        without = f"They hold without any one layer (lowest ARI {needed.ari_without:.2f})."
    return (
        f"No layer alone comes closer to the integrated clusters than {best.layer} "
        f"(ARI {best.ari_alone:.2f}). {without}"
    )


def stable_metagenes(study: Study) -> str:
    assert study.metagenes is not None
    if study.params.integration.n_seeds == 1:
        return "With one seed, no metagene can be called stable."
    features = study.metagenes.features
    stable = features[features.stable].groupby("layer").feature.agg(list)
    parts = [
        f"{len(names)} in {layer}, {'led by' if len(names) > 2 else 'namely'} {listed(names[:2])}"
        for layer, names in stable.items()
    ]
    bare = sorted(set(features.layer) - set(stable.index))
    return joined(
        only_if(parts, f"Stable metagenes: {'; '.join(parts)}."),
        only_if(bare, f"Nothing is stable in {listed(bare)}."),
    )


def survival(study: Study) -> str:
    result = study.survival
    assert result is not None
    if result.p_value is None or result.statistic is None:
        return "Survival cannot be compared: that takes two clusters with follow-up, and an event."
    finding = "differs" if result.p_value <= ALPHA else "does not clearly differ"
    return (
        f"Survival {finding} between the clusters (permutation log-rank "
        f"{p_is(result.p_value, result.n_permutations)})."
    )


def cox(study: Study) -> str:
    model, adjusted = study.cox, listed(study.data.covariates.columns)
    assert model is not None
    if model.failure:
        return f"There is no Cox model: {model.failure}."
    text = (
        f"The Cox model{only_if(adjusted, f', adjusted for {adjusted},')} has "
        f"{count(model.n, 'patient')}, {count(model.events, 'event')} and a concordance of "
        f"{model.concordance:.2f}."
    )
    if model.n_incomplete:
        text += f" It leaves out {count(model.n_incomplete, 'patient')} with a missing covariate."
    if model.n_eventless:
        text += f" It leaves out {count(model.n_eventless, 'patient')} in groups with no event."
    if not model.terms.p_proportional.count():
        return text
    if model.events < 10 * model.terms.p_wald.count():
        text += " With fewer than ten events for each term, its intervals are rough."
    doubtful = model.terms.term[model.terms.p_proportional <= ALPHA]
    if len(doubtful):
        return (
            f"{text} Hazards may not be proportional for {listed(doubtful)}, so a ratio there "
            "is an average over time."
        )
    return f"{text} A score test gives no evidence against proportional hazards."


def associations(study: Study) -> str:
    assert study.associations is not None
    tests = study.associations.tests.dropna(subset="p").sort_values(
        "effect", ascending=False, kind="stable"
    )
    if tests.empty:
        return (
            "No annotation could be compared: that takes two clusters and a variable that varies."
        )
    linked = tests[tests.p_adjusted <= ALPHA]
    named = [
        row.variable + only_if(pd.notna(row.ari), f" (ARI {row.ari:.2f})")
        for row in linked.itertuples()
    ]
    others = listed(tests.variable[tests.p_adjusted > ALPHA])
    if not named:
        return f"The clusters do not clearly differ in {others}."
    return joined(
        f"The clusters differ in {listed(named, 6)}.",
        only_if(others, f"They do not clearly differ in {others}."),
    )


def markers(study: Study) -> str:
    assert study.markers is not None
    table, n = study.markers.table, int(study.clusters.max())
    if n < 2:
        return "There are no markers, because there are fewer than two clusters."
    raised = table[table.direction == "up"].sort_values("effect", ascending=False, kind="stable")
    leading = [f"{rows.feature.iloc[0]} in cluster {c}" for c, rows in raised.groupby("cluster")]
    bare = sorted(set(range(1, n + 1)) - set(table.cluster))
    text = joined(
        only_if(leading, f"The most strongly raised features are {listed(leading, 6)}."),
        only_if(bare, f"No feature has a large effect in {_clusters(bare)}."),
    )
    return text or "All markers are lowered features."


def pathways(study: Study) -> str:
    result = study.enrichment
    assert result is not None
    if not result.n_tests:
        return "No gene set could be tested."
    hits = result.table.gene_set[result.table.fdr <= ALPHA].unique()
    if not len(hits):
        return f"No gene set is enriched at an FDR of {ALPHA:.0%}."
    return (
        f"{sentence(count(len(hits), 'gene set'))} {inflect(len(hits), 'is', 'are')} enriched at "
        f"an FDR of {ALPHA:.0%}: {listed(hits, 3)}."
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


def sensitivity(study: Study) -> str:
    table = study.sensitivity
    if table is None:
        return "No other choices were tried."
    if study.clusters.max() < 2:
        splits = int((table.n_clusters > 1).sum())
        return (
            f"Of {count(len(table), 'other choice')} tried, {splits or 'none'} would have "
            f"divided the {study.unit}s."
        )
    floor = f"the lowest for another seed is {table.seeds_low.iloc[0]:.2f}"
    matter = [
        f"{r.setting} = {r.alternative} (ARI {r.agreement:.2f})"
        for r in table[table.matters].itertuples()
    ]
    if matter:
        return f"The clusters would have been different with {listed(matter)}; {floor}."
    return (
        f"None of {count(len(table), 'other choice')} changes the clusters clearly more than "
        f"another seed does (lowest ARI {table.agreement.min():.2f}; {floor})."
    )


def changes(study: Study) -> str:
    found = study.changes
    assert found is not None
    before, now = found.before, study.verdict.overall
    then = before.results["verdict"]
    if not found.n_shared:
        moved = f"every {study.unit} has another id"
    elif len(found.moved):
        moved = f"{count(len(found.moved), study.unit)} of {found.n_shared:,} moved"
    else:
        moved = f"no {study.unit} moved"
    outcome = f"is still '{now}'" if now == then else f"went from '{then}' to '{now}'"
    return (
        f"Since {before.label}, {moved}, and the verdict {outcome}. Versions tried so far: "
        f"{len(study.provenance.history) + 1}."
    )
