"""Legal data that libraries dislike, through every chapter."""

import numpy as np
import pandas as pd
import pytest

from analysis.report.build import write_contents
from analysis.report.job import Job
from analysis.versions.tables import as_csv
from benchmarks.simulate import unclustered
from tests.helpers import clinical_for, results, study_of, three_groups, write_study


def ten_samples():
    layers, truth = three_groups(10, (3, 1))
    return layers, truth, {"alternatives": "auto", "leiden.n_null": 19}


def one_narrow_layer():
    layers, truth = three_groups(14, (2,))
    return layers, truth, {"integration.method": "snf", "alternatives": "auto", "audit.n_null": 0}


def duplicates_and_islands():
    layers, truth = three_groups(60)
    copies = {
        name: frame.groupby(truth).transform("first").add_suffix("[<x>]")
        for name, frame in layers.items()
    }
    return copies, truth, {"integration.consensus": "procrustes"}


def everything_noise():
    layers = {
        name: frame.rename_axis("sample_id") for name, frame in unclustered("noise", 0, 30).items()
    }
    return (
        layers,
        pd.Series(np.arange(30) % 3),
        {"integration.min_pts": 20, "integration.n_seeds": 1},
    )


@pytest.mark.parametrize(
    "case", [ten_samples, one_narrow_layer, duplicates_and_islands, everything_noise]
)
def test_a_complete_and_repeatable_report(tmp_path, case):
    layers, truth, settings = case()
    path = write_study(tmp_path, layers, clinical_for(truth))
    job = Job(params=path, overrides=list(settings.items()), stage=tmp_path, cache=tmp_path, jobs=1)
    chapters = write_contents(job.request(), job)
    said = " ".join(
        " ".join(
            [
                block.get("text", ""),
                block.get("caption", ""),
                *(p[2] for p in block.get("points", [])),
            ]
        )
        for blocks in chapters.values()
        for block in blocks
        if block["kind"] != "code"
    )
    assert {"summary", "are_they_real", "survival", "methods"} <= set(chapters)
    assert not {"nan", "None", "inf"} & set(
        said.replace("None of", "").replace(")", " ").replace(".", " ").split()
    )
    again = as_csv(study_of(path, **settings).assignments)
    assert again == (job.folder / "tables/clusters.csv").read_text()
    if case is everything_noise:
        assert [results(job.folder)[key] for key in ("n_noise", "verdict")] == [30, "not supported"]
        assert "The samples were not divided" in said
    if case is duplicates_and_islands:
        assert "exactly the values of another" in said
