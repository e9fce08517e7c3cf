import numpy as np
import pandas as pd
import pytest

import analysis
from analysis.methods.clustering import embedding
from analysis.methods.partitions import adjusted_rand
from benchmarks.common import ari_with, cohort
from benchmarks.simulate import unclustered
from tests.helpers import three_groups


@pytest.mark.parametrize(
    "settings", [{"min_pts": 5}, {}, {"consensus": "procrustes", "n_seeds": 5}]
)
def test_three_separated_groups(settings):
    layers, truth = three_groups(60, (300, 150))
    fit = analysis.gaudi(layers, **settings)
    assert set(fit.clusters) == {1, 2, 3}
    assert ari_with(truth, fit.clusters) == 1
    assert fit.confidence.min() > 0.7
    assert fit.sweep.min_pts[fit.sweep.chosen].item() == fit.min_pts


def test_the_published_method_is_one_run_at_three_percent(monkeypatch):
    asked, curve = [], embedding.curve
    monkeypatch.setattr(
        embedding, "curve", lambda min_dist: asked.append(min_dist) or curve(min_dist)
    )
    fit = analysis.gaudi(unclustered("noise", 0, n=140), min_pts="published", n_seeds=1)
    assert asked == [0.01] * 3
    assert fit.min_pts == 4
    assert [frame.shape for frame in fit.individual_factors.values()] == [(140, 4)] * 2
    assert fit.clusters.max() > 3, "it should find clusters in noise, as the original does"
    assert fit.confidence.isna().all()


def test_noise_is_kept_unless_asked_otherwise():
    layers = unclustered("noise", 1, n=60)
    kept, given = (
        analysis.gaudi(layers, min_pts=4, n_seeds=3, noise=noise) for noise in ("keep", "nearest")
    )
    clustered = kept.clusters > 0
    assert (~clustered).sum() == given.n_reassigned > 0
    assert given.clusters.min() == 1
    assert (
        adjusted_rand(kept.clusters[clustered].to_numpy(), given.clusters[clustered].to_numpy())
        == 1
    )


def test_results_depend_on_the_seed_and_not_on_order_or_workers():
    layers = unclustered("factors", 0, n=40)
    shuffled = {
        name: layers[name].sample(frac=1, random_state=0).iloc[:, ::-1] for name in reversed(layers)
    }

    def everything(raw, seed):
        prepared = analysis.prepare(raw)
        fit = analysis.gaudi(prepared, seed=seed, n_seeds=3)
        return fit.factors, fit.sweep, analysis.metagenes(prepared, fit)

    expected = everything(layers, 1)
    with analysis.workers(2):
        for ours, theirs in zip(everything(shuffled, 1), expected, strict=True):
            pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    assert not everything(layers, 2)[0].equals(expected[0])


def test_refusals():
    layers, _ = three_groups()
    with pytest.raises(analysis.InputError, match="prepare"):
        analysis.gaudi(layers | {"rna": layers["rna"].mask(layers["rna"] > 4)})
    with pytest.raises(analysis.InputError, match="9"):
        analysis.gaudi(layers | {"rna": layers["rna"][:9]})
    with pytest.raises(analysis.InputError, match="'auto' or 'published' or greater than"):
        analysis.gaudi(layers, min_pts=1)


@pytest.fixture(scope="module")
def planted():
    random, groups = np.random.default_rng(0), np.arange(120) % 3

    def layer(kind, width):
        frame = pd.DataFrame(random.normal(size=(120, width))).add_prefix(kind)
        for group, name in enumerate("ABC"):
            for number in range(1, 7):
                frame[f"DRIVER_{name}_{kind}{number}"] = random.normal(4 * (groups == group))
        return frame

    raw = {"rna": layer("GENE", 100), "protein": layer("PROT", 40)}
    noise = pd.DataFrame(random.normal(size=(120, 100)))
    raw["protein"]["COPY"] = 2 * raw["protein"].DRIVER_A_PROT1
    layers = analysis.prepare(raw | {"noise": noise})
    return layers, analysis.gaudi(layers, n_seeds=6)


@pytest.mark.xdist_group("planted")
@pytest.mark.parametrize("model", ["xgboost", "random_forest"])
def test_planted_drivers_lead_and_noise_is_never_stable(planted, model):
    layers, fit = planted
    names = list(layers) if model == "xgboost" else ["protein"]
    table = analysis.metagenes({name: layers[name] for name in names}, fit, model=model)
    assert table.feature[table.stable].str.match("DRIVER|COPY").all()
    leading = table[(table["rank"] <= 5) & (table.layer != "noise")]
    assert leading.stable.all()
    assert table.set_index("feature").stand_ins["DRIVER_A_PROT1"] == "COPY"
    np.testing.assert_allclose(table.importance, table.contrib1 + table.contrib2, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_narrow_noise_has_no_stable_metagenes_though_it_made_the_embedding(seed):
    layers = {"a": pd.DataFrame(np.random.default_rng(seed).normal(size=(80, 4)))}
    assert not analysis.metagenes(layers, analysis.gaudi(layers, n_seeds=3)).stable.any()


def test_single_run_metagenes_equal_plain_xgboost_and_shap():
    import shap
    import xgboost

    from analysis.compute.tasks import derive_seeds

    layers, _ = three_groups()
    fit = analysis.gaudi(layers, n_seeds=1, min_pts="published")
    strength = layers["rna"].corrwith(fit.factors.UMAP2).abs()
    values = layers["rna"][strength.sort_values(ascending=False).index]
    settings = {"lambda": 0, "eta": 0.5, "gamma": 50, "max_depth": 10, "subsample": 0.95}
    settings["seed"] = derive_seeds(fit.seed, "metagenes", 1)[0]
    model = xgboost.train(settings, xgboost.DMatrix(values, fit.factors.UMAP2), 10)
    expected = np.abs(shap.TreeExplainer(model).shap_values(values)).mean(0)
    found = analysis.metagenes(layers, fit).set_index("feature").contrib2[values.columns]
    assert expected.max() > 0
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("n_seeds", [1, 3])
def test_metagenes_do_not_follow_the_alphabet_when_many_features_split_alike(n_seeds):
    layers, _ = three_groups(widths=(300, 20))
    fit, rna = analysis.gaudi(layers, n_seeds=n_seeds), layers["rna"].sort_index(axis=1)
    backwards = {name: f"{999 - at}:{name}" for at, name in enumerate(rna)}
    first, second = (
        analysis.metagenes({"rna": frame}, fit).query("importance > 0").feature.tolist()
        for frame in (rna, rna.rename(columns=backwards))
    )
    assert first
    assert [backwards[name] for name in first[:10]] == second[:10]


def test_fifteen_clusters_are_found_untold(data):
    layers, truth = cohort("gaudi_sim")
    fit = analysis.cluster(layers, n_seeds=5)
    assert fit.clusters.max() == 15
    assert ari_with(truth, fit.clusters) >= 0.98
