"""Whether the clusters carry over to new samples and other cohorts."""

from analysis.methods.audit.replication import MARKERS_AGREE
from analysis.phrases import closeness, clusters_called, count, inflect, joined, only_if, sentence
from analysis.study.study import Study


def classifier(study: Study) -> str:
    found = study.classifier
    assert found is not None
    whole, short = (
        (each == study.clusters[each.index]).mean() for each in (found.held_out, found.short)
    )
    signature = found.short_signature
    return (
        f"The classifier gives {whole:.0%} of held-out samples their own cluster. A short "
        f"signature of {count(len(signature), 'feature')} of {signature.layer.iloc[0]} does so "
        f"for {short:.0%}."
    )


def in_cohort(study: Study, name: str) -> str:
    table = (found := (study.validation or {})[name]).clusters
    again, lost = (
        clusters_called(table.cluster[rows], study.names)
        for rows in (table.replicated, ~table.replicated)
    )
    where = f"in {name} ({count(len(found.assignments), 'sample')})"
    if found.verdict == "replicated":
        untested = [cluster for cluster in study.names if cluster not in set(table.cluster)]
        return f"Replicated {where}: every cluster is found again" + (
            f", apart from {clusters_called(untested, study.names)}, too small to look for."
            if untested
            else "."
        )
    if found.verdict == "not replicated":
        return f"Not replicated {where}: no cluster is clearly found again." + only_if(
            (table.markers_agree >= MARKERS_AGREE).all(),
            " The same markers do vary together there, but without forming separate groups.",
        )
    blurred = found.pairs[~found.pairs.distinct]
    alike = clusters_called(sorted({*blurred.cluster_a, *blurred.cluster_b}), study.names)
    return (
        f"Partly replicated {where}: {again} {inflect(table.replicated.sum(), 'is', 'are')} found "
        "again, but "
        + (f"{lost} are not distinct from each other there." if alike == lost else f"not {lost}.")
    )


def summary(study: Study) -> str:
    if not study.params.validation:
        return only_if(
            study.layers and len(study.names) > 1, "Not tested: no second cohort was given."
        )
    why = "it has none of the layers that tell the clusters apart"
    return joined(
        *(
            in_cohort(study, name)
            if name in (study.validation or {})
            else f"Not tested in {name}: {why if study.classifier else 'that takes two clusters'}."
            for name in study.params.validation
        )
    )


def details(study: Study, name: str) -> str:
    found = (study.validation or {})[name]
    n_both, n_unlike = len(found.in_both), int((found.assignments.cluster == 0).sum())
    return joined(
        only_if(
            len(found.pairs) and found.pairs.separated.all(),
            "A clear gap parts all neighbouring clusters here, so the in-group proportion is not "
            "needed.",
        ),
        f"Clustered afresh, this cohort gives groups that are {closeness(found.ari)} the assigned "
        f"ones (ARI {found.ari:.2f}).",
        only_if(
            n_unlike,
            f"{sentence(count(n_unlike, 'sample'))} {inflect(n_unlike, 'is', 'are')} unlike every "
            "cluster.",
        ),
        only_if(
            n_both,
            f"{sentence(count(n_both, 'sample'))} {inflect(n_both, 'is', 'are')} in the study too, "
            "and left out here.",
        ),
    )
