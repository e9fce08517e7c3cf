"""Every setting that affects the results, and who decided it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from analysis.limits import MAX_SNF_SAMPLES
from analysis.methods.audit.leiden_null import NULL_CELLS
from analysis.methods.clustering.consensus import LANDMARKS
from analysis.methods.clustering.density import SILHOUETTE_SAMPLES
from analysis.methods.neighbours import EXACT_CELLS
from analysis.params.model import Params, walk
from analysis.params.settings import CellPreprocessing

RULES = {
    "samples_in": "the ids that the files share",
    "transform": "log-CPM for counts, log2 for other non-negative values that exceed 100",
    "scale": "Pareto scaling, unless the values are 0/1 or components",
    "min_pts": "the consensus that agrees best with all runs of the sweep",
    "min_pts_grid": "seven values from 5 to a sixth of the samples",
    "n_clusters": "the widest eigengap",
    "use_rep": "stored components if there are any",
    "min_genes": "200, or 1 in a panel of under 5,000 genes",
    "spread": "on in a consensus, off in a single run",
    "screen": "500 features, coarsely binned, in a consensus, all in a single run",
}
_PUBLISHED = {"integration.min_pts": "3% of the samples"}
_ABOUT_FILES = {"path", "sheet", "decimal", "id_column", "samples_in", "unit", "annotations"}
_NO_DECISIONS = {
    "name",
    "title",
    "example",
    "layers_left_out",
    "gene_sets",
    "alternatives",
    "because",
}
_ONLY_FOR_LAYERS = {"integration", "snf", "metagenes", "audit"}
_UNSET: tuple[Any, ...] = (None, [], {})


class Decision(NamedTuple):
    setting: str
    value: str
    source: str
    because: str = ""
    departs_from_published: str = ""
    lacks_reason: bool = False


def spell(value: Any) -> str:
    """Write a value as a params file would."""
    if isinstance(value, dict):
        return "; ".join(f"{key}: {spell(inner)}" for key, inner in value.items()) or "none"
    if isinstance(value, list):
        return ", ".join(map(spell, value)) or "none"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def decisions(params: Params, chosen: Mapping[str, Any], n_samples: int) -> pd.DataFrame:
    """`chosen` holds what each `auto` came to."""
    irrelevant = _NO_DECISIONS | (_ONLY_FOR_LAYERS if params.cells else set())
    rows = [
        _describe(key, value, field, chosen.get(key, value), params.because.get(key, ""))
        for key, value, field in walk(params)
        if key.partition(".")[0] not in irrelevant
        and (key in params.because or not _is_idle(key, value, field, params, chosen))
    ]
    for key in (f"layers.{name}" for name in params.left_out):
        why = params.because.get(key, "")
        rows.append(Decision(key, "left out", "user", why, lacks_reason=not why))
    listed = {row.setting for row in rows}
    rows += [Decision(k, "", "user", why) for k, why in params.because.items() if k not in listed]
    rows += [
        Decision(what, value, "our default: a shortcut at this size")
        for what, value in _shortcuts(params, n_samples).items()
    ]
    return pd.DataFrame(rows)


def _is_idle(key: str, value: Any, field: Any, params: Params, chosen: Mapping[str, Any]) -> bool:
    name = key.rpartition(".")[2]
    if params.cells and name in CellPreprocessing.model_fields:
        return bool(chosen.get("cells.use_rep", params.cells.use_rep) != "counts")
    return name in _ABOUT_FILES or (value == field.default and value in _UNSET)


def _describe(key: str, value: Any, field: Any, used: Any, because: str) -> Decision:
    name = key.rpartition(".")[2]
    published = (field.json_schema_extra or {}).get("published", ...)
    if value == "auto" and name in RULES:
        source = f"{'our default' if name in ('spread', 'screen') else 'data'}: {RULES[name]}"
    elif value != field.default:
        source = "user"
    else:
        source = "published default" if value == published else "our default"
    departs = published not in (..., value, used)
    # Naming a column or a file describes the study; it overrides nothing.
    overrides = source == "user" and not field.is_required() and field.default not in _UNSET
    return Decision(
        key,
        "" if name == "path" else spell(used),
        source,
        because,
        _PUBLISHED.get(key, spell(published)) if departs else "",
        overrides and not because,
    )


def _shortcuts(params: Params, n: int) -> dict[str, str]:
    samples = {}
    if params.layers:
        samples["samples in the consensus tree"] = LANDMARKS
        samples["samples in the silhouette"] = SILHOUETTE_SAMPLES
        samples["samples in the second opinion"] = MAX_SNF_SAMPLES
    if params.leiden.n_null:
        samples[f"{'cells' if params.cells else 'samples'} in the Leiden null"] = NULL_CELLS
    taken = {what: str(most) for what, most in samples.items() if n > most}
    return taken | ({"search for Leiden's neighbours": "approximate"} if n > EXACT_CELLS else {})
