import numpy as np
import pandas as pd
import pytest

from analysis import InputError, prepare
from analysis.data.prepare.layers import identical_samples
from analysis.data.prepare.steps import preprocess
from analysis.params.settings import Preprocessing


def normal(seed=0, shape=(40, 60)):
    return np.random.default_rng(seed).normal(size=shape)


def frame(values):
    return pd.DataFrame(values).rename(index="s{:02d}".format, columns="f{:02d}".format)


@pytest.mark.parametrize(
    ("values", "transform", "scale"),
    [
        (np.exp(normal() + 6).round(), "log_cpm", "pareto"),
        (np.exp(normal() + 6), "log2", "pareto"),
        (normal() + 8, "none", "pareto"),
        (1 / (1 + np.exp(normal())), "none", "pareto"),
        (normal().round().clip(-2, 2), "none", "pareto"),
        ((normal() > 1) * 1, "none", False),
        (
            np.linalg.svd(normal() - normal().mean(0))[0][:, :10] * np.arange(10, 0, -1),
            "none",
            False,
        ),
    ],
    ids=["counts", "unlogged", "logged", "betas", "calls", "mutations", "components"],
)
def test_auto_suits_each_kind_of_layer(values, transform, scale):
    used = prepare({"a": frame(values)}).settings["a"]
    assert (used.transform, used.scale) == (transform, scale)


def test_the_steps_equal_plain_pandas():
    raw = frame(np.exp(normal() + 6)).mask(normal(1) > 0.9)
    kept = np.log2(raw.loc[:, raw.isna().mean() <= 0.2] + 1)
    kept = kept.fillna(kept.median())
    kept = kept[sorted(kept.var().nlargest(10).index)]
    for scale, power in ((True, 1), ("pareto", 0.5)):
        found = prepare({"a": raw}, top_features=10, scale=scale, normalise="none")["a"]
        expected = (kept - kept.mean()) / kept.std() ** power
        pd.testing.assert_frame_equal(found, expected, check_names=False)


def amounts(seed, width=3000, level=2.0):
    """Overdispersed amounts with no groups, in samples that differ tenfold in depth."""
    random = np.random.default_rng(seed)
    depth = np.repeat([1, 10], 30)
    means = random.lognormal(level, 2, width) * random.gamma(10, 0.1, (60, width))
    return random, means * depth[:, None], depth


FORMS = {
    "counts": lambda r, x: r.poisson(x),
    "estimated counts": lambda r, x: r.poisson(x) * r.uniform(0.9, 1, x.shape),
    "log2 counts": lambda r, x: np.log2(r.poisson(x) + 1).round(2),
    "log1p estimated counts": lambda r, x: np.log2(r.poisson(x) * r.uniform(0.6, 1, x.shape) + 1),
    "intensities": lambda r, x: x * 1e4,
    "logged intensities": lambda r, x: np.log2(x * 1e4),
    "undetected as zero": lambda r, x: np.where(x < 3, 0, x * 1e4),
    "undetected, logged": lambda r, x: np.where(x < 3, np.nan, np.log2(x * 1e4)),
    "some negative": lambda r, x: x * 20 + r.normal(0, 20, x.shape),
    "thresholded": lambda r, x: np.maximum(x * 5, 20).round(),
    "shares": lambda r, x: x / x.sum(1, keepdims=True),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(2))
def test_depth_and_loading_lead_no_component(form, seed):
    random, means, depth = amounts(seed)
    raw = frame(FORMS[form](random, means))

    def link(**settings):
        first = np.linalg.svd(prepare({"a": raw}, **settings)["a"], full_matrices=False)[0][:, 0]
        return abs(np.corrcoef(first, depth)[0, 1])

    assert link() < 0.6
    assert form == "shares" or link(transform="none", normalise="none") > 0.9


@pytest.mark.parametrize(
    "values",
    [normal(), normal() * 0.4 + 2.5, 1 / (1 + np.exp(normal())), normal().round().clip(-2, 2)],
    ids=["log ratios", "copy numbers", "methylation", "calls"],
)
def test_a_shift_that_can_be_biology_stays(values):
    assert prepare({"a": frame(values)}).settings["a"].normalise == "none"


@pytest.mark.parametrize("cell", [-3, 0, 0.5, 1e9])
@pytest.mark.parametrize("form", ["counts", "log2 counts", "intensities", "logged intensities"])
def test_no_single_cell_decides(form, cell):
    raw = frame(FORMS[form](*amounts(0, 300)[:2])).astype(float)
    clean = prepare({"a": raw}).choices
    raw.iloc[0, 0] = cell
    assert prepare({"a": raw}).choices.value.equals(clean.value)


@pytest.mark.parametrize("form", FORMS)
def test_the_fitted_steps_give_a_sample_alone_what_it_got_in_the_cohort(form):
    raw = frame(FORMS[form](*amounts(0, 300)[:2]))
    layers = prepare({"a": raw}, top_features=100)
    alone = layers.fitted["a"].apply(raw.iloc[[7], ::-1])
    np.testing.assert_allclose(alone, layers["a"].iloc[[7]], atol=1e-9)


def test_among_z_scores_the_features_that_vary_together_are_kept():
    values = normal(shape=(60, 900))
    values[:, 500:550] += 1.5 * (np.arange(60) % 2)[:, None]
    raw = frame((values - values.mean(0)) / values.std(0, ddof=1))
    kept = prepare({"a": raw}, top_features=50)["a"].columns
    assert kept.isin(raw.columns[500:550]).mean() > 0.8


def test_clr_centres_each_sample_and_keeps_its_log_ratios():
    tags = frame(np.random.default_rng(0).poisson(30, (12, 5)))
    found = prepare({"a": tags}, transform="clr", scale=False)["a"]
    np.testing.assert_allclose(found.sum(axis=1), 0, atol=1e-9)
    assert found.f00.iloc[0] - found.f01.iloc[0] == pytest.approx(
        np.log2((tags.iloc[0, 0] + 1) / (tags.iloc[0, 1] + 1))
    )


def test_normal_tissue_and_sex_linked_genes_are_set_aside_unless_wanted():
    ids = [f"TCGA-AA-{at:04d}-{'11' if at < 5 else '01'}A" for at in range(40)]
    raw = {"a": frame(normal()).set_axis(ids).rename(columns={"f00": "XIST", "f01": "Ddx3y"})}
    assert prepare(raw)["a"].shape == (35, 58)
    assert prepare(raw, normal_tissue="keep", sex_linked="keep")["a"].shape == (40, 60)


def test_m_values():
    betas = frame(np.tile([[0.2], [0.8]], (6, 2)))
    found = prepare({"a": betas}, transform="m_values", scale=False)["a"]
    assert found.iloc[:2, 0].tolist() == pytest.approx([-2, 2])


def test_combat_removes_a_batch():
    batch = pd.Series(np.arange(40) % 2, frame(normal()).index)
    raw = {"a": frame(normal() + 3 * batch.to_numpy()[:, None])}
    gaps = [
        prepare(raw, batch=batch, correct_batch=correct, scale=False)["a"]
        .groupby(batch)
        .mean()
        .diff()
        .mean()
        .mean()
        for correct in (True, False)
    ]
    assert abs(gaps[0]) < 0.1 < 2.5 < gaps[1]


def test_dropped_and_respelled_samples_are_recorded():
    first, second = frame(normal()), frame(normal(1)).iloc[1:].rename(index={"s05": "S05"})
    first.iloc[2, :55] = np.nan
    layers = prepare({"a": first, "b": second}, missing_layers="drop")
    assert layers.alignment.dropped.to_numpy().tolist() == [
        ["s00", "Not in b"],
        ["s02", "Too many missing values in a"],
    ]
    assert len(layers.alignment.respelled) == 1
    assert layers["a"].index.equals(layers["b"].index)
    assert len(layers["a"]) == 38


def test_identical_samples_are_found():
    values = normal()
    values[7] = values[3]
    assert identical_samples({"a": frame(values), "b": frame(normal())}) == {"a": [["s03", "s07"]]}


@pytest.mark.parametrize(
    ("layers", "options", "message"),
    [
        (
            {"a": frame(normal()), "b": frame(normal()).T},
            {},
            r"(?s)share only 0.*'s00'.*'f00'.*samples_in",
        ),
        ({"a": frame(normal()), "b": frame(np.ones((40, 3)))}, {}, "'b': no feature varies"),
        ({"a": frame(normal())}, {"transform": "log2"}, "needs values of 0 or more"),
        ({"a": frame(normal()).assign(kind="x")}, {}, "'kind' are not all numbers"),
        ({"a": frame(normal())}, {"top_feature": 3}, "Did you mean 'top_features'"),
    ],
)
def test_refusals(layers, options, message):
    with pytest.raises(InputError, match=message):
        prepare(layers, **options)


@pytest.mark.parametrize(
    ("change", "rows", "is_reused"),
    [
        ({"top_features": 10}, 40, True),
        ({"scale": True}, 40, True),
        ({"transform": "none"}, 40, False),
        ({}, 30, False),
    ],
)
@pytest.mark.parametrize("top_features", [30, "all"])
def test_an_earlier_survey_changes_nothing(top_features, change, rows, is_reused):
    raw = frame(np.exp(normal() + 6)).mask(normal(1) > 2)
    settings = {"top_features": top_features, "rank_by": "correlation"}
    earlier = preprocess(raw, Preprocessing.of(settings), "a").survey
    fresh, again = (
        preprocess(raw[:rows], Preprocessing.of(settings | change), "a", None, survey)
        for survey in (None, earlier)
    )
    pd.testing.assert_frame_equal(again.frame, fresh.frame, check_exact=True)
    assert (again.steps, again.choices) == (fresh.steps, fresh.choices)
    assert again.fitted.settings == fresh.fitted.settings
    assert (again.survey.loading is earlier.loading) == is_reused
