"""Reading a params file, with overrides, and writing the resolved one."""

import copy
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import yaml

from analysis import limits
from analysis.errors import InputError, suggestion
from analysis.params.model import (
    Example,
    Params,
    assign,
    concerns_left_out,
    map_paths,
    own_alternatives,
    walk,
)
from analysis.params.settings import Preprocessing, as_list
from analysis.paths import PROJECT

# Lists the values that `auto` chose, so that a resolved file still means `auto` there.
CHOSEN = "chosen_from_data"
_MAX_NODES = 50_000


def example_text(name: str) -> str:
    if name not in get_args(Example):
        raise InputError(f"There is no example {name!r}. {suggestion(name, get_args(Example))}")
    return (PROJECT / "params" / f"{name}.yml").read_text(encoding="utf-8")


def parse_override(text: str) -> tuple[str, Any]:
    text = os.fsencode(text).decode(errors="replace")
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise InputError(f"--set {text}: write it as KEY=VALUE, such as integration.min_pts=10.")
    if (
        value.startswith(("[", "{"))
        and key != "title"
        and not key.startswith(("because.", "notes."))
    ):
        return key, _parse(value, f"--set {key}", {})
    return key, None if value in ("", "null", "~") else value


def _document(path: Path, lines: dict[str, int], depth: int = 0) -> dict[str, Any]:
    """Read a params file over any that it extends."""
    try:
        limits.refuse_past(limits.MAX_PARAMS_BYTES, path.stat().st_size, "bytes", path.name)
        source = path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Give a params file; `cluster-audit init FILES` writes one."
        ) from None
    document = _parse(source, path.name, lines)
    if not isinstance(document, dict):
        raise InputError(
            f"{path.name}: is not a params file of `key: value` lines. "
            "`cluster-audit init FILES` writes one."
        )
    if not isinstance(shared := document.pop("extends", None), str):
        return document | ({} if shared is None else {"extends": shared})
    if depth >= limits.MAX_PARAMS_DEPTH:
        raise InputError(
            f"{path.name}: `extends` leads in a circle. Remove it from one of the files."
        )
    shared = os.path.expanduser(shared)  # noqa: PTH111 - Path's raises on ~nobody
    inherited = _document(path.parent / shared, {}, depth + 1)
    # Its paths are relative to itself.
    map_paths(
        inherited,
        lambda own: own if own.startswith(("~", "example:")) else str(Path(shared).parent / own),
    )
    return _over(inherited, document)


def _over(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    both = {key for key in own if isinstance(own[key], dict) and isinstance(base.get(key), dict)}
    return base | own | {key: _over(base[key], own[key]) for key in both}


def load_params(path: Path, overrides: Sequence[tuple[str, Any]] = ()) -> Params:
    lines: dict[str, int] = {}
    document = _document(path, lines)
    if isinstance(chosen := document.get(CHOSEN), dict):
        del document[CHOSEN]
        for key, value in chosen.items():
            same = copy.deepcopy(document)
            assign(same, key, value)
            if same == document:
                assign(document, key, "auto")
    example = dict(overrides).get("example", document.get("example"))
    # A file that names its data is complete, so that a part left out stays out.
    if isinstance(example, str) and not {"layers", "cells"} & set(document):
        document = _parse(example_text(example), example, {}) | document
    for key, value in overrides:
        layers = document.get("layers")
        if value is None and key.startswith("layers.") and isinstance(layers, dict):
            if (name := key.removeprefix("layers.")) in layers:
                document["layers_left_out"] = [*as_list(document.get("layers_left_out", [])), name]
            elif "." not in name:
                raise InputError(f"--set {key}: there is no such layer. {suggestion(name, layers)}")
        assign(document, key, value)

    def place(key: str) -> str:
        if any(
            f"{key}.".startswith(f"{given}.") or given.startswith(f"{key}.")
            for given, _ in overrides
        ):
            return "--set: "
        return f"{path.name}, line {lines[key]}: " if key in lines else f"{path.name}: "

    params = Params.of(document, place)
    if isinstance(params.alternatives, dict):
        _check_alternatives(params, params.alternatives, place("alternatives"))
    return params


def _check_alternatives(params: Params, alternatives: Mapping[str, list[Any]], place: str) -> None:
    """Refuse settings that do not shape the clusters, and so would be reported as harmless."""
    if params.cells:
        allowed = ["leiden.n_neighbors", "leiden.n_components"]
    else:
        sections = {"gaudi": "integration", "snf": "snf", "leiden": "fused_graph"}
        allowed = [
            key
            for key, *_ in walk(params)
            for method, section in sections.items()
            if key.startswith(f"{section}.") and params.integration.method in (method, "auto")
            if key
            not in ("integration.method", "integration.min_pts_grid", "integration.n_clusters")
        ]
    for layer in [*params.layers, "*"] if params.layers else []:
        allowed += [f"layers.{layer}.{name}" for name in Preprocessing.model_fields]
    limits.refuse_past(
        limits.MAX_GRID, sum(map(len, alternatives.values())), "alternatives", place[:-2]
    )
    for key, values in alternatives.items():
        leaves_a_layer_out = key.removeprefix("layers.") in params.layers and values == [None]
        if not (key in allowed or leaves_a_layer_out or concerns_left_out(params, key)):
            raise InputError(
                f"{place}alternatives: {key!r} does not shape this study's clusters. "
                f"{suggestion(key, allowed)} To leave a layer out, write `layers.NAME: [null]`."
            )
    own_alternatives(params)  # validates each value


def _parse(source: str | bytes, name: str, lines: dict[str, int]) -> Any:
    """Leave scalars as text for the model to convert: YAML makes 007 a 7, and `no` false."""
    visited = 0

    def convert(node: yaml.Node, keys: tuple[str, ...]) -> Any:
        nonlocal visited
        visited += 1
        limits.refuse_past(_MAX_NODES, visited, "entries", name)
        limits.refuse_past(limits.MAX_PARAMS_DEPTH, len(keys), "levels of nesting", name)
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*keys, "")) for item in node.value]
        section: dict[str, Any] = {}
        own = set()
        for key_node, value_node in node.value:
            key, line = key_node.value, key_node.start_mark.line + 1
            if not isinstance(key, str) or key in own:
                raise InputError(
                    f"{name}, line {line}: this key is repeated or not plain. Give it once."
                )
            own.add(key)
            lines[".".join((*keys, key))] = line
            value = convert(value_node, (*keys, key))
            if key == "<<" and isinstance(value, dict):
                section = value | section
            elif value is not None:
                section[key] = value
        return section

    try:
        depth = 0
        for event in yaml.parse(source, yaml.SafeLoader):  # composing recurses, so look first
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            limits.refuse_past(limits.MAX_PARAMS_DEPTH, depth, "levels of nesting", name)
        root = yaml.compose(source, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{name}, line {line}: {error.problem}. Use plain spaces, not tabs or no-break ones, "
            "close every bracket, and put text that contains ': ', '#' or '\\' in single quotes."
        ) from None
    except yaml.YAMLError:
        raise InputError(
            f"{name}: is not text in UTF-8 or UTF-16. Save a params file as UTF-8. For data "
            "files, `cluster-audit init FILES` writes one."
        ) from None
    return root and convert(root, ())


def resolve(params: Params, chosen: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """Write out every default and what `auto` chose, with bare file names in place of paths."""
    document = params.model_dump(mode="json")
    document["layers"] = dict(sorted(document["layers"].items()))
    map_paths(document, names.__getitem__)
    for key, value in chosen.items():
        assign(document, key, value)
    return document | {CHOSEN: dict(chosen)}


def to_yaml(document: Mapping[str, Any]) -> str:
    return yaml.safe_dump(dict(document), sort_keys=False, allow_unicode=True, width=100)
