"""The whole audit of one clustering, whoever made it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from analysis.compute.tasks import derive_seeds, run_tasks
from analysis.methods.audit import causes as confounding
from analysis.methods.audit.causes import Cause
from analysis.methods.audit.gap import DEEP, LEVEL, Gap, measure_gaps, neighbouring_pairs
from analysis.methods.audit.null import NullTest, against_rotations
from analysis.methods.audit.verdict import Grade, Judgement, discounted_in, judge
from analysis.methods.clustering.base import Clustering, Recipe
from analysis.methods.components import leading
from analysis.methods.partitions import NOISE
from analysis.methods.stability import Draw, Stability, is_stable, score_draws, subsample
from analysis.params.settings import ALPHA, FEWEST_NULLS, Audit

# A close call gets this many times the replicates.
MORE = 4
_PAIR_COLUMNS = [
    "cluster_a",
    "cluster_b",
    "n",
    "gap_ratio",
    "p_gap",
    "along_path",
    "cause",
    "accused",
    "singly",
]


@dataclass(frozen=True, repr=False)
class Findings:
    """`clusters` and `pairs` give each one's verdict, and `causes` what else was checked.

    `merges` lists the groups of clusters that are not distinct. `continuum` says that clusters
    overlap with no gap anywhere, and `borderline` that other subsamples could change the verdict.
    """

    verdict: Grade
    clusters: pd.DataFrame
    pairs: pd.DataFrame
    causes: pd.DataFrame
    merges: list[list[int]]
    continuum: bool
    borderline: bool
    gaps: Mapping[tuple[int, int], Gap]
    stability: Stability
    null: NullTest | None
    patients: pd.Series
    settings: Audit
    # For cells: each cluster's `donors` and `quality`.
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    def __repr__(self) -> str:
        clusters = self.clusters[["cluster", "name", "n", "jaccard_mean", "verdict"]]
        pairs = self.pairs[
            ["cluster_a", "cluster_b", "gap_ratio", "p_gap", "verdict", "cause", "advice"]
        ]
        tables = (
            table.round(3).to_string(index=False) for table in (clusters, pairs) if len(table)
        )
        return "\n\n".join([self.verdict.capitalize() + " (borderline)" * self.borderline, *tables])


def subsample_stability(
    matrices: Sequence[np.ndarray], fit: Clustering, patients: np.ndarray, count: int, frac: float
) -> Stability:
    """Cluster subsamples of the patients again, unless the method has done so already."""
    labels = fit.clusters.to_numpy()
    if fit.draws or labels.max() < 2:
        return score_draws(labels, fit.draws or [Draw(np.arange(len(labels)), labels)])
    seeds = derive_seeds(fit.seed, "subsamples", count)
    return score_draws(
        labels, run_tasks("Subsamples", _draw, seeds, fit.recipe, matrices, labels, patients, frac)
    )


def _draw(
    recipe: Recipe,
    matrices: Sequence[np.ndarray],
    labels: np.ndarray,
    patients: np.ndarray,
    frac: float,
    seed: int,
) -> Draw:
    drawn = np.flatnonzero(np.isin(patients, subsample(patients.max() + 1, frac, seed)))
    return Draw(drawn, recipe.recluster([part[drawn] for part in matrices], seed, labels[drawn]))


def audit(
    matrices: Sequence[np.ndarray],
    fit: Clustering,
    patients: np.ndarray,
    causes: Sequence[Cause],
    settings: Audit,
) -> Findings:
    """`patients` numbers the samples' patients from 0."""
    labels, brief = fit.clusters.to_numpy(), leading(matrices)
    gaps = measure_gaps(brief, labels, patients, neighbouring_pairs(brief, labels))
    pairs, checked = _weigh_causes(brief, gaps, labels, causes)
    if discounted := discounted_in(pairs):  # without those, other clusters become neighbours
        more = neighbouring_pairs(brief, np.where(np.isin(labels, list(discounted)), NOISE, labels))
        gaps |= measure_gaps(brief, labels, patients, [pair for pair in more if pair not in gaps])
        pairs, checked = _weigh_causes(brief, gaps := dict(sorted(gaps.items())), labels, causes)
    pairs = pairs.join(_against_clouds(brief, labels, patients, pairs, settings.n_null))
    for times in (1, MORE):
        stability = subsample_stability(
            matrices, fit, patients, times * settings.n_boot, settings.frac
        )
        null = None
        if settings.n_null:
            null = against_rotations(brief, patients, times * settings.n_null, fit.seed)
        found, *close_calls = (_judged(stability, pairs, null, lean) for lean in (0, -1, 1))
        if not (borderline := any(other.overall != found.overall for other in close_calls)):
            break

    def name(cluster: int) -> str:
        return fit.names.get(cluster, str(cluster))

    clusters = stability.clusters.assign(verdict=found.clusters)
    clusters.insert(1, "name", clusters.cluster.map(name))
    pairs = pairs.drop(columns=["accused", "singly"]).assign(verdict=found.pairs)
    pairs["advice"] = [
        f"merge {name(pair.cluster_a)} and {name(pair.cluster_b)}"
        * (pair.verdict == "not distinct")
        for pair in pairs.itertuples()
    ]
    beyond_one_cloud = null is not None and null.p_value <= ALPHA
    continuum = len(found.islands) == 1 and beyond_one_cloud and "confounded" not in found.pairs
    return Findings(
        found.overall,
        clusters,
        pairs,
        checked,
        found.merges,
        continuum,
        borderline,
        gaps,
        stability,
        null,
        pd.Series(patients, fit.clusters.index, name="patient"),
        settings,
    )


def _against_clouds(
    matrices: Sequence[np.ndarray],
    labels: np.ndarray,
    patients: np.ndarray,
    pairs: pd.DataFrame,
    n_null: int,
) -> pd.DataFrame:
    """Rotate the samples of each pair that has no clear gap, yet is no denser in the middle."""
    found = pd.DataFrame(np.nan, pairs.index, ["excess", "p_cloud"])
    unclear = (pairs.gap_ratio <= 1) & ~((pairs.gap_ratio <= DEEP) & (pairs.p_gap <= LEVEL))
    for pair in pairs[unclear & (pairs.cause == "") & (n_null > 0)].itertuples():
        rows = np.isin(labels, [pair.cluster_a, pair.cluster_b])
        test = against_rotations(
            [matrix[rows] for matrix in matrices], patients[rows], FEWEST_NULLS, 0
        )
        found.loc[pair.Index] = test.observed - np.median(test.null_scores), test.p_value
    return found


def _judged(
    stability: Stability, pairs: pd.DataFrame, null: NullTest | None, lean: int
) -> Judgement:
    """Judge with the replicated tests two standard errors better (1) or worse (-1), or as found."""
    table = stability.clusters.set_index("cluster")
    stable = is_stable(table.jaccard_mean + 2 * lean * table.jaccard_se.fillna(0), table.jaccard_se)
    beats_cloud = False
    if null is not None:
        beaten = null.p_value * (len(null.null_scores) + 1) - 1
        beats_cloud = (beaten - 2 * lean * np.sqrt(beaten) + 1) / (
            len(null.null_scores) + 1
        ) <= ALPHA
    return judge(stable, pairs, bool(beats_cloud))


def _weigh_causes(
    matrices: Sequence[np.ndarray],
    gaps: Mapping[tuple[int, int], Gap],
    labels: np.ndarray,
    causes: Sequence[Cause],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the table of pairs, and one that says how near each cause comes to explaining any."""
    apart = {pair: confounding.differences(matrices, labels, pair) for pair in gaps}
    links = [
        {pair: confounding.link(cause, labels, pair, apart[pair]) for pair in gaps}
        for cause in causes
    ]
    rows, explained = [], [list[tuple[int, int]]() for _ in causes]
    for pair, gap in gaps.items():
        guilty = [at for at, own in enumerate(links) if own[pair].strength >= confounding.EXPLAINS]
        singly = [at for at in guilty if links[at][pair].singly]
        for at in (guilty := singly or guilty):
            explained[at].append(pair)
        accused = tuple(sorted({cluster for at in guilty for cluster in links[at][pair].accused}))
        tests = gap.ratio, gap.p, gap.along_path
        rows.append(
            (
                *pair,
                np.isin(labels, pair).sum(),
                *tests,
                "; ".join(causes[at].name for at in guilty),
                accused,
                bool(singly),
            )
        )
    checked = pd.DataFrame(
        {
            "cause": [cause.name for cause in causes],
            "kind": [cause.kind for cause in causes],
            "strength": [
                max((each.strength for each in own.values()), default=0.0) for own in links
            ],
            "explains": ["; ".join(f"{a} and {b}" for a, b in pairs) for pairs in explained],
        }
    )
    return pd.DataFrame(rows, columns=_PAIR_COLUMNS), checked
