"""The verdict in words: whether to believe the clusters, and why."""

import pandas as pd

from analysis.methods.audit.gap import DEEP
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

_NEARLY = 0.6
_REMEDIES = {
    "batch": "Correct for the batch, or study one batch at a time.",
    "loading": "Normalise that layer, or leave out the samples with too little material.",
    "missing": "Use only the features that nearly all samples have.",
    "sex": "Study each sex alone, unless this is the difference that you are after.",
    "outliers": "Check those samples, and leave them out.",
    "repeats": "Keep one sample of each patient.",
    "layer": "Cluster only the samples that have every layer.",
    "donor": "Correct for the donor as a batch, or add donors.",
    "quality": "Filter those cells out, and run again.",
}


def headline(study: Study) -> str:
    audit, n = study.audit, len(study.audit.clusters)
    if n < 2:
        return "Not supported: " + (
            "one continuum, with no clusters" if audit.continuum else "no clusters were found"
        )
    return (
        f"{audit.verdict.capitalize()}: "
        f"{count(n, 'cluster')}{only_if(audit.borderline, ' (borderline)')}"
    )


def reasons(study: Study) -> str:
    audit, units = study.audit, f"{study.unit}s"
    if len(audit.clusters) < 2:
        holding = list(study.tree.table.query("holds").n_clusters) if study.tree else []
        return joined(
            f"The {units} vary along a continuum, such as a trajectory, and were not divided."
            if audit.continuum
            else f"The {units} were not divided.",
            f"But a clear gap does part them into {max(holding)} groups: see the tree of clusters."
            if holding
            else "That does not show that there are no groups, only that none was seen here.",
        )
    return joined(
        _supported(study),
        confounding(study),
        _near_batch(study),
        _overlap(study),
        _merges(study),
        _hinted_gaps(study),
        _unstable(study),
        only_if(
            audit.borderline,
            "This is a close call: with other subsamples, the verdict could differ.",
        ),
        only_if(
            audit.verdict == "not supported" and "confounded" not in set(audit.pairs.verdict),
            "That does not show that there are no groups.",
        ),
    )


def _found_again(study: Study) -> str:
    if study.clustering.method == "given":
        return f"can be recognised in {study.unit}s whose labels were hidden"
    drawn = study.params.leiden.frac if study.clustering.draws else study.audit.settings.frac
    return f"found again when {1 - drawn:.0%} of the {study.unit}s were left out"


def _supported(study: Study) -> str:
    table = study.audit.clusters
    if not len(good := table.cluster[table.verdict == "supported"]):
        return ""
    who = sentence(clusters_called(good, study.names))
    if len(good) == len(table):
        who = "Both clusters" if len(good) == 2 else f"All {len(good)} clusters"
    verb = only_if(study.clustering.method != "given", inflect(len(good), "was ", "were "))
    parts = (
        "them"
        if len(table) == len(good) == 2
        else f"{inflect(len(good), 'it', 'each')} from its neighbours"
    )
    return f"{who} {verb}{_found_again(study)}, and a clear gap parts {parts}."


def confounding(study: Study) -> str:
    audit = study.audit
    guilty, accused = (
        audit.causes[audit.causes.explains != ""],
        audit.clusters.cluster[audit.clusters.verdict == "confounded"],
    )
    if guilty.empty:
        return ""
    return joined(
        f"{sentence(clusters_called(accused, study.names))} {inflect(len(accused), 'is', 'are')} "
        f"confounded: {inflect(len(accused), 'it', 'they')} can be explained by "
        f"{listed(guilty.cause, 5)}.",
        *dict.fromkeys(_REMEDIES[kind] for kind in guilty.kind[:2]),
    )


def _overlap(study: Study) -> str:
    pairs = study.audit.pairs[study.audit.pairs.verdict == "overlapping"]
    if pairs.empty or study.audit.verdict == "not supported":
        return only_if(
            study.audit.continuum,
            f"The {study.unit}s vary along a continuum, and no clear gap parts the clusters.",
        )
    members = sorted({*pairs.cluster_a, *pairs.cluster_b})
    who = sentence(clusters_called(members, study.names))
    if any(len(set(group) & set(members)) > 1 for group in study.audit.merges):
        who = f"Taken in pairs ({_pairs(study, pairs, '; ')}), the clusters"
    return (
        f"{who} are reproducible, and more than slices of one plain cloud, but no clear gap parts "
        f"them: they may be {'two ends' if len(members) == 2 else 'parts'} of a continuum."
    )


def _pairs(study: Study, pairs: pd.DataFrame, between: str) -> str:
    named = zip(pairs.cluster_a.map(study.names), pairs.cluster_b.map(study.names), strict=True)
    return between.join([f"{a} and {b}" for a, b in named][:4]) + only_if(
        len(pairs) > 4, ", among others"
    )


def _hinted_gaps(study: Study) -> str:
    """Among slices of noise, some pair has a low ratio by chance, so it takes more than that."""
    audit = study.audit
    stable, pairs = audit.clusters.cluster[audit.clusters.stable], audit.pairs
    hinted = pairs[
        (pairs.gap_ratio <= DEEP)
        & pairs.verdict.isin(["overlapping", "not distinct"])
        & pairs.cluster_a.isin(stable)
        & pairs.cluster_b.isin(stable)
        & (audit.null is not None and audit.null.p_value <= ALPHA)
    ]
    return only_if(
        len(hinted),
        f"There may be a gap between {_pairs(study, hinted, ', and between ')}, but there are too "
        f"few {study.unit}s to show it.",
    )


def _near_batch(study: Study) -> str:
    batch = study.audit.causes.query("kind == 'batch' and explains == ''")
    return only_if(
        (batch.strength >= _NEARLY).any(),
        "The batch goes a long way towards telling some clusters apart, so be wary.",
    )


def _merges(study: Study) -> str:
    groups = study.audit.merges
    if not groups:
        return ""
    if len(groups[0]) == len(study.audit.clusters):
        return (
            "None of the clusters is distinct from its neighbours: they look like slices of one "
            "group."
        )
    advice = "; and merge ".join(listed((study.names[c] for c in group), 12) for group in groups)
    return f"Some clusters are not distinct from each other: merge {advice}."


def _unstable(study: Study) -> str:
    table, merged = study.audit.clusters, {c for group in study.audit.merges for c in group}
    weak = [
        c for c in table.cluster[~table.stable & (table.verdict != "confounded")] if c not in merged
    ]
    if not weak:
        return ""
    if study.clustering.method == "given":
        return (
            f"{sentence(clusters_called(weak, study.names))} cannot be recognised reliably once "
            "the labels are hidden."
        )
    return (
        f"{sentence(clusters_called(weak, study.names))} {inflect(len(weak), 'was', 'were')} not "
        f"always {_found_again(study)}, so treat {inflect(len(weak), 'it', 'them')} as provisional."
    )


def caveat(study: Study) -> str:
    if len(table := study.audit.clusters) < 2:
        return "Verdict: no clusters were found, so there is nothing to compare."
    if study.audit.verdict == "supported":
        return "Verdict: these clusters are supported."
    if study.audit.verdict == "partly supported":
        doubtful = clusters_called(table.cluster[table.verdict != "supported"], study.names)
        return f"Verdict: partly supported. Read what follows about {doubtful} with caution."
    return (
        "Verdict: not supported. What follows describes a division that may be arbitrary or "
        "technical."
    )


def rotations(study: Study) -> str:
    if (null := study.audit.null) is None:
        return "This was not tested, so no pair can be called overlapping."
    n = len(null.null_scores)
    finding = "is" if null.p_value <= ALPHA else "is not clearly"
    return (
        f"The data {finding} more clustered than one Gaussian cloud: of {count(n, 'rotation')}, "
        f"{(null.null_scores >= null.observed).sum() or 'none'} scored as high "
        f"({p_is(null.p_value, n)})."
    )


def other_causes(study: Study) -> str:
    if len(study.audit.clusters) < 2:
        return "With no clusters, there is nothing to explain."
    patients = study.audit.patients
    repeats = (
        f"The {len(patients):,} samples come from {patients.nunique():,} patients, as declared or "
        "as found from near-identical values. A patient's samples stayed together in every test."
    )
    return joined(
        confounding(study) or "None of the causes in the table explains any pair of clusters.",
        _near_batch(study),
        only_if(study.params.batch is None, "No batch was declared, so none was checked."),
        only_if(patients.nunique() < len(patients), repeats),
    )


def source_of_clusters(study: Study) -> str:
    """Say so if one layer, or a handful of features, makes the clusters."""
    said, table = [], study.contributions
    if table is not None and len(study.audit.clusters) > 1:
        needed = table.loc[table.ari_without.idxmin()]
        only_one = needed.ari_alone >= 0.7 or (table.ari_without < 0.7).sum() == 1
        if needed.ari_without < 0.4 and only_one:
            origin = "come from {} alone" if needed.ari_alone >= 0.7 else "rest mainly on {}"
            fate = "disappear" if needed.ari_without < 0.15 else "largely disappear"
            said.append(
                f"These clusters {origin.format(needed.layer)}: without that layer they {fate}."
            )
    if study.handful:
        said.append(
            f"Most of the difference between them lies in {count(len(study.handful), 'feature')}: "
            f"{listed(study.handful, 5)}."
        )
    return joined(*said)


def contributions(study: Study) -> str:
    table = study.contributions
    assert table is not None
    best, needed = table.loc[table.ari_alone.idxmax()], table.loc[table.ari_without.idxmin()]
    without = f"Leaving out {needed.layer} changes them most (ARI {needed.ari_without:.2f})."
    if needed.ari_without >= 0.9:
        without = "They hold without any one of the layers."
    return (
        f"Of single layers, {best.layer} comes closest to these clusters (ARI "
        f"{best.ari_alone:.2f}). {without}"
    )
