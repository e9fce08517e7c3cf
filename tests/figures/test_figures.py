import io

import numpy as np
import pandas as pd
import pytest

from analysis.figures.annotations import plot_annotations, plot_composition
from analysis.figures.colours import level_colours
from analysis.figures.embedding import plot_clusters_and_scores
from analysis.figures.stability import plot_stability
from analysis.figures.style import GREY, cluster_colour, distinct_shorts, short
from analysis.figures.survival import plot_kaplan_meier
from analysis.methods.stability import Draw, score_draws
from analysis.methods.survival.compare import _kaplan_meier


def test_forty_clusters_have_forty_colours_and_none_is_noises():
    assert cluster_colour(0) == GREY
    assert len({cluster_colour(cluster) for cluster in range(41)}) == 41


def test_long_names_keep_both_ends():
    assert short("HALLMARK_" + "X" * 80 + "_V2", 20) == "HALLMARK_XXXX…XXX_V2"


@pytest.mark.parametrize("k", [2, 40])
def test_axes_keep_their_room_with_many_clusters_and_long_names(k):
    from types import SimpleNamespace

    random, labels = np.random.default_rng(0), np.arange(400) % k + 1
    points = pd.DataFrame(
        random.normal(0, 9, (k + 1, 2))[labels] + random.normal(size=(400, 2)),
        columns=["UMAP1", "UMAP2"],
    )
    name = r"$\oops$ " + "a long name " * 12
    annotations = pd.DataFrame({name: [f"{name}{label}" for label in labels], "other": "x"})
    patients = pd.DataFrame({"time": random.exponential(size=400), "event": 1, "cluster": labels})
    groups, curves = _kaplan_meier(patients)
    for plot in (
        plot_clusters_and_scores(points.assign(cluster=labels, confidence=0.5), "Confidence"),
        plot_annotations(points, annotations),
        plot_composition({name: pd.crosstab(annotations[name], labels)}, annotations, {}),
        plot_stability(score_draws(labels, [Draw(np.arange(400), labels)]).clusters),
        plot_kaplan_meier(
            SimpleNamespace(
                patients=patients, groups=groups, curves=curves, p_value=0.5, n_permutations=999
            ),
            name,
            {},
        ),
    ):
        plot.savefig(io.BytesIO(), format="png", dpi=50)
        assert (plot.axes[0].get_position().size * plot.get_size_inches() > [1.6, 0.6]).all()
        assert plot.get_tightbbox().width <= plot.get_figwidth()


def test_a_keys_names_stay_apart_and_numbers_sort_as_numbers():
    names = [f"steroid-phenotype-{level}+proliferation" for level in ("high", "low")]
    assert len(set(distinct_shorts(names, 20))) == 2
    key = level_colours(pd.DataFrame({"batch": ["10", "2", "1"]}))["batch"]
    assert list(key) == ["1", "2", "10"]
