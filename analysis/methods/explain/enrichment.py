"""Gene sets that are over-represented among metagenes and markers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.methods.survival.compare import benjamini_hochberg

MIN_SET = 5
TOP_METAGENES = 50
COLUMNS = ["layer", "query", "gene_set", "overlap", "query_size", "set_size", "background"]
COLUMNS += ["fold", "p", "fdr", "features"]


class Query(NamedTuple):
    layer: str
    name: str
    features: list[str]


@dataclass(frozen=True)
class Enrichment:
    """`coverage` says, for each file and layer, how many features matched and gives sample ids."""

    table: pd.DataFrame
    coverage: pd.DataFrame
    n_tests: int


def metagene_queries(metagenes: pd.DataFrame) -> list[Query]:
    """Take each axis's leading features. Those tied at zero have no order, so none is taken."""
    return [
        Query(str(layer), f"Metagenes of axis {axis}", list(leading.feature))
        for layer, table in metagenes.groupby("layer")
        for axis, column in enumerate(("contrib1", "contrib2"), start=1)
        # In a narrow layer, fifty features would be most of the background.
        for size in [min(TOP_METAGENES, len(table) // 5)]
        for leading in [table[table[column] > 0].nlargest(size, column)]
    ]


def marker_queries(markers: pd.DataFrame, names: Mapping[int, str]) -> list[Query]:
    groups = markers.groupby(["layer", "cluster", "direction"], sort=False)
    return [
        Query(
            layer, f"{names.get(cluster, f'Cluster {cluster}')}, {direction}", list(table.feature)
        )
        for (layer, cluster, direction), table in groups
    ]


def symbol(feature: str) -> str:
    """Read `TP53|7157` as TP53, in any case."""
    return re.split("[|;]", str(feature))[0].strip().upper()


def enrich(
    queries: Sequence[Query],
    measured: Mapping[str, Sequence[str]],
    gene_sets: Mapping[str, Mapping[str, Sequence[str]]],
) -> Enrichment:
    """Run hypergeometric tests against each layer's measured features, with one FDR over all."""
    from scipy.stats import hypergeom

    coverage = []
    usable: dict[str, dict[str, set[str]]] = {layer: {} for layer in measured}
    backgrounds = {layer: {symbol(name) for name in names} for layer, names in measured.items()}
    for file, sets in gene_sets.items():
        members = {name: {symbol(gene) for gene in genes} for name, genes in sets.items()}
        known = set().union(*members.values())
        for layer, background in backgrounds.items():
            found = {name: genes & background for name, genes in members.items()}
            found = {name: genes for name, genes in found.items() if len(genes) >= MIN_SET}
            usable[layer] |= {
                f"{name} ({file})" if name in usable[layer] else name: genes
                for name, genes in found.items()
            }
            samples = ", ".join(next(iter(sets.values()))[:3]), ", ".join(measured[layer][:3])
            coverage.append((file, layer, len(known & background), len(found), *samples))
    queries = [query for query in queries if query.features and usable[query.layer]]
    rows = [
        row
        for query in queries
        for row in _overlaps(query, usable[query.layer], len(backgrounds[query.layer]))
    ]
    table = pd.DataFrame(rows).reindex(columns=COLUMNS)
    counts = (table[name].to_numpy(int) for name in ("background", "set_size", "query_size"))
    table["p"] = hypergeom.sf(table.overlap.to_numpy(int) - 1, *counts)
    # Sets with no overlap have no row, but they were tested too.
    n_tests = sum(len(usable[query.layer]) for query in queries)
    padded = table.p.reindex(range(n_tests), fill_value=1.0).to_numpy(float)
    table["fdr"] = benjamini_hochberg(padded)[: len(table)]
    headings = ["file", "layer", "features_matched", "sets_tested", "set_ids", "feature_ids"]
    return Enrichment(
        table.sort_values(["p", "layer", "query", "gene_set"], ignore_index=True),
        pd.DataFrame(coverage, columns=headings),
        n_tests,
    )


def _overlaps(
    query: Query, sets: Mapping[str, set[str]], background: int
) -> Iterator[dict[str, object]]:
    genes = {symbol(feature) for feature in query.features}
    for name, members in sets.items():
        if hits := genes & members:
            fold = len(hits) / len(genes) * background / len(members)
            sizes = len(hits), len(genes), len(members), background
            row = (
                query.layer,
                query.name,
                name,
                *sizes,
                fold,
                np.nan,
                np.nan,
                " ".join(sorted(hits)),
            )
            yield dict(zip(COLUMNS, row, strict=True))
