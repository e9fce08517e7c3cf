import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from analysis.methods.explain.annotations import associate
from analysis.methods.explain.enrichment import Query, enrich, metagene_queries
from analysis.methods.explain.markers import Measured, rank_markers

LABELS = np.repeat([1, 2, 3, 0], [30, 30, 30, 5])
GENES = [f"G{number:03d}" for number in range(500)]
SETS = {"f.gmt": {f"set{start}": GENES[start : start + 25] for start in range(0, 500, 25)}}


def test_annotations():
    random = np.random.default_rng(0)
    annotations = pd.DataFrame(
        {
            "known": LABELS.astype(str),
            "size": LABELS + random.normal(size=95),
            "coin": random.choice(["a", "b"], 95),
            "constant": "x",
        }
    )
    found = associate(pd.Series(LABELS), annotations, 0)
    tests = found.tests.set_index("variable")
    assert tests.loc["known", ["n", "effect", "ari"]].tolist() == pytest.approx([90, 1, 1])
    assert tests.p["size"] == pytest.approx(
        stats.kruskal(*annotations["size"][:90].to_numpy().reshape(3, 30)).pvalue
    )
    assert tests.p_adjusted["size"] == pytest.approx(tests.p["size"] * 3 / 2)
    assert (tests.p_adjusted[["known", "coin", "constant"]] <= 0.05).tolist() == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
def test_markers_are_signed_and_ranked_by_cohens_d(kind):
    values = np.random.default_rng(0).normal(size=(95, 6))
    values[LABELS == 2, 3] += 3
    values[LABELS == 2, 4] -= 2
    table = rank_markers({"a": Measured(kind(values), pd.Index(list("uvwxyz")))}, LABELS).table
    found = table[table.cluster == 2].set_index("direction")
    inside, outside = values[30:60, 3], np.append(values[:30, 3], values[60:90, 3])
    expected = (inside.mean() - outside.mean()) / np.sqrt(
        (inside.var(ddof=1) + outside.var(ddof=1)) / 2
    )
    assert found.feature.to_dict() == {"up": "x", "down": "y"}
    assert found.effect["up"] == pytest.approx(expected)


def test_enrichment_is_fishers_test_against_the_measured_features():
    measured = [f"{gene.lower()}|1" for gene in GENES[:200]]
    found = enrich([Query("a", "q", measured[:10] + measured[-5:])], {"a": measured}, SETS)
    expected = stats.fisher_exact([[10, 5], [15, 170]], alternative="greater").pvalue
    assert found.n_tests == 8
    assert found.table.loc[0, ["p", "fdr"]].tolist() == pytest.approx([expected, 8 * expected])


def test_ties_at_zero_and_shuffled_names_give_no_hits():
    def hits(names, used):
        weights = np.isin(np.arange(500), used) * 1.0
        table = pd.DataFrame({"layer": "a", "feature": names, "contrib1": weights, "contrib2": 0.0})
        found = enrich(metagene_queries(table), {"a": GENES}, SETS).table
        return found.gene_set[found.fdr <= 0.05].tolist()

    assert hits(GENES, range(100, 112)) == ["set100"]
    assert hits(GENES, [7, 207, 407]) == []
    assert not any(
        hits(np.random.default_rng(seed).permutation(GENES), range(100, 112)) for seed in range(5)
    )


def test_a_layer_that_few_of_a_cluster_have_gives_it_no_markers():
    values = np.random.default_rng(0).normal(size=(95, 3)) + 3 * (LABELS[:, None] == [1, 2, 3])
    values[3:30] = np.nan
    table = rank_markers({"a": Measured(values, pd.Index(list("xyz")))}, LABELS).table
    assert set(table.cluster) == {2, 3}
