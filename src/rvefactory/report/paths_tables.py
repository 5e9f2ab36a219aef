"""Tables of the errors, safety checks and speed of path models."""

from typing import Any

import numpy as np
import pandas as pd

from rvefactory.report.sections import ModelResult, Table

BASELINE = "linear elastic"
PERCENT_CHECKS = {
    "Stress at rest, % of RMS stress": ("safety", "rest_stress"),
    "Change under a zero increment, % of RMS stress": ("safety", "zero_increment"),
    "Change with ten times the increments, %": ("safety", "finer", "stress"),
    "The same, deviator, %": ("safety", "finer", "deviator"),
    "Change with one increment a step, %": ("safety", "coarser", "stress"),
    "The same for one increment, deviator, %": ("safety", "coarser", "deviator"),
    "The solver's own change with ten times the increments, %": ("label_time_step_error", "stress"),
    "The same for the solver, deviator, %": ("label_time_step_error", "deviator"),
    "Lowest net work of a closed cycle, % of the work exchanged": (
        "safety",
        "cycle_work",
        "lowest",
    ),
    "Change under a permutation of axes, %": ("safety", "permutation", "stress"),
    "The same for the cell's own stiffness, %": ("safety", "permutation", "stiffness", "stress"),
    "Error of the dissipation, %": ("dissipation_error",),
    "Classification accuracy, %": ("classification_accuracy",),
}
COUNTED_CHECKS = {
    "Closed cycles tried": ("safety", "cycle_work", "cycles"),
    "Closed cycles with negative work": ("safety", "cycle_work", "negative"),
    "Core-seconds a path: model, in a batch": ("speed", "model_seconds"),
    "Core-seconds a path: solver": ("speed", "solver_seconds"),
    "Times faster than the solver": ("speed", "speed_up"),
}


def lookup(record: Any, *keys: str) -> float:
    """A number from nested dictionaries; NaN where it does not apply or is not finite."""
    for key in keys:
        record = (record or {}).get(key)
    return np.nan if record is None else float(record)


def errors(models: dict[str, ModelResult]) -> Table:
    flagged = {name: model.metrics["splits"] for name, model in models.items()}
    rows = [
        {
            "paths": split,
            "count": count,
            "model": name,
            "path error, %": 100 * lookup(summary, "path_error"),
            "worst, %": 100 * lookup(summary, "path_error_worst"),
            "deviatoric error, %": 100 * lookup(summary, "deviatoric_error"),
            "RMS error, %": 100 * lookup(summary, "rms_error"),
            "flagged": lookup(flagged, name, split, "flagged"),
        }
        for split, count in _counts(models).items()
        for name, summary in _summaries(models, split)
    ]
    caption = (
        "Free-running errors, as means over paths. The path error is the mean over increments of "
        "|error| / |stress|, and mostly measures pressure. The other two are RMS errors over a "
        "path, relative to its RMS deviator and its RMS stress. Flagged paths leave the "
        "training range."
    )
    return Table(caption, pd.DataFrame(rows))


def component_errors(models: dict[str, ModelResult], split: str) -> Table:
    rows = [
        {"model": name} | {f"σ {key}, %": 100 * lookup(errors, key) for key in errors}
        for name, summary in _summaries(models, split)
        for errors in [summary["component_errors"]]
    ]
    caption = (
        f"The RMS error of each stress component on the {split} walks, relative to its own RMS."
    )
    return Table(caption, pd.DataFrame(rows))


def checks(models: dict[str, ModelResult]) -> Table:
    rows = [
        [label, *(factor * lookup(model.metrics, *keys) for model in models.values())]
        for factor, entries in ((100, PERCENT_CHECKS), (1, COUNTED_CHECKS))
        for label, keys in entries.items()
    ]
    # A model may have any name, so its column is marked.
    frame = pd.DataFrame(rows, columns=["check", *(f"model {name}" for name in models)])
    caption = "Safety in a finite-element code, and speed. A dash: the check does not apply."
    return Table(caption, frame.dropna(thresh=2))


def _counts(models: dict[str, ModelResult]) -> dict[str, int]:
    splits = next(iter(models.values())).metrics["splits"]
    order = sorted(splits, key=lambda name: (name != "test", name != "train"))
    return {name: splits[name]["walks"] for name in order}


def _summaries(models: dict[str, ModelResult], split: str) -> list[tuple[str, dict[str, Any]]]:
    results = [(name, model.metrics["splits"][split]) for name, model in models.items()]
    return [
        *((name, each["model"]) for name, each in results),
        (BASELINE, results[0][1]["elastic"]),
    ]
