import os

import numpy as np
import pandas as pd
import pytest

from analysis.compute import software
from analysis.compute.cache import Cache, fingerprint
from analysis.compute.runner import ReportRunner
from analysis.compute.tasks import using
from analysis.methods.clustering import gaudi
from analysis.params.settings import Integration
from tests.helpers import cli, study_of, write_study


def total(values, settings, seed):
    return float(values.sum() + settings.min_dist + seed)


def other(values, settings, seed):
    return 0.0


def computed(cache, function=total, values=None, settings=None, seed=1):
    runner = ReportRunner(1, cache)
    shared = np.ones(3) if values is None else values, settings or Integration()
    assert runner.map("work", function, [seed], *shared) == [function(*shared, seed)]
    return bool(runner.n_computed)


@pytest.mark.parametrize(
    "change",
    [
        {"function": other},
        {"values": np.array([1, 1, 1.0001])},
        {"values": np.ones((3, 1))},
        {"settings": Integration(min_dist=0.1)},
        {"seed": 2},
    ],
)
def test_each_argument_is_part_of_the_key(tmp_path, change):
    assert [computed(Cache(tmp_path), **arguments) for arguments in ({}, {}, change)] == [
        True,
        False,
        True,
    ]


@pytest.mark.parametrize("part", ["computing_code", "versions", "machine"])
def test_the_software_is_part_of_the_key(tmp_path, monkeypatch, part):
    computed(Cache(tmp_path))
    monkeypatch.setattr(software, part, lambda: "another")
    assert computed(Cache(tmp_path))


def test_fingerprints_go_by_content():
    frame = pd.DataFrame({"a": [1.0, 2], "b": ["x", None]})
    assert fingerprint(np.eye(3)) == fingerprint(np.asfortranarray(np.eye(3)))
    variants = (
        frame,
        frame[::-1],
        frame.rename(columns={"a": "c"}),
        frame.fillna("y"),
        ["ab"],
        ["a", "b"],
        1,
        1.0,
        "1",
    )
    assert len(set(map(fingerprint, variants))) == len(variants)


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-1], lambda b: b"", lambda b: b[:-3] + b"\1" + b[-2:]]
)
def test_a_damaged_entry_is_computed_again(tmp_path, damage):
    cache = Cache(tmp_path)
    computed(cache)
    [entry] = cache.entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [computed(cache), computed(cache)] == [True, False]


def test_an_entry_under_another_key_is_not_used(tmp_path):
    cache = Cache(tmp_path)
    cache.store("a" * 64, 1)
    (cache.folder / ("a" * 64)).rename(cache.folder / ("b" * 64))
    with pytest.raises(KeyError):
        cache.load("b" * 64)


def test_pruning_drops_the_oldest_and_clearing_spares_other_files(tmp_path, monkeypatch):
    cache = Cache(tmp_path)
    for age, key in enumerate(("a" * 64, "b" * 64)):
        cache.store(key, bytes(1000))
        os.utime(cache.folder / key, (0, 100 - age))
    (cache.folder / "notes.txt").touch()
    cache.prune(1500)
    assert [path.name for path in cache.entries()] == ["a" * 64]
    monkeypatch.setenv("CLUSTER_AUDIT_CACHE", str(tmp_path))
    assert "0 entries" in cli("cache", "--clear").out
    assert os.listdir(cache.folder) == ["notes.txt"]  # noqa: PTH208


def test_an_unusable_cache_costs_only_time(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert computed(Cache(tmp_path / "file"))
    assert "without the cache" in capsys.readouterr().err


def test_code_in_any_sub_package_is_part_of_the_key(tmp_path, monkeypatch):
    monkeypatch.setattr(software, "PACKAGE", tmp_path)
    (module := tmp_path / "methods/audit/deeper/gap.py").parent.mkdir(parents=True)
    hashes = {module.write_text(code) and software.computing_code.__wrapped__() for code in "ab"}
    assert len(hashes) == 2


def test_more_seeds_and_another_min_pts_reuse_the_embeddings(tmp_path):
    def embeddings_made(**overrides):
        study, labels = study_of(write_study(tmp_path), **overrides), []
        runner = ReportRunner(1, Cache(tmp_path))
        completed = runner.completed
        runner.completed = lambda f, items, shared: (
            labels.extend([f] * len(items)) or completed(f, items, shared)
        )
        with using(runner):
            assert study.gaudi
        return labels.count(gaudi._run)

    assert [
        embeddings_made(),
        embeddings_made(integration__min_pts=9),
        embeddings_made(integration__n_seeds=5),
    ] == [3, 0, 2]
