"""The features that set each cluster apart. No p-values: the same data made the clusters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from analysis.methods.audit.cell_quality import detected_shares
from analysis.methods.explain.annotations import chi_square
from analysis.methods.partitions import NOISE
from analysis.methods.survival.compare import benjamini_hochberg

# Cohen's large effect, and a cap that keeps lists specific.
MIN_EFFECT = 0.8
MOST = 100
HEAT_MAP_SAMPLES = 600
_HEAT_MAP_ROWS = 40
# A layer says nothing about a cluster of which a smaller share has it.
_FEWEST_MEASURED = 0.25


class Measured(NamedTuple):
    """A dense or sparse matrix with samples in rows."""

    values: Any
    features: pd.Index


@dataclass(frozen=True)
class Markers:
    """`heat_maps` holds z-scores of each layer's leading markers, in the samples at `shown`."""

    table: pd.DataFrame
    heat_maps: dict[str, pd.DataFrame]
    shown: np.ndarray
    measured: dict[str, list[str]]
    # For cells: by cluster and leading marker, the share that express it and their mean.
    dots: tuple[pd.DataFrame, ...] | None

    def leading(self, most: int = 48) -> dict[str, pd.DataFrame]:
        """Thin the heat maps evenly, so that all the layers fit in one figure."""
        each = max(most // len(self.heat_maps), 6)
        return {
            name: z.iloc[np.arange(n := min(each, len(z))) * len(z) // n]
            for name, z in self.heat_maps.items()
        }


def rank_markers(layers: Mapping[str, Measured], labels: np.ndarray) -> Markers:
    """Rank features, up and down, by Cohen's d of a cluster against the other clusters."""
    shown = display_order(labels, HEAT_MAP_SAMPLES)
    columns = ["layer", "cluster", "direction", "rank", "feature", "effect", "mean_in", "mean_out"]
    rows, heat_maps, dots = [], {}, None
    for name, (values, features) in layers.items():
        if labels.max() < 2:
            break
        # A sample that lacks this layer has no say in its markers.
        own = labels if sparse.issparse(values) else np.where(np.isnan(values[:, 0]), NOISE, labels)
        shares = detected_shares(values, labels) if sparse.issparse(values) else None
        sizes = np.bincount(labels)
        leading: list[int] = []
        for cluster, (effect, inside, outside) in enumerate(effect_sizes(values, own), start=1):
            if shares is not None:
                others = (sizes[1:] @ shares[1:] - sizes[cluster] * shares[cluster]) / (
                    sizes[1:].sum() - sizes[cluster]
                )
            if (own == cluster).sum() < _FEWEST_MEASURED * sizes[cluster]:
                continue
            best = {}
            for direction, signed in (("up", effect), ("down", -effect)):
                order = np.argsort(-signed.round(6), kind="stable")[:MOST]
                best[direction] = order = order[signed[order] >= MIN_EFFECT]
                rows += [
                    (
                        name,
                        cluster,
                        direction,
                        rank,
                        features[at],
                        effect[at],
                        inside[at],
                        outside[at],
                        *(() if shares is None else (shares[cluster, at], others[at])),
                    )
                    for rank, at in enumerate(order, start=1)
                ]
            if shares is not None:  # or ribosomal genes, which all cells express, would lead
                rarity = (others - shares[cluster])[best["up"]]
                best["up"] = best["up"][np.argsort(rarity, kind="stable")]
            quota = np.clip(_HEAT_MAP_ROWS // labels.max(), 1, 8)
            leading += [at for at in [*best["up"], *best["down"]] if at not in leading][:quota]
        if leading:
            if shares is not None:
                means = effect_sizes(values[:, leading], labels)[:, 1]
                dots = tuple(
                    pd.DataFrame(p, range(1, len(p) + 1), features[leading])
                    for p in (shares[1:, leading], means)
                )
            block = values[shown][:, leading]
            frame = pd.DataFrame(block.toarray() if sparse.issparse(block) else block, dtype=float)
            heat_maps[name] = ((frame - frame.mean()) / frame.std().clip(lower=1e-9)).T.set_axis(
                features[leading]
            )
    measured = {name: list(layer.features) for name, layer in layers.items()}
    columns += ["share_in", "share_out"] * any(len(row) > len(columns) for row in rows)
    return Markers(pd.DataFrame(rows, columns=columns), heat_maps, shown, measured, dots)


def mutations_by_cluster(
    layers: Mapping[str, pd.DataFrame], clusters: pd.Series, seed: int
) -> pd.DataFrame:
    """Test each 0/1 gene that five samples or more have, with an FDR over the genes alone."""
    rows, labels = [], clusters.to_numpy()
    for name, frame in layers.items():
        used = frame.iloc[:, 0].notna().to_numpy() & (labels != NOISE)
        members = pd.get_dummies(labels[used]).astype(int)
        counts, sizes = (
            members.to_numpy().T @ (frame[used].to_numpy() > 0),
            members.sum().to_numpy(),
        )
        for gene, mutated in zip(frame.columns, counts.T, strict=True):
            if len(sizes) > 1 and 5 <= mutated.sum() < sizes.sum():
                shares = {
                    f"share_in_{c}": share
                    for c, share in zip(members, mutated / sizes, strict=True)
                }
                p_value = chi_square(np.array([mutated, sizes - mutated]), seed)["p"]
                richest = members.columns[(mutated / sizes).argmax()]
                rows.append(
                    {
                        "layer": name,
                        "gene": gene,
                        "n_mutated": mutated.sum(),
                        "cluster": richest,
                        **shares,
                        "p": p_value,
                    }
                )
    table = pd.DataFrame(
        rows, columns=None if rows else ["layer", "gene", "n_mutated", "cluster", "p"]
    )
    table["fdr"] = benjamini_hochberg(table.p.to_numpy(float))
    return table.sort_values(
        ["p", "n_mutated"], ascending=[True, False], kind="stable", ignore_index=True
    )


def effect_sizes(values: Any, labels: np.ndarray) -> np.ndarray:
    """Return d and both means, by cluster and feature.

    d = (mean inside - mean outside) / sqrt((variance inside + variance outside) / 2)
    """
    members = sparse.csr_matrix((np.ones(len(labels)), (labels, np.arange(len(labels)))))[1:]
    counts = np.asarray(members.sum(1))
    totals = np.zeros((2, members.shape[0], values.shape[1]))
    for start in range(0, len(labels), 20_000):
        block, chosen = (
            values[start : start + 20_000].astype(float),
            members[:, start : start + 20_000],
        )
        if sparse.issparse(block):
            totals += [(chosen @ block).toarray(), (chosen @ block.power(2)).toarray()]
        else:
            totals += [chosen @ block, chosen @ block**2]

    def moments(sums: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = sums[0] / np.maximum(n, 1)
        return mean, np.maximum(sums[1] - n * mean**2, 0) / np.maximum(n - 1, 1)

    inside, inside_variance = moments(totals, counts)
    outside, outside_variance = moments(
        totals.sum(1, keepdims=True) - totals, counts.sum() - counts
    )
    difference = inside - outside
    # The floor caps d at 100 where both groups are constant.
    spread = np.maximum(np.sqrt((inside_variance + outside_variance) / 2), np.abs(difference) / 100)
    compared = (counts > 1) & (counts.sum() - counts > 1)
    effect = np.where(
        compared & (np.abs(difference) > 1e-9), difference / np.maximum(spread, 1e-300), 0
    )
    return np.stack([effect, inside, outside], axis=1)


def display_order(labels: np.ndarray, most: int, *, with_noise: bool = False) -> np.ndarray:
    """Order samples by cluster, thinning large clusters evenly so that small ones stay visible."""
    clusters = [*range(1, labels.max() + 1), *([NOISE] if with_noise else [])]
    parts = [np.flatnonzero(labels == cluster) for cluster in clusters]
    share = min(most / max(sum(map(len, parts)), 1), 1)
    quotas = [min(len(part), max(round(len(part) * share), 10)) for part in parts]
    thinned = [p[np.arange(q) * len(p) // max(q, 1)] for p, q in zip(parts, quotas, strict=True)]
    return np.concatenate([np.empty(0, dtype=int), *thinned])
