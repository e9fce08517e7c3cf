"""Cox hazard ratios of the clusters, with what cannot be estimated said plainly."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from analysis.compute.tasks import run_tasks

COLUMNS = ["term", "n", "events", "hazard_ratio", "low", "high", "p_wald", "p_proportional", "note"]
# A standard error this large on the log scale means that the likelihood has no maximum.
_RUNAWAY = 5


@dataclass(frozen=True)
class Cox:
    """`failure` says why there is no model. `terms` lists the clusters, then the covariates."""

    terms: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=COLUMNS))
    n: int = 0
    events: int = 0
    n_incomplete: int = 0
    n_eventless: int = 0
    concordance: float = np.nan
    failure: str = ""


def cox_model(patients: pd.DataFrame, covariates: pd.DataFrame) -> Cox:
    """Fit clusters and covariates, each factor against its largest level that has events."""
    [model] = run_tasks("Cox model", _fit, [covariates.loc[patients.index]], patients)
    return model


def _fit(patients: pd.DataFrame, covariates: pd.DataFrame) -> Cox:
    from lifelines import CoxPHFitter
    from lifelines.exceptions import ConvergenceError

    complete = covariates.notna().all(axis=1)
    n_incomplete, patients = int((~complete).sum()), patients[complete]
    events = patients.event > 0
    if patients.cluster[events].nunique() < 2:
        return Cox(failure="fewer than two clusters have an event among the complete records")

    variables = [("Cluster ", patients.cluster, True)]
    variables += [
        (f"{name}: ", values, not pd.api.types.is_numeric_dtype(values))
        for name, values in covariates[complete].items()
    ]
    rows: list[dict[str, object]] = []
    design: dict[int, pd.Series] = {}
    kept = pd.Series(True, index=patients.index)
    for prefix, values, is_factor in variables:
        if not is_factor:
            # One unit of a tiny or a huge measurement gives an unreadable ratio.
            deviation = values.std() or 1
            step = 1 if 0.3 < deviation < 100 else 10.0 ** np.floor(np.log10(deviation))
            design[len(rows)] = values / step
            rows.append(
                {"term": f"{prefix}per {step:g} more", "n": len(values), "events": events.sum()}
            )
            continue
        sizes = values[values.isin(values[events])].value_counts().sort_index()
        for level in sorted(values.unique()):
            members = values == level
            says_itself = str(level).casefold().startswith(prefix.casefold().replace(":", ""))
            term = f"{prefix * (not says_itself)}{level}"  # not "stage: stage II"
            row = {"term": term, "n": members.sum(), "events": events[members].sum()}
            if level == sizes.idxmax():
                row |= {"hazard_ratio": 1.0, "note": "reference"}
            elif level in sizes:
                design[len(rows)] = members
            else:
                # Its estimate is a ratio of 0, at which its patients drop out of every risk set.
                row["note"] = "no events, so no ratio"
                kept &= ~members
            rows.append(row)

    terms = pd.DataFrame(rows).reindex(columns=COLUMNS).astype({"note": object})
    frame = pd.DataFrame(index=patients.index[kept])
    for at, column in design.items():
        widened = frame.assign(**{str(at): column.astype(float)})
        if np.linalg.matrix_rank((widened - widened.mean()).to_numpy()) > frame.shape[1]:
            frame = widened
        else:
            terms.loc[at, "note"] = "constant, or fixed by the other terms"
    if frame.shape[1] >= events.sum():
        return Cox(failure=f"{events.sum()} events are too few for {frame.shape[1]} terms")
    fitted, spread = [int(name) for name in frame], frame.std().to_numpy()
    frame = frame.join(patients[["time", "event"]])
    try:
        model = CoxPHFitter().fit(frame, "time", "event")
        proportional = proportional_hazards_p(frame, model.params_.to_numpy())
    except (ConvergenceError, np.linalg.LinAlgError, ValueError):
        return Cox(failure="it does not converge, as when one group's events all precede another's")
    estimates = model.summary.assign(proportional=proportional)
    wanted = ["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p", "proportional"]
    terms.loc[fitted, COLUMNS[3:8]] = estimates[wanted].to_numpy()
    runaway = np.array(fitted)[~(estimates["se(coef)"].to_numpy() * spread < _RUNAWAY)]
    terms.loc[runaway, COLUMNS[3:8]] = np.nan
    terms.loc[runaway, "note"] = "its events do not overlap the others', so no finite ratio"
    terms["note"] = terms.note.fillna("")
    return Cox(
        terms,
        len(frame),
        int(events.sum()),
        n_incomplete,
        int((~kept).sum()),
        model.concordance_index_,
    )


def proportional_hazards_p(frame: pd.DataFrame, coefficients: np.ndarray) -> np.ndarray:
    """Test each term for a trend over Kaplan-Meier time (Grambsch and Therneau 1994).

    This is the score test of R's `cox.zph`, with Efron's ties. lifelines' test averages the
    information over time, and hardly ever rejects when hazards differ a lot.
    """
    from scipy.stats import chi2

    time, event = frame.time.to_numpy(), frame.event.to_numpy() > 0
    x = frame.drop(columns=["time", "event"]).to_numpy()
    x = x - x.mean(0)
    risk, passed = np.exp(x @ coefficients), 0.0
    trends, residuals, variances = [], [], []
    for moment in np.unique(time[event]):
        at_risk, dying = time >= moment, event & (time == moment)
        for tie in range(n_deaths := dying.sum()):
            weights = risk * (at_risk - dying * tie / n_deaths)
            centred = x - (mean := weights @ x / weights.sum())
            variances.append(centred.T * weights @ centred / weights.sum())
            residuals.append(x[dying].mean(0) - mean)
            trends.append(passed)
        passed += (1 - passed) * n_deaths / at_risk.sum()
    trend = np.array(trends) - np.mean(trends)
    own, cross, added = (np.tensordot(trend**power, variances, 1) for power in range(3))
    information = np.diag(added - cross @ np.linalg.solve(own, cross))
    return np.asarray(chi2.sf((trend @ np.array(residuals)) ** 2 / information, 1))
