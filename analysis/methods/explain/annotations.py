"""How clusters relate to what was already known about the samples."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from natsort import natsort_keygen

from analysis.compute.tasks import derive_seeds
from analysis.methods.audit.null import monte_carlo_p
from analysis.methods.partitions import NOISE, adjusted_rand
from analysis.methods.survival.compare import benjamini_hochberg

_TABLES = 9_999
_MOST_LEVELS = 50


@dataclass(frozen=True)
class Associations:
    """`tests` has a row for each variable, and `description` is the "Table 1"."""

    tests: pd.DataFrame
    description: pd.DataFrame
    cross_tables: dict[str, pd.DataFrame]


def associate(clusters: pd.Series, annotations: pd.DataFrame, seed: int) -> Associations:
    """Test numbers with Kruskal-Wallis and categories with chi-square. Noise is left out."""
    assigned = (clusters != NOISE).to_numpy()
    labels = pd.Series(clusters.to_numpy()[assigned], name="cluster")
    tests, description, cross_tables = [], [], {}
    for name, column in annotations.items():
        values = pd.Series(column.to_numpy()[assigned], name="level")
        known = values.notna()
        row: dict[str, object] = {"variable": name, "n": known.sum(), "test": "not tested"}
        comparable = labels[known].nunique() > 1 and values.nunique() > 1
        if pd.api.types.is_numeric_dtype(column):
            quartiles = values.groupby(labels).quantile(np.array([0.5, 0.25, 0.75])).unstack()
            cells = {c: _median_and_range(*q[[0.5, 0.25, 0.75]]) for c, q in quartiles.iterrows()}
            description.append(
                {
                    "variable": name,
                    "level": "median (quartiles)",
                    "Overall": _median_and_range(*values.quantile([0.5, 0.25, 0.75])),
                    **cells,
                }
            )
            if comparable:
                row |= _kruskal_wallis(values[known], labels[known])
        elif values.nunique() > _MOST_LEVELS and values.nunique() * 2 > known.sum():
            row["test"] = "not tested: nearly every value differs"
        else:
            table = cross_tables[str(name)] = pd.crosstab(values, labels).sort_index(
                key=natsort_keygen()
            )
            for level, counts in table.iloc[:_MOST_LEVELS].iterrows():
                cells = {
                    c: f"{n:,} ({n / table[c].sum():.0%})" if n else "0" for c, n in counts.items()
                }
                description.append(
                    {
                        "variable": name,
                        "level": level,
                        "Overall": f"{counts.sum():,} ({counts.sum() / known.sum():.0%})",
                        **cells,
                    }
                )
            if len(table) > _MOST_LEVELS:
                rest = table.iloc[_MOST_LEVELS:].sum().astype(str)
                description.append({"variable": name, "level": "all other levels", **rest})
            if comparable:
                row |= chi_square(table.to_numpy(), seed)
                row["ari"] = adjusted_rand(labels[known].to_numpy(), pd.factorize(values[known])[0])
        if not known.all():
            gaps = (~known).groupby(labels).sum().astype(str)
            description.append(
                {"variable": name, "level": "missing", "Overall": str((~known).sum()), **gaps}
            )
        tests.append(row)
    columns = ["variable", "n", "test", "measure", "effect", "ari", "p", "p_adjusted"]
    results = pd.DataFrame(tests).reindex(columns=columns)
    results.loc[results.p.notna(), "p_adjusted"] = benjamini_hochberg(results.p.dropna().to_numpy())
    described = pd.DataFrame(
        description, columns=["variable", "level", "Overall", *sorted(labels.unique())]
    ).fillna("")
    described["p"] = described.variable.map(results.set_index("variable").p).mask(
        described.variable.duplicated()
    )
    return Associations(results, described, cross_tables)


def _median_and_range(median: float, low: float, high: float) -> str:
    def short(value: float) -> str:
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

    return "" if np.isnan(median) else f"{short(median)} ({short(low)} to {short(high)})"


def _kruskal_wallis(values: pd.Series, labels: pd.Series) -> dict[str, object]:
    from scipy.stats import kruskal

    groups = [group for _, group in values.groupby(labels)]
    statistic, p_value = kruskal(*groups)
    explained = (statistic - len(groups) + 1) / max(len(values) - len(groups), 1)
    effect = np.sqrt(np.clip(explained, 0, 1))
    return {"test": "Kruskal-Wallis", "measure": "η", "effect": effect, "p": p_value}


def chi_square(table: np.ndarray, seed: int) -> dict[str, object]:
    """Simulate the p-value where counts are small; correct Cramér's V for bias (Bergsma 2013)."""
    from scipy.stats import chi2_contingency, random_table

    statistic, p_value, df, expected = chi2_contingency(table, correction=False)
    test = "chi-square"
    if expected.min() < 5:
        random = np.random.default_rng(derive_seeds(seed, "annotations", 1))
        tables = random_table(table.sum(1), table.sum(0), seed=random)
        null = [
            ((tables.rvs(_TABLES // 9) - expected) ** 2 / expected).sum((1, 2)) for _ in range(9)
        ]
        test, p_value = "chi-square, simulated", monte_carlo_p(statistic - 1e-9, np.hstack(null))
    n = table.sum()
    smaller = min(size - (size - 1) ** 2 / (n - 1) for size in table.shape)
    effect = np.sqrt(max(statistic / n - df / (n - 1), 0) / max(smaller - 1, 1e-9))
    return {"test": test, "measure": "Cramér's V", "effect": min(effect, 1), "p": p_value}
