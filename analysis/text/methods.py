"""A Methods section, written from what ran. Each function yields the sentences of one topic."""

from collections.abc import Iterator

from analysis.limits import MAX_GRID
from analysis.methods import classify
from analysis.methods.audit import replication
from analysis.methods.audit.causes import EXPLAINS
from analysis.methods.audit.gap import DEEP, LEVEL
from analysis.methods.audit.leiden_null import NULL_CELLS
from analysis.methods.audit.verdict import EXCESS
from analysis.methods.clustering.choice import ENOUGH_WHOLE
from analysis.methods.clustering.leiden import SETTLED_ERRORS
from analysis.methods.discriminant import COMPONENTS, FOLDS
from analysis.methods.explain import markers, metagenes
from analysis.methods.neighbours import EXACT_CELLS
from analysis.methods.survival.compare import FIRST_LOOK, PLAINLY_LARGE
from analysis.params.settings import ALPHA, STABLE
from analysis.phrases import count, listed, only_if
from analysis.study.study import Study

_CAUSES = {
    "batch": "the batch",
    "donor": "the donor",
    "sex": "sex",
    "layer": "which layers a sample had",
    "loading": "each layer's depth or loading",
    "missing": "its share of missing values",
    "outliers": "outliers",
    "repeats": "repeated samples",
    "quality": "the cells' quality",
}


def methods_text(study: Study) -> list[str]:
    """Return the paragraphs, in which `[@key]` cites a paper."""
    topics = [
        [_cells if study.cells else _layers],
        [_clustering],
        [_other_methods],
        [_stability_and_gaps],
        [_nulls_and_causes],
        [_metagenes],
        [_leiden],
        [_survival, _meaning],
        [_new_samples],
        [_record],
    ]
    paragraphs = (
        " ".join(text for topic in related for text in topic(study)) for related in topics
    )
    return list(filter(None, paragraphs))


def _cells(study: Study) -> Iterator[str]:
    cells = study.cells
    assert cells is not None
    steps = "; ".join(cells.steps).replace("Harmony", "Harmony [@harmony]")
    following = only_if(cells.use_rep == "counts", ", following Scanpy's standard steps [@scanpy]")
    yield f"We analysed {count(len(study.clusters), 'cell')}{following}: {steps}."


def _layers(study: Study) -> Iterator[str]:
    layers, n_lacking = study.prepared, int((study.completeness < 1).sum())
    yield (
        f"We analysed {count(len(study.clusters), 'sample')} with data in "
        f"{listed(layers, len(layers))}."
    )
    if n_lacking:
        yield (
            f"The {n_lacking:,} that lacked a layer were placed by the layers that they had; no "
            "layer was imputed."
        )
    if left_out := study.params.left_out:
        yield f"Data in {listed(left_out, len(left_out))} was left out."
    treated: dict[str, list[str]] = {}
    for name, steps in layers.steps.groupby("layer"):
        done = "; ".join(steps.step[1:]).replace("ComBat", "ComBat [@combat]")
        treated.setdefault(done, []).append(f"{name} ({count(steps.features.iloc[0], 'feature')})")
    for done, names in treated.items():
        yield f"In {listed(names, len(names))}, {done or 'the values were used as they were'}."
    if shown := study.data.shown:
        yield f"Data in {listed(shown)} was compared between the clusters, and did not shape them."


def _clustering(study: Study) -> Iterator[str]:
    fit = study.clustering
    if study.layers and fit.method in fit.opinions:
        rule = (
            ", whose clusters had the highest modularity on the fused graph described below"
            + only_if(
                ENOUGH_WHOLE <= (study.completeness == 1).mean() < 1, ", among the complete samples"
            )
            + "; no annotation or outcome entered that choice"
        )
        yield (
            "The reported clusters are those of "
            f"{fit.name}{only_if(study.params.integration.method == 'auto', rule)}."
        )
    yield fit.description


def _other_methods(study: Study) -> Iterator[str]:
    fit = study.clustering
    if rest := [each for key, each in fit.opinions.items() if key != fit.method]:
        yield (
            f"For comparison, the {study.unit}s were also clustered with "
            f"{listed(each.name for each in rest)}."
        )
        yield from (each.description for each in rest)


def _stability_and_gaps(study: Study) -> Iterator[str]:
    audit, units = study.audit, f"{study.unit}s"
    if len(audit.clusters) < 2:
        yield "With fewer than two clusters, neither stability nor gaps were measured."
        return
    yield (
        f"To measure stability [@hennig], {count(len(audit.stability.jaccards), 'subsample')} of "
        f"the {'patients' if audit.patients.duplicated().any() else units} were drawn without "
        f"replacement and {study.clustering.again}. A cluster was stable if its mean best Jaccard "
        f"index was at least one standard error above {STABLE}."
    )
    yield (
        f"For each pair of neighbouring clusters, held-out {units} ({FOLDS} folds) were projected "
        f"onto a shrunken linear discriminant of up to {COMPONENTS} principal components a layer, "
        "and counted in three equal windows: at the two medians (L, R) and midway (M). Where they "
        "lay on one thin path, their positions along it were checked too. A pair was separated if "
        f"M/√(LR) was at most {DEEP}, and below 1, the least that a log-concave density allows, "
        f"at p ≤ {LEVEL}."
    )


def _nulls_and_causes(study: Study) -> Iterator[str]:
    audit, units = study.audit, f"{study.unit}s"
    if len(audit.clusters) < 2:
        return
    if audit.null:
        yield (
            "The modularity of the data's neighbour graph was compared with that of "
            f"{len(audit.null.null_scores)} random rotations of the {units} [@rotation], which "
            "keep all covariances. A pair with no clear gap was overlapping if both clusters were "
            "stable, M/√(LR) was at most 1, and both the data and the pair beat their rotations "
            f"(p ≤ {ALPHA}), the pair by {EXCESS} or more. Any other pair was not distinct."
        )
    yield (
        "Each pair was checked against "
        f"{listed(dict.fromkeys(audit.causes.kind.map(_CAUSES)), 12)}, and called confounded "
        "if one of these all but told the two apart (rank-biserial correlation or Cramér's V of "
        f"{EXPLAINS} or more) or made up most of a cluster. A cluster was supported if it was "
        "stable, separated from all its neighbours, and not confounded."
    )
    if "quality" in audit.tables:
        yield "Doublet scores were Scrublet's [@scrublet]."


def _metagenes(study: Study) -> Iterator[str]:
    if study.metagenes is None or study.gaudi is None:
        return
    used = study.metagenes.settings
    if used.model == "xgboost":
        options = ", ".join(f"{key} {value}" for key, value in metagenes.PUBLISHED_BOOSTING.items())
        if used.spread:
            options += "; ten trees a round, each split among a random subset of the features"
        model = f"XGBoost [@xgboost] ({metagenes.ROUNDS} rounds, {options})"
    else:
        model = "a random forest [@forest]"
    features = "each layer"
    if used.screen != "all":
        features = f"each layer's features most correlated with it (at most {used.screen})"
        if study.gaudi.settings.n_seeds > 1 and study.gaudi.whole.sum() > metagenes.FITTED_SAMPLES:
            features += f", in a random {metagenes.FITTED_SAMPLES} of the samples,"
    yield (
        f"For every seed, each of GAUDI's coordinates was regressed on {features} with {model}, "
        f"and features were ranked by mean absolute SHAP value [@shap]."
    )
    if study.gaudi.settings.n_seeds > 1:
        yield (
            f"A feature was called stable if it was among the top {used.top} in at least "
            f"{used.min_frequency:.0%} of runs, correlated with some other feature beyond chance, "
            "and explained more of the embedding than the layer's best feature did in 99% of "
            "sample permutations."
        )


def _leiden(study: Study) -> Iterator[str]:
    if study.leiden is None:
        return
    used, (n, width) = study.leiden.settings, study.leiden.points.shape
    search = "exact" if n <= EXACT_CELLS else "approximate"
    space = count(width, "component")
    if study.layers:
        space = f"the first {width} joint principal components of the layers"
    resolutions = listed((f"{resolution:g}" for resolution in used.resolutions), MAX_GRID)
    yield (
        "To compare resolutions, Leiden clustering [@leiden] (modularity, 2 iterations) was run "
        f"on the {search} {used.n_neighbors}-nearest-neighbour graph of {space}, with UMAP "
        f"weights, at resolution {resolutions}. At each, {used.n_boot + 1} subsamples of "
        f"{used.frac:.0%} were clustered. The most typical gave the starting partition for all "
        f"the {study.unit}s, and the result was compared with the other {used.n_boot} [@hennig]."
    )
    if (fewest := study.leiden.summary.n_subsamples.min()) < used.n_boot:
        yield (
            f"A resolution stopped at {fewest} if its outcome was then {SETTLED_ERRORS} standard "
            "errors from changing."
        )
    null = ""
    if used.n_null:
        sample = only_if(n > NULL_CELLS, f", on a random {NULL_CELLS:,} {study.unit}s")
        null = (
            ", and with high assortativity in a test against "
            f"{count(used.n_null, 'Gaussian cloud')} of the same covariance (p ≤ {ALPHA}{sample})"
        )
    margin = "at least one standard error above" if used.n_boot > 1 else "of at least"
    yield (
        "The recommendation was the finest resolution with at least two clusters, each with a "
        f"mean Jaccard index {margin} {used.threshold:g}{null}."
    )


def _survival(study: Study) -> Iterator[str]:
    if study.survival is None or study.survival.p_value is None:
        return
    cox = only_if(study.cox and not study.cox.failure, " and Cox models")
    early = only_if(
        study.survival.n_permutations > FIRST_LOOK,
        f", stopping at {FIRST_LOOK:,} if p was then above {PLAINLY_LARGE}",
    )
    yield (
        f"Survival was compared with the log-rank statistic and {study.survival.n_permutations:,} "
        f"permutations conditional on follow-up [@heinze]{early}; pairwise tests were corrected "
        f"by the Benjamini-Hochberg method [@fdr]. Kaplan-Meier curves{cox} were fitted with "
        "lifelines [@lifelines]. The outcome was not an input to the clustering."
    )


def _meaning(study: Study) -> Iterator[str]:
    if study.clusters.max() < 2:
        return
    if study.associations:
        yield (
            "Annotations were compared between clusters by chi-square or Kruskal-Wallis tests, "
            "with Benjamini-Hochberg correction [@fdr]."
        )
    if study.mutations is not None:
        yield (
            "Genes mutated in five samples or more were compared by chi-square tests, simulated "
            "where counts were small, with a false discovery rate of their own."
        )
    if study.markers:
        yield (
            f"Markers were up to {markers.MOST} features in each direction with a Cohen's d of at "
            f"least {markers.MIN_EFFECT} against the other clusters; they were not tested, "
            "because the same data defined the clusters."
        )
    if study.enrichment and study.enrichment.n_tests:
        yield (
            f"They were tested for over-representation in {listed(study.data.gene_sets)} with "
            "hypergeometric tests against the analysed features, with one false discovery rate "
            f"over all {study.enrichment.n_tests:,} tests."
        )


def _new_samples(study: Study) -> Iterator[str]:
    if study.classifier:
        yield (
            f"A nearest-centroid classifier was fitted on up to {classify.SIGNATURE} features a "
            "layer, using each sample's own ranks where a layer allowed, and cross-validated with "
            "the features chosen inside each fold."
        )
    if study.validation:
        centred = listed(name for name in study.validation if study.params.validation[name].centre)
        yield (
            f"It was applied unchanged to {listed(study.validation)}"
            + only_if(centred, f", with each feature first centred within {centred}")
            + ". A cluster was replicated if "
            f"it had at least {replication.FEWEST_SAMPLES} samples there; had a gap to each "
            f"neighbour (p ≤ {ALPHA}); had a higher in-group proportion [@kapp] than in "
            f"{replication.ROTATIONS} rotations of that cohort (p ≤ {ALPHA}), unless all its gaps "
            f"had p ≤ {LEVEL}; and if, with half of the features used for assigning, "
            f"{replication.MARKERS_AGREE:.0%} of the other half, by weight, differed in the "
            "study's direction."
        )


def _record(study: Study) -> Iterator[str]:
    if study.sensitivity is not None:
        yield (
            "The clustering was repeated with "
            f"{count(len(study.sensitivity), 'alternative setting')}, one at a time, and with "
            "three other seeds."
        )
    used = study.provenance.software
    libraries = (
        ("igraph", "scanpy", "harmonypy")
        if study.cells
        else ("umap-learn", "hdbscan", "igraph", "xgboost", "lifelines")
    )
    yield (
        f"All steps were run by cluster-audit {used['cluster-audit']} with the seed "
        f"{study.clustering.seed}, on Python {used['python']} with "
        f"{listed(f'{name} {used[name]}' for name in libraries)}."
    )
