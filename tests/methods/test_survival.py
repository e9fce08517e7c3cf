import numpy as np
import pandas as pd
import pytest

from analysis.methods.survival.compare import compare_survival, permutation_p
from analysis.methods.survival.cox import cox_model
from analysis.methods.survival.logrank import logrank, null_outcomes
from benchmarks.simulate import small_cluster_survival
from tests.helpers import ROOT


def test_statistics_equal_rs_survdiff(data):
    for case in pd.read_csv(
        ROOT / "tests/oracle/logrank_r.csv", keep_default_na=False
    ).itertuples():
        columns = ["time", "event", case.groups, *filter(None, [case.strata])]
        rows = pd.read_csv(data / case.dataset / "clinical.csv.gz")[columns].dropna()
        found = logrank(*(rows[column].to_numpy() for column in columns))
        assert (len(rows), found.df) == (case.n, case.df)
        assert (found.chi_square, found.p_value) == pytest.approx((case.chisq, case.p), rel=1e-6)


@pytest.mark.parametrize("unequal_follow_up", [False, True])
def test_small_clusters_keep_the_level_where_chi_square_does_not(unequal_follow_up):
    cases = [small_cluster_survival(seed, unequal_follow_up) for seed in range(600)]
    permuted = np.array([permutation_p(*case, 199, seed) for seed, case in enumerate(cases)])
    assert 0.03 < (permuted <= 0.05).mean() < 0.075
    assert (permuted <= 0.01).mean() < 0.022
    assert np.mean([logrank(*case).p_value <= 0.05 for case in cases]) > 0.085


def test_only_a_plainly_large_p_stops_early():
    found = [
        permutation_p(*patients(hazards).to_numpy().T[:2], np.repeat([1, 2], 40), 19_999, 0)
        for hazards in ([1, 1.1], [1, 8])
    ]
    assert found[0] > 0.1
    assert found[0] * 5_000 == pytest.approx(round(found[0] * 5_000))
    assert found[1] == 1 / 20_000


def test_permutations_keep_each_groups_follow_up():
    ranks, groups = np.array([1, 2, 3, 3, 4, 6, 8, 9]), np.repeat([1, 2], 4)
    events = np.array([1, 1, 0, 0, 1, 1, 1, 0], bool)
    times, _ = null_outcomes(ranks, events, groups, 200, np.random.default_rng(0))
    assert times[:, :4].max() == 3
    assert times[:, 4:].max() == 9


def patients(hazards, n=40, seed=0):
    random = np.random.default_rng(seed)
    cluster = np.repeat(np.arange(1, len(hazards) + 1), n)
    death, follow_up = (
        random.exponential(1 / np.array(hazards)[cluster - 1]),
        random.uniform(1, 3, len(cluster)),
    )
    return pd.DataFrame(
        {
            "time": np.minimum(death, follow_up),
            "event": (death <= follow_up) * 1.0,
            "cluster": cluster,
        }
    )


def test_pairs_counts_and_the_sweep():
    table = patients([1, 1, 6])
    table.loc[:2, "cluster"] = 0
    table.loc[[5, 6], "time"] = np.nan
    shuffled = {n: np.random.default_rng(n).permutation(table.cluster) for n in range(4)}
    found = compare_survival(
        table[["time", "event"]], table.cluster, pd.DataFrame(shuffled), 9999, 0
    )
    assert (found.n_noise, found.n_without_follow_up, len(found.patients)) == (3, 2, 115)
    assert found.p_value == 1 / 10_000
    assert (found.pairs.p_adjusted <= 0.05).tolist() == [False, True, True]
    assert found.pairs.p_adjusted[1] == pytest.approx(1.5 / 10_000)
    assert found.sweep.p.min() < found.sweep_p <= 4 * found.sweep.p.min()


@pytest.mark.parametrize("event", [0.0, np.nan])
def test_nothing_to_compare_is_no_crash(event):
    table = patients([1, 1]).assign(event=event)
    found = compare_survival(table[["time", "event"]], table.cluster, table[["cluster"]], 999, 0)
    assert (found.p_value, found.sweep_p, len(found.pairs)) == (None, None, 0)
    assert "fewer than two" in cox_model(found.patients, table[[]]).failure


def test_cox_recovers_a_ratio_and_is_honest_about_the_rest():
    table = patients([1, 3, 1e-9], n=150)
    covariates = pd.DataFrame(
        {"age": np.random.default_rng(1).normal(60, 9, 450), "twin": table.cluster == 2}
    )
    terms = cox_model(table, covariates.astype(float)).terms.set_index("term")
    assert terms.low["Cluster 2"] < 3 < terms.high["Cluster 2"] < 5
    assert terms.low["age: per 1 more"] < 1 < terms.high["age: per 1 more"]
    assert terms.note["Cluster 3"].startswith("no events")
    assert terms.hazard_ratio[["Cluster 3", "twin: per 1 more"]].isna().all()


def test_a_tiny_covariate_is_reported_on_its_own_scale():
    table = patients([1, 3])
    terms = cox_model(
        table, pd.DataFrame({"dose": np.random.default_rng(0).normal(0, 2e-4, 80)})
    ).terms
    assert (terms.term[2], round(terms.hazard_ratio[2])) == ("dose: per 0.0001 more", 1)


def test_complete_separation_gives_no_huge_ratio():
    table = pd.DataFrame(
        {"time": np.arange(1.0, 21), "event": 1.0, "cluster": np.repeat([2, 1], 10)}
    )
    model = cox_model(table, table[[]])
    assert model.failure or np.isnan(model.terms.hazard_ratio[1])


def test_crossing_hazards_are_flagged():
    random = np.random.default_rng(0)
    time = np.append(random.weibull(0.5, 100), random.weibull(4, 100))
    table = pd.DataFrame({"time": time, "event": 1.0, "cluster": np.repeat([1, 2], 100)})
    assert cox_model(table, table[[]]).terms.p_proportional[1] < 0.001


def test_log_rank_and_proportional_hazards_equal_r_on_simulated_patients():
    table = pd.read_csv(ROOT / "tests/oracle/survival_r.csv")
    time, event, group, site = (
        table[name].to_numpy() for name in ("time", "event", "group", "site")
    )
    assert logrank(time, event, site).chi_square == pytest.approx(2.519518658)
    assert logrank(time, event, group, site).chi_square == pytest.approx(18.91148596)
    terms = cox_model(table.assign(cluster=group + 1), table[["age"]]).terms
    assert terms.p_proportional.dropna().tolist() == pytest.approx([0.1863067, 0.4480957], rel=1e-3)
