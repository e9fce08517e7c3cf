"""Which features predict the embedding, and whether other seeds name the same ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from analysis.compute.tasks import derive_seeds, run_tasks
from analysis.methods.clustering.gaudi import GaudiFit
from analysis.methods.components import fitted_frames
from analysis.methods.stability import at_most
from analysis.params.settings import ALPHA, Metagenes

PUBLISHED_BOOSTING = {"lambda": 0, "eta": 0.5, "gamma": 50, "max_depth": 10, "subsample": 0.95}
ROUNDS = 10
SCREEN = 500
# With screening, each seed's model is fitted to its own sample of this size.
FITTED_SAMPLES = 500
STAND_IN_CORRELATION = 0.9
_PERMUTATIONS = 199


@dataclass(frozen=True)
class Attribution:
    """`features` is the metagenes table; `layers` says how far single runs agree."""

    features: pd.DataFrame
    layers: pd.DataFrame
    settings: Metagenes


def metagenes(layers: Mapping[str, pd.DataFrame], fit: GaudiFit, **settings: Any) -> pd.DataFrame:
    """Rank each layer's features by mean |SHAP| for the two coordinates, over all seeds of `fit`.

    `settings` are the keys of `metagenes` in the params file. Importances have no sign.
    """
    return attribute(layers, fit, **settings).features


def attribute(layers: Mapping[str, pd.DataFrame], fit: GaudiFit, **settings: Any) -> Attribution:
    chosen = Metagenes.of(settings)
    several = len(fit.run_embeddings) > 1
    if chosen.spread == "auto":
        chosen = chosen.changed(spread=several)
    if chosen.screen == "auto":
        chosen = chosen.changed(screen=SCREEN if several else "all")
    seeds = derive_seeds(fit.seed, "metagenes", len(fit.run_embeddings))
    n = int(fit.whole.sum())
    most = FITTED_SAMPLES if several and chosen.screen != "all" else n
    drawn = [at_most(most, n, seed) for seed in seeds]
    tables, summaries = [], []
    frames = {name: frame[fit.whole] for name, frame in fitted_frames(layers, fit.clusters).items()}
    units = {name: _unit_columns(frame.to_numpy()) for name, frame in frames.items()}
    for name, frame in frames.items():
        values = frame.to_numpy()
        unit = units[name]
        columns = [[_screen(unit, axis, chosen) for axis in run.T] for run in fit.run_embeddings]
        used = np.unique(columns)
        items = list(
            zip(fit.run_embeddings, drawn, np.searchsorted(used, columns), seeds, strict=True)
        )
        shares = np.zeros((len(seeds), 2, values.shape[1]), dtype=np.float32)
        shares[:, :, used] = run_tasks(
            f"Metagenes of {name}", _explain, items, values[:, used], chosen
        )

        selected = _selected(shares.sum(1), chosen.top)
        explained, chance = _explained(unit, fit.factors.to_numpy()[fit.whole], fit.seed)
        table = pd.DataFrame(
            {
                "layer": name,
                "feature": frame.columns,
                "importance": shares.sum(1).mean(0, dtype=float),
                "importance_sd": pd.DataFrame(shares.sum(1), dtype=float).std(),
                "contrib1": shares[:, 0].mean(0, dtype=float),
                "contrib2": shares[:, 1].mean(0, dtype=float),
                "frequency": selected.mean(0),
                "r_squared": explained,
            }
        )
        # A feature that follows the clusters by luck does so with every seed.
        table["stable"] = several & (table.frequency >= chosen.min_frequency) & (explained > chance)
        table.loc[table.stable, "stable"] = _have_company(
            unit[:, table.stable], list(units.values())
        )
        table = table.sort_values("importance", ascending=False, kind="stable")
        table.insert(2, "rank", np.arange(1, len(table) + 1))
        named = table.index[(table.stable | (table["rank"] <= chosen.top)) & (table.importance > 0)]
        table["stand_ins"] = ""
        table.loc[named, "stand_ins"] = [_stand_ins(unit, at, frame.columns) for at in named]
        tables.append(table)
        summaries.append(
            (name, len(table), selected.any(0).sum(), table.stable.sum(), _overlap(selected))
        )
    headings = ["layer", "n_features", "n_ever_selected", "n_stable", "run_jaccard"]
    return Attribution(
        pd.concat(tables, ignore_index=True), pd.DataFrame(summaries, columns=headings), chosen
    )


def _unit_columns(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(0, dtype=float)
    return np.asarray(centred / np.linalg.norm(centred, axis=0).clip(1e-12))


def _have_company(features: np.ndarray, layers: list[np.ndarray]) -> np.ndarray:
    """Say which features correlate with some other, in any layer, by more than luck would give.

    An embedding of a few features follows each of them even if all are noise: it is made of them.
    """
    from scipy.stats import beta

    squares = np.sort(np.hstack([(features.T @ layer) ** 2 for layer in layers]), axis=1)
    if squares.shape[1] < 2:
        return np.zeros(len(squares), dtype=bool)
    level = ALPHA / 5 / max(squares.size, 1)
    return np.asarray(squares[:, -2] > beta.isf(level, 0.5, len(features) / 2 - 1))


def _screen(unit: np.ndarray, axis: np.ndarray, settings: Metagenes) -> np.ndarray:
    """Order the features by their correlation with the axis, and keep the strongest.

    Of features that split equally well a tree takes the first, which must not depend on names.
    """
    order = np.argsort(-np.abs(axis @ unit).astype(np.float32), kind="stable")
    return order if isinstance(settings.screen, str) else order[: settings.screen]


def _explain(
    values: np.ndarray, settings: Metagenes, run: tuple[np.ndarray, np.ndarray, np.ndarray, int]
) -> np.ndarray:
    """Return each feature's mean |SHAP| for each of one run's two coordinates."""
    embedding, rows, columns, seed = run
    shares = np.zeros((2, values.shape[1]), dtype=np.float32)
    for axis, chosen in enumerate(columns):
        features, target = values[np.ix_(rows, chosen)], embedding[rows, axis]
        if settings.model == "xgboost":
            contributions = _boosted(features, target, settings, seed)
        else:
            contributions = _forest(features, target, seed)
        shares[axis, chosen] = np.abs(contributions).mean(0)
    return shares


def _boosted(
    features: np.ndarray, target: np.ndarray, settings: Metagenes, seed: int
) -> np.ndarray:
    import xgboost

    # Every node of a tree costs a histogram, and more samples grow more nodes.
    bins = 256 if settings.screen == "all" else 128 if len(target) <= 256 else 64
    parameters = PUBLISHED_BOOSTING | {"seed": seed, "nthread": 1, "max_bin": bins}
    if settings.spread:
        # One greedy tree gives all credit to whichever of several correlated features wins.
        share = min(max(0.1, 20 / features.shape[1]), 1)
        parameters |= {"num_parallel_tree": 10, "colsample_bynode": share}
    data = xgboost.QuantileDMatrix(features, target, nthread=1, max_bin=bins)
    model = xgboost.train(parameters, data, ROUNDS)
    # These are TreeSHAP values; the last column is the baseline.
    return model.predict(xgboost.DMatrix(features, nthread=1), pred_contribs=True)[:, :-1]


def _forest(features: np.ndarray, target: np.ndarray, seed: int) -> np.ndarray:
    import shap
    from sklearn.ensemble import RandomForestRegressor

    model = RandomForestRegressor(100, max_features=1 / 3, min_samples_leaf=5, random_state=seed)
    explainer = shap.TreeExplainer(model.fit(features, target))
    return np.asarray(explainer.shap_values(features, check_additivity=False))


def _selected(importance: np.ndarray, top: int) -> np.ndarray:
    places = np.argsort(np.argsort(-importance, axis=1, kind="stable"), axis=1)
    return np.asarray((places < top) & (importance > 0))


def _overlap(selected: np.ndarray) -> float:
    pairs = [(a & b).sum() / (a | b).sum() for a, b in combinations(selected, 2) if (a | b).any()]
    return float(np.mean(pairs)) if pairs else np.nan


def _explained(unit: np.ndarray, embedding: np.ndarray, seed: int) -> tuple[np.ndarray, float]:
    """Return each feature's R² with the embedding, and what the layer's best reaches by luck."""
    centred = embedding - embedding.mean(0)
    # Weighting the axes by their spread discounts one that only orders samples within clusters.
    axes = centred / np.linalg.norm(centred)
    random = np.random.default_rng(derive_seeds(seed, "chance", 1))
    shuffled = np.stack([random.permutation(axes).T for _ in range(_PERMUTATIONS)])
    luckiest = ((shuffled.reshape(-1, len(axes)) @ unit) ** 2).reshape(_PERMUTATIONS, 2, -1)
    chance = np.quantile(luckiest.sum(1).max(1), 1 - ALPHA / 5)
    return ((axes.T @ unit) ** 2).sum(0), float(chance)


def _stand_ins(unit: np.ndarray, at: int, names: pd.Index) -> str:
    correlation = np.abs(unit[:, at] @ unit).round(6)
    correlation[at] = 0
    close = np.argsort(-correlation, kind="stable")[: (correlation >= STAND_IN_CORRELATION).sum()]
    more = f" and {len(close) - 5} more" if len(close) > 5 else ""
    return "; ".join(map(str, names[close[:5]])) + more
