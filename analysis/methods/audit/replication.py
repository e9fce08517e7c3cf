"""Whether clusters that a classifier finds in another cohort are really there."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from analysis.compute.tasks import derive_seeds
from analysis.methods import classify
from analysis.methods.audit.null import monte_carlo_p, rotate
from analysis.methods.classify import Signature
from analysis.methods.components import side_by_side
from analysis.methods.neighbours import search
from analysis.params.settings import ALPHA

type Frames = Mapping[str, pd.DataFrame]

ROTATIONS = 99
FEWEST_SAMPLES = 5
MARKERS_AGREE = 0.75


def evidence(
    signatures: Mapping[str, Signature], labels: np.ndarray, centre: bool, seed: int, values: Frames
) -> pd.DataFrame:
    """Return each cluster's in-group proportion with a p-value, and its markers' agreement."""
    clusters = classify.clusters_of(signatures)
    scaled = {name: _comparable(signatures[name], frame) for name, frame in values.items()}
    proportions, observed, null = _in_group(signatures, scaled, labels, centre, seed)
    return pd.DataFrame(
        {
            "cluster": clusters,
            "igp": proportions,
            "igp_p": [monte_carlo_p(*each) for each in zip(observed, null.T, strict=True)],
            "markers_agree": _markers_agree(signatures, values, scaled, clusters, centre),
        }
    )


def is_replicated(table: pd.DataFrame, pairs: pd.DataFrame) -> pd.Series:
    """It is distinct from each neighbour, its samples hold together, and its markers agree.

    The in-group proportion cannot stand in for a gap: two slices of one real cluster pass it.
    """
    blurred = pairs[~pairs.distinct]
    distinct = ~table.cluster.isin([*blurred.cluster_a, *blurred.cluster_b])
    together = (table.igp_p <= ALPHA) | table.separated
    return (
        distinct & together & (table.markers_agree >= MARKERS_AGREE) & (table.n >= FEWEST_SAMPLES)
    )


def _comparable(signature: Signature, frame: pd.DataFrame) -> pd.DataFrame:
    """Take off each sample's scale, and fill a sample's few gaps with the feature's mean."""
    values = frame.rank(axis=1, pct=True) if signature.by_rank else frame
    return values.fillna(values.mean().fillna(0)).where(values.notna().any(axis=1), axis=0)


def _in_group(
    signatures: Mapping[str, Signature], scaled: Frames, labels: np.ndarray, centre: bool, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The share of a cluster's samples whose nearest neighbour is in it too (Kapp and Tibshirani).

    Returns that, its excess over chance, and the excess in each rotation of the samples, which
    keeps their gradients and removes their groups.
    """
    clusters = classify.clusters_of(signatures)

    def proportions(matrices: list[np.ndarray], own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = np.nan_to_num(
            side_by_side([matrix - np.nanmean(matrix, 0) for matrix in matrices])
        )
        agrees, members = own[search(points, 2).indices[:, 1]] == own, own == clusters[:, None]
        found, chance = (members & agrees).sum(1) / members.sum(1).clip(1), members.mean(1)
        return found, (found - chance) / (1 - chance).clip(1e-9)

    matrices, null = [frame.to_numpy() for frame in scaled.values()], []
    for own in derive_seeds(seed, "replication", ROTATIONS):
        rotated = rotate(matrices, own)
        frames = {
            n: pd.DataFrame(m, f.index, f.columns)
            for (n, f), m in zip(scaled.items(), rotated, strict=True)
        }
        assigned = classify.assign(signatures, frames, centre=centre).cluster.to_numpy()
        null.append(proportions(rotated, assigned)[1])
    return *proportions(matrices, labels), np.array(null)


def _markers_agree(
    signatures: Mapping[str, Signature],
    values: Frames,
    scaled: Frames,
    clusters: np.ndarray,
    centre: bool,
) -> np.ndarray:
    """Assign with half of the features, and see whether the other half differ as in the study.

    Markers that made an assignment point its way in any data. Each counts by its size in the study.
    """
    agree, total = np.zeros((2, len(clusters)))
    for half in (0, 1):
        sides = {
            name: np.random.default_rng(0).permutation(frame.shape[1]) % 2 == half
            for name, frame in values.items()
        }
        odds = sum(
            signatures[name].sharpness
            * signatures[name].score(frame.loc[:, sides[name]], centre=centre).nearness
            for name, frame in values.items()
        )
        labels = clusters[np.argmax(odds, axis=1)]
        for name, frame in scaled.items():
            held, signature = frame.loc[:, ~sides[name]], signatures[name]
            centroids = signature.centroids.loc[frame.columns]
            centroids = (centroids.rank(pct=True) if signature.by_rank else centroids).loc[
                held.columns
            ]
            expected = centroids.sub(centroids.mean(axis=1), axis=0)
            for at, cluster in enumerate(clusters):
                seen = (held[labels == cluster].mean() - held[labels != cluster].mean()).fillna(0)
                weights = (
                    signature.sharpness
                    * expected[cluster] ** 2
                    / max((expected**2).to_numpy().sum(), 1e-12)
                )
                agree[at] += weights[seen * expected[cluster] > 0].sum()
                total[at] += weights.sum()
    return np.asarray(agree / total.clip(1e-12))


def similarity(cohort: Frames, study: Frames) -> np.ndarray:
    """Correlate each of the cohort's samples with each of the study's, features centred in each."""
    parts: list[list[np.ndarray]] = [[], []]
    for name, frame in cohort.items():
        shared = frame.columns.intersection(study[name].columns)
        for side, values in zip(parts, (frame[shared], study[name][shared]), strict=True):
            side.append(
                ((values - values.mean()) / values.std().clip(lower=1e-9))
                .fillna(0)
                .to_numpy(np.float32)
            )
    first, second = (
        joined / np.linalg.norm(joined, axis=1, keepdims=True).clip(1e-9)
        for joined in map(np.hstack, parts)
    )
    return np.asarray(first @ second.T)


def same_patients(similar: np.ndarray, namesake: np.ndarray) -> np.ndarray:
    """Mark samples far closer to one of the study's than to its next, and namesakes that match.

    Two cohorts may both count from S1, so equal ids count only if the values bear them out.
    """
    top = -np.sort(-similar, axis=1)[:, :3]
    twins = (1 - top[:, 0] < 0.35 * (1 - top[:, -1])) & (top[:, 0] > 0.8)
    named = namesake >= 0
    place = (similar >= similar[np.arange(len(similar)), namesake][:, None]).sum(1) - 1
    return np.asarray(twins | (named & (named.any() and np.mean(place[named] == 0) >= 0.5)))
