import io
import shutil

import anndata
import numpy as np
import pandas as pd
import pytest

from analysis.versions.folders import next_number, open_version, publish
from tests.helpers import ROOT, cli, counts, results

STORED = ROOT / "tests/fixtures/format-1"


def test_several_studies_in_one_call_and_labels_in_a_copy(tmp_path):
    adata = counts()
    adata.obs["kept"] = np.arange(150) < 120
    adata.obs_names = [f"c{number % 100}" for number in range(150)]
    adata.write_h5ad(tmp_path / "blob")
    (tmp_path / "cells.h5ad").symlink_to("blob")
    original = (tmp_path / "cells.h5ad").read_bytes()
    cells = "cells: {path: cells.h5ad, select: {kept: True}, annotations: group}\n"
    (tmp_path / "good.yml").write_text(
        f"name: good\n{cells}leiden: {{resolutions: 0.5, n_boot: 3}}\n"
    )
    (tmp_path / "bad.yml").write_text("name: bad\ncells: absent.h5ad\n")
    (tmp_path / "one.yml").write_text(
        f"name: one\n{cells.replace('kept: True', 'group: 1')}leiden: "
        f"{{resolutions: 0.01, n_boot: 3}}\n"
    )
    outcome = cli(
        "run",
        *(tmp_path / f"{name}.yml" for name in ("bad", "one", "good")),
        "--out",
        tmp_path / "out",
    )
    version = tmp_path / "out/good/v1"
    assert (outcome.code, outcome.out.splitlines()[-1]) == (2, str(version / "report.html"))
    assert "absent.h5ad" in outcome.err
    assert "good/v1/report.html" in (tmp_path / "out/index.html").read_text()
    assert [results(version)[key] for key in ("n_samples", "n_clusters", "verdict")] == [
        120,
        3,
        "supported",
    ]
    assert [results(tmp_path / "out/one/v1")[key] for key in ("n_clusters", "verdict")] == [
        1,
        "not supported",
    ]
    assert "cells.min_genes" in (version / "tables/decisions.csv").read_text()

    assert cli("annotate", version, tmp_path / "cells.h5ad").code == 2
    assert cli("annotate", version, tmp_path / "copy.h5ad").code == 0
    copy = anndata.read_h5ad(tmp_path / "copy.h5ad")
    assert copy.obs["stability_leiden_res0.5"].notna().equals(copy.obs.kept)
    assert copy.obs.groupby("group")["stability_leiden_res0.5"].nunique().tolist() == [1, 1, 1]
    assert copy.obs.groupby("group").cluster_audit.nunique().tolist() == [1, 1, 1]
    assert (copy.X != adata.X).nnz == 0
    assert (tmp_path / "cells.h5ad").read_bytes() == original


def test_a_stored_version_of_format_1_still_opens(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / STORED.name)
    assert open_version(folder / "v1").damage() == []
    outcome = cli(
        "run", folder / "v1/params.yml", "--data", folder, "--set", "seed=7", "--out", tmp_path
    )
    assert "seed changed from 42 to 7" in cli("diff", folder / "v1", outcome.version).out
    assert "No cell moved" in (outcome.version / "report.html").read_text()


def test_assign_says_how_to_get_a_classifier_for_format_1():
    assert "cluster-audit run" in cli("assign", STORED / "v1", "rna=new.csv").err


def test_a_stored_version_of_format_2_still_opens_and_assigns():
    folder = STORED.with_name("format-2")
    assert open_version(folder / "v1").damage() == []
    assert cli("diff", folder / "v1", folder / "v1").out == "No differences.\n"
    assigned = pd.read_csv(io.StringIO(cli("assign", folder / "v1", f"rna={folder}/rna.csv").out))
    assert assigned.cluster.equals(pd.read_csv(folder / "v1/tables/clusters.csv").cluster)


def test_the_number_of_a_version_that_was_moved_away_is_not_given_again(tmp_path):
    (tmp_path / "draft").mkdir()
    shutil.rmtree(publish(tmp_path / "draft", {"version": next_number(tmp_path)}, tmp_path).folder)
    assert next_number(tmp_path) == 2


def test_a_later_format_is_refused_by_name(tmp_path):
    (tmp_path / "manifest.json").write_text('{"format": 99}')
    with pytest.raises(ValueError, match="Upgrade cluster-audit"):
        open_version(tmp_path)
