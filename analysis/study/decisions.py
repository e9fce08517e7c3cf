"""Every setting that affects the results, and who decided it."""

from typing import Any, NamedTuple

import pandas as pd

from analysis.data.prepare.kinds import Choice
from analysis.limits import MAX_SNF_SAMPLES
from analysis.methods.audit.leiden_null import NULL_CELLS
from analysis.methods.audit.null import NULL_SAMPLES
from analysis.methods.clustering.base import registered
from analysis.methods.clustering.consensus import LANDMARKS
from analysis.methods.clustering.density import SILHOUETTE_SAMPLES
from analysis.methods.clustering.gaudi import SIDE_SAMPLES
from analysis.methods.explain.metagenes import FITTED_SAMPLES
from analysis.methods.neighbours import EXACT_CELLS
from analysis.params.model import Params, walk
from analysis.params.settings import spell
from analysis.study.study import Study

_RULES = {
    "samples_in": "the ids that the files share",
    "method": "the clusters with the highest modularity on the fused graph",
    "min_pts": "the consensus that agrees best with all runs of the sweep",
    "min_pts_grid": "seven values from 5 to a sixth of the samples",
    "n_clusters": "the widest eigengap",
    "n_neighbors": "the root of the number of samples, from 20 to 50",
    "spread": "on in a consensus, off in a single run",
    "screen": "500 features, coarsely binned, in a consensus, all in a single run",
}
_PUBLISHED = {"integration.min_pts": "3% of the samples"}
_ABOUT_FILES = {"path", "sheet", "decimal", "id_column", "samples_in", "unit", "annotations"}
_NO_DECISIONS = {
    "name",
    "title",
    "example",
    "extends",
    "authors",
    "logo",
    "notes",
    "chapters",
    "cluster_names",
    "validation",
    "layers_left_out",
    "gene_sets",
    "alternatives",
    "because",
}
_ONLY_FOR_LAYERS = {"integration", "snf", "fused_graph", "metagenes", "missing_layers"}
_UNSET: tuple[Any, ...] = (None, [], {})


class Decision(NamedTuple):
    setting: str
    value: str
    source: str
    because: str = ""
    departs_from_published: str = ""
    lacks_reason: bool = False


def chosen_values(study: Study) -> dict[str, Choice]:
    """Say what each `auto` of the data's preparation came to, and why."""
    chosen = {key: Choice(value, _RULES["samples_in"]) for key, value in study.data.chosen.items()}
    if study.cells:
        return chosen | {f"cells.{key}": choice for key, choice in study.cells.choices.items()}
    rows = study.prepared.choices.itertuples()
    return chosen | {
        f"layers.{row.layer}.{row.setting}": Choice(row.value, row.why) for row in rows
    }


def _as_run(study: Study) -> dict[str, Any]:
    """Take the settings from the results, since a chapter may have changed a call."""
    fit = study.clustering
    sections: dict[str, Any] = {
        "audit": study.audit.settings,
        "leiden": study.leiden and study.leiden.settings,
    }
    if study.cells:
        sections["cells"] = study.cells.settings
    else:
        sections |= {
            str(registered(key).section): each.settings for key, each in fit.opinions.items()
        }
        sections |= {f"layers.{name}": used for name, used in study.prepared.settings.items()}
        sections["metagenes"] = study.metagenes and study.metagenes.settings
    used = {
        f"{name}.{key}": value
        for name, settings in sections.items()
        if settings
        for key, value in settings
    }
    used |= {
        "seed": fit.seed,
        "integration.method": fit.method,
        "integration.n_clusters": study.params.integration.n_clusters,
    }
    if study.survival:
        used["survival.n_permutations"] = study.survival.n_permutations
    return used


def decisions(study: Study) -> pd.DataFrame:
    params, chosen, as_run = study.params, chosen_values(study), _as_run(study)
    for fit in study.clustering.opinions.values():
        as_run |= fit.chosen
    irrelevant = _NO_DECISIONS | (_ONLY_FOR_LAYERS if params.cells else set())
    rows = []
    for key, value, field in walk(params):
        used = chosen[key].value if key in chosen else as_run.get(key, value)
        # What differs from a fixed value in the params was set in a chapter's own cell.
        asked = value if value == "auto" or key in chosen else used
        idle = _is_idle(key, asked, field, study) and key not in params.because
        if key.partition(".")[0] not in irrelevant and not idle:
            rule = chosen[key].why if key in chosen else _RULES.get(key.rpartition(".")[2], "")
            rows.append(_describe(key, asked, field, used, rule * (used != "auto"), params))
    for key in (f"layers.{name}" for name in params.left_out):
        why = params.because.get(key, "")
        rows.append(Decision(key, "left out", "user", why, lacks_reason=not why))
    listed = {row.setting for row in rows}
    rows += [Decision(k, "", "user", why) for k, why in params.because.items() if k not in listed]
    rows += [
        Decision(what, value, "our default: a shortcut at this size")
        for what, value in _shortcuts(params, len(study.clusters)).items()
    ]
    return pd.DataFrame(rows)


def _is_idle(key: str, value: Any, field: Any, study: Study) -> bool:
    section, _, name = key.rpartition(".")
    if study.cells and section == "cells" and name in ("kind", "min_genes", "top_genes", "n_pcs"):
        return study.cells.use_rep != "counts"
    if key == "integration.method" and study.params.clusters:
        return True
    if key in ("audit.frac", "audit.n_boot") and study.clustering.draws:
        return True
    if section.startswith("layers.") and section.removeprefix("layers.") not in study.prepared:
        return name != "cluster"
    return name in _ABOUT_FILES or (
        value == field.default and (value in _UNSET or name == "cluster")
    )


def _describe(key: str, value: Any, field: Any, used: Any, rule: str, params: Params) -> Decision:
    name, because = key.rpartition(".")[2], params.because.get(key, "")
    published = (field.json_schema_extra or {}).get("published", ...)
    if value == "auto" and rule:
        source = f"{'our default' if name in ('spread', 'screen') else 'data'}: {rule}"
    elif value != field.default:
        source = "user"
    else:
        source = "published default" if value == published else "our default"
    departs = published not in (..., value, used)
    # Naming a column or a file describes the study; it overrides nothing.
    overrides = source == "user" and not field.is_required() and field.default not in _UNSET
    overrides &= name != "cluster" and not (
        name == "method" and params.integration.min_pts != "auto"
    )
    return Decision(
        key,
        "" if name == "path" else spell(used),
        source,
        because,
        _PUBLISHED.get(key, spell(published)) if departs else "",
        overrides and not because,
    )


def _shortcuts(params: Params, n: int) -> dict[str, str]:
    samples = {f"{'cells' if params.cells else 'samples'} in the rotation test": NULL_SAMPLES}
    if params.layers:
        samples["samples in the consensus tree"] = LANDMARKS
        samples["samples in the silhouette"] = SILHOUETTE_SAMPLES
        samples["samples in a subsample of GAUDI"] = SIDE_SAMPLES
        if params.metagenes.screen != "all" and params.integration.n_seeds > 1:
            samples["samples in each seed's metagene model"] = FITTED_SAMPLES
        samples["samples in network fusion"] = MAX_SNF_SAMPLES
    if params.leiden.n_null:
        samples[f"{'cells' if params.cells else 'samples'} in the Leiden null"] = NULL_CELLS
    taken = {what: str(most) for what, most in samples.items() if n > most}
    return taken | ({"search for Leiden's neighbours": "approximate"} if n > EXACT_CELLS else {})
