"""A Methods section, written from what ran. Each function yields the sentences of one topic."""

from collections.abc import Iterator

from analysis.limits import MAX_GRID
from analysis.methods.audit.leiden_null import NULL_CELLS
from analysis.methods.clustering.embedding import epochs
from analysis.methods.clustering.gaudi import SIDE_SEEDS
from analysis.methods.explain import enrichment, markers, metagenes
from analysis.methods.neighbours import EXACT_CELLS
from analysis.params.settings import ALPHA, STABLE
from analysis.study.study import Study
from analysis.text.phrases import count, inflect, listed, only_if
from analysis.text.references import Citations

_CONSENSUS = {
    "labels": "samples that clustered together in most runs were joined by average linkage, "
    "groups below minPts being noise",
    "procrustes": "HDBSCAN was applied to the median of the Procrustes-aligned embeddings",
}


def methods_text(study: Study) -> tuple[list[str], list[str]]:
    """Return the paragraphs, and the references that they cite by number."""
    cite = Citations(study.provenance.software)
    topics = [[_layers], [_gaudi, _fusion], [_audit], [_metagenes]] if study.layers else [[_cells]]
    topics += [[_leiden], [_survival, _meaning], [_record]]
    paragraphs = [
        " ".join(sentence for topic in related for sentence in topic(study, cite))
        for related in topics
    ]
    return list(filter(None, paragraphs)), cite.references()


def _cells(study: Study, cite: Citations) -> Iterator[str]:
    assert study.cells is not None
    source = f"the stored representation {study.cells.use_rep}"
    if used := study.cells.preprocessing:
        source = (
            f"principal components computed with Scanpy {cite('scanpy', 'scanpy')} from cells "
            f"with at least {used.min_genes} genes, on up to {used.top_genes:,} highly variable "
            "genes, log-normalised and scaled"
        )
    yield f"We analysed {count(len(study.clusters), 'cell')}, using {source}."


def _layers(study: Study, cite: Citations) -> Iterator[str]:
    layers, samples = study.data.layers, count(len(study.clusters), "sample")
    yield f"We analysed {samples} with data in {listed(layers, len(layers))}."
    if left_out := study.params.left_out:
        yield f"Data in {listed(left_out, len(left_out))} was left out."
    for name, steps in layers.steps.groupby("layer"):
        done = "; ".join(steps.step[1:]) or "the values were used as they were"
        combat = only_if(layers.settings[str(name)].correct_batch, f" {cite('combat')}")
        yield f"In {name} ({count(steps.features.iloc[0], 'feature')}), {done}{combat}."


def _gaudi(study: Study, cite: Citations) -> Iterator[str]:
    assert study.fit is not None
    fit, used = study.fit, study.fit.settings
    subject = "As a second opinion, samples" if study.uses_snf else "Samples"
    n_layers = len(study.data.layers)
    yield (
        f"{subject} were clustered with GAUDI {cite('gaudi')}: "
        f"{inflect(n_layers, 'the', 'each')} layer was embedded in "
        f"{count(used.layer_dims, 'dimension')} with UMAP {cite('umap', 'umap-learn')}, and "
        f"{inflect(n_layers, 'that embedding', 'the joined embeddings')} in 2 "
        f"({used.n_neighbors} neighbours, minimum distance {used.min_dist:g}, "
        f"{epochs(len(fit.clusters))} epochs, Euclidean), followed by HDBSCAN "
        f"{cite('hdbscan', 'hdbscan')} with minPts = {fit.min_pts}."
    )
    if used.n_seeds > 1:
        yield f"This was repeated with {used.n_seeds} seeds, and {_CONSENSUS[used.consensus]}."
    if used.min_pts == "auto":
        yield (
            f"Among the values {listed(fit.recipe.grid, MAX_GRID)}, minPts was the one whose "
            "clusters had the highest mean adjusted Rand index (ARI) with all runs at all of "
            "those values."
        )
    if used.noise == "nearest":
        yield "Noise samples were given the cluster of their nearest clustered sample."


def _fusion(study: Study, cite: Citations) -> Iterator[str]:
    assert study.fusion is not None
    clusters, used = study.fusion.clusters, study.params.snf
    subject = "The reported clusters" if study.uses_snf else "A second opinion"
    chosen = "chosen by the eigengap" if used.n_clusters == "auto" else "set beforehand"
    yield (
        f"{subject} came from similarity network fusion {cite('snf')} (up to {used.n_neighbors} "
        f"neighbours, μ = {used.mu:g}) of {count(len(clusters), 'sample')} and spectral "
        f"clustering, with k = {clusters.max()} {chosen}."
    )


def _audit(study: Study, cite: Citations) -> Iterator[str]:
    used = study.params.audit
    if used.n_null:
        yield (
            "To test against a single Gaussian cloud, all centred layers were multiplied by one "
            f"random rotation of the samples {cite('rotation')}, which preserves their "
            f"covariances, and the clustering was repeated, {count(used.n_null, 'time')}."
        )
        if study.uses_snf:
            yield "The statistic was the widest eigengap."
        else:
            yield (
                "The statistic was the best, over minPts, of the silhouette times the share of "
                "samples clustered, taking the median over seeds for the real data."
            )
    yield (
        f"Cluster stability {cite('hennig')} was the mean best Jaccard index over "
        f"{count(used.n_boot, 'subsample')} of {used.frac:.0%}, drawn without replacement and "
        "clustered once each. A cluster was called supported if the null was rejected at "
        f"{ALPHA:.0%} and its stability was at least {STABLE}."
    )
    if not study.uses_snf:
        yield (
            "In a subsample, minPts was scaled to its size, and lowered further, to half at most, "
            "if fewer members of some cluster had been drawn."
        )


def _metagenes(study: Study, cite: Citations) -> Iterator[str]:
    assert study.metagenes is not None
    used = study.metagenes.settings
    if used.model == "xgboost":
        options = ", ".join(f"{key} {value}" for key, value in metagenes.PUBLISHED_BOOSTING.items())
        if used.spread:
            options += "; ten trees a round, each split among a random subset of the features"
        model = f"XGBoost {cite('xgboost', 'xgboost')} ({metagenes.ROUNDS} rounds, {options})"
    else:
        model = f"a random forest {cite('random_forest', 'scikit-learn')}"
    features = "each layer"
    if used.screen != "all":
        features = f"each layer's features most correlated with it (at most {used.screen})"
    yield (
        f"For every seed, each embedding coordinate was regressed on {features} with {model}, "
        f"and features were ranked by mean absolute SHAP value {cite('shap')}."
    )
    if study.params.integration.n_seeds > 1:
        yield (
            f"A feature was called stable if it was among the top {used.top} in at least "
            f"{used.min_frequency:.0%} of runs and explained more of the embedding than the "
            "layer's best feature did in 99% of sample permutations."
        )


def _leiden(study: Study, cite: Citations) -> Iterator[str]:
    used, (n, width) = study.params.leiden, study.leiden.points.shape
    search = "exact" if n <= EXACT_CELLS else "approximate"
    space = count(width, "component")
    if study.layers:
        space = f"the first {width} joint principal components of the layers"
    resolutions = listed((f"{resolution:g}" for resolution in used.resolutions), MAX_GRID)
    yield (
        f"Leiden clustering {cite('leiden', 'igraph')} (modularity, 2 iterations) was run on the "
        f"{search} {used.n_neighbors}-nearest-neighbour graph of {space}, with UMAP weights, at "
        f"resolution {resolutions}. At each, {used.n_boot + 1} subsamples of {used.frac:.0%} were "
        f"clustered. The most typical gave the starting partition for all the {study.unit}s, and "
        f"the result was compared with the other {used.n_boot} {cite('hennig')}."
    )
    null = ""
    if used.n_null:
        sample = only_if(n > NULL_CELLS, f", on a random {NULL_CELLS:,} {study.unit}s")
        null = (
            ", and with high assortativity in a test against "
            f"{count(used.n_null, 'Gaussian cloud')} of the same covariance (p ≤ "
            f"{ALPHA}{sample})"
        )
    margin = "at least one standard error above" if used.n_boot > 1 else "of at least"
    yield (
        "The recommendation was the finest resolution with at least two clusters, each with a "
        f"mean Jaccard index {margin} {used.threshold:g}{null}."
    )


def _survival(study: Study, cite: Citations) -> Iterator[str]:
    if study.survival is None or study.survival.p_value is None:
        return
    cox = only_if(study.cox and not study.cox.failure, " and Cox models")
    yield (
        "Survival was compared with the log-rank statistic and "
        f"{study.survival.n_permutations:,} permutations conditional on follow-up "
        f"{cite('heinze')}; pairwise tests were corrected by the Benjamini-Hochberg method "
        f"{cite('fdr')}. Kaplan-Meier curves{cox} were fitted with lifelines "
        f"{cite('lifelines', 'lifelines')}. The outcome was not an input to the clustering."
    )


def _meaning(study: Study, cite: Citations) -> Iterator[str]:
    if study.clusters.max() < 2:
        return
    if study.associations:
        yield (
            "Annotations were compared between clusters by chi-square or Kruskal-Wallis tests, "
            f"with Benjamini-Hochberg correction {cite('fdr')}."
        )
    if study.markers:
        yield (
            f"Markers were up to {markers.MOST} features in each direction with a Cohen's d of at "
            f"least {markers.MIN_EFFECT} against the other clusters; they were not tested, "
            "because the same data defined the clusters."
        )
    if study.enrichment and study.enrichment.n_tests:
        also = only_if(study.layers, f" and up to {enrichment.TOP_METAGENES} metagenes an axis")
        yield (
            f"Markers{also} were tested for over-representation in "
            f"{listed(study.data.gene_sets)} with hypergeometric tests, against the "
            "analysed features, with one false discovery rate over all "
            f"{study.enrichment.n_tests:,} tests."
        )


def _record(study: Study, cite: Citations) -> Iterator[str]:
    if study.sensitivity is not None:
        seeds = count(min(SIDE_SEEDS, study.params.integration.n_seeds), "seed")
        tried = count(len(study.sensitivity), "alternative setting")
        yield f"The clustering was repeated with {tried}, one at a time."
        if study.layers and not study.uses_snf:
            yield (
                f"Each repeat had {seeds} and the same minPts, unless that was the setting changed."
            )
    software = study.provenance.software
    yield (
        f"All steps were run by cluster-audit {software['cluster-audit']} (Python "
        f"{software['python']}) with the seed {study.params.seed}."
    )
