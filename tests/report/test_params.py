import subprocess
import sys

import pytest

from analysis import InputError
from analysis.params.file import load_params, parse_override, resolve, to_yaml

BASE = "name: a\nlayers: {rna: r.csv, cnv: {path: c.csv, scale: false}}\n"


def load(tmp_path, text, *overrides, encoding="utf-8"):
    (tmp_path / "p.yml").write_text(text, encoding=encoding)
    return load_params(tmp_path / "p.yml", [parse_override(item) for item in overrides])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_scalars_mean_what_was_typed(tmp_path, encoding):
    text = (
        BASE
        + "title: no\nseed: 010\nintegration: {min_dist: 1e-3}\n"
        + "samples: {path: s, annotations: 007}\n"
    )
    params = load(tmp_path, text, encoding=encoding)
    assert (params.title, params.seed, params.integration.min_dist) == ("no", 10, 0.001)
    assert params.annotations == ["007"]


def test_overrides(tmp_path):
    given = (
        "layers.rna.top_features=9",
        "layers.cnv=null",
        "leiden.resolutions=[2, 1]",
        "title=[a]: b",
    )
    params = load(tmp_path, BASE, *given, "because.layers.cnv=Too noisy: see v1")
    assert {name: (layer.path, layer.top_features) for name, layer in params.layers.items()} == {
        "rna": ("r.csv", 9)
    }
    assert (params.leiden.resolutions, params.title) == ([1, 2], "[a]: b")
    assert params.because == {"layers.cnv": "Too noisy: see v1"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            BASE + "integration:\n  min_points: 5\n",
            r"p\.yml, line 4: .* 'integration.min_points'. Did you mean 'integration.min_pts'",
        ),
        (
            "name: a\nlayers: {rna: {path: r, scal: 1}}",
            "'layers.rna.scal'. Did you mean 'layers.rna.scale'",
        ),
        (
            BASE + "audit: {frac: 2, n_boot: many}",
            r"(?s)n_boot is 'many'.*frac is '2'. It should be less than 1",
        ),
        (BASE + "audit: {n_null: 99999}", "less than or equal to 10000"),
        (BASE + "seed: 1\nseed: 2", "line 4: this key is repeated"),
        (BASE + "title: a: b", "line 3: mapping values"),
        (BASE + "min_pts: 5", "Did you mean 'integration.min_pts'"),
        (BASE + "because: {min_pts: x}", "Did you mean 'integration.min_pts'"),
        (BASE + "because: {integration.minpts: x}", "Did you mean 'integration.min_pts'"),
        (BASE + "alternatives: {audit.frac: 0.7}", "does not shape"),
        (BASE + "integration: {method: gaudi}\nalternatives: {snf.mu: 0.3}", "does not shape"),
        (BASE + "alternatives: {layers.rna: other.csv}", "does not shape"),
        (BASE + "alternatives: {integration.min_dist: [7]}", "min_dist is '7'"),
        (BASE + "survival: {time: t, event: e}", "Give it as `samples`"),
        (BASE + "cells: a.h5ad", "exactly one of"),
        ("layers: {rna: r.csv}", "name is required"),
        ("name: a\nexample: cohrt", "Did you mean 'cohort'"),
        ("id,a\n1,2\n", "is not a params file"),
        pytest.param("a: " + "[" * 5000, "levels of nesting", id="deep"),
        pytest.param(
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 20}]\n" for n in range(7)),
            "more entries",
            id="aliases",
        ),
        *(
            (BASE.replace("name: a", f"name: '{name}'"), "cannot name a folder")
            for name in ("../x", "/x", "..", "a/b")
        ),
    ],
)
def test_faults_are_placed_and_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_a_study_extends_a_house_style_whose_paths_are_its_own(tmp_path):
    (tmp_path / "house").mkdir()
    (tmp_path / "house/style.yml").write_text("logo: logo.png\naudit: {n_boot: 7, n_null: 19}")
    params = load(tmp_path, BASE + "extends: house/style.yml\naudit: {n_boot: 9}")
    assert (params.audit.n_boot, params.audit.n_null) == (9, 19)
    assert tmp_path / params.logo == tmp_path / "house/logo.png"
    with pytest.raises(InputError, match="extends"):
        load(tmp_path, BASE + "extends: p.yml")


def test_a_resolved_file_means_the_same_until_it_is_edited(tmp_path):
    params = load(tmp_path, BASE)
    chosen = {"layers.rna.transform": "log2", "layers.rna.scale": False}
    text = to_yaml(resolve(params, chosen, {path: path for path in params.paths}))
    assert "transform: log2" in text
    assert load(tmp_path, text).model_dump() == params.model_dump()
    assert (
        load(tmp_path, text.replace("    transform: log2", "    transform: none"))
        .layers["rna"]
        .transform
        == "none"
    )


def test_a_params_error_loads_no_numerical_library(tmp_path):
    (tmp_path / "p.yml").write_text(BASE + "sead: 1")
    script = "import sys; from analysis.cli import main\n"
    script += "print(main(['run', 'p.yml']), 'numpy' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "2 False\n"
    assert done.stderr == "Error: p.yml, line 3: unknown key 'sead'. Did you mean 'seed'?\n"
