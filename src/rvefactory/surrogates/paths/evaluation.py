"""A model's errors on every split of a data set, its safety checks and its speed."""

import json
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rvefactory.errors import InputError
from rvefactory.results import Response
from rvefactory.store.datasets import PathSet
from rvefactory.surrogates.paths import safety
from rvefactory.surrogates.paths.facts import PathFacts
from rvefactory.surrogates.paths.metrics import summarise
from rvefactory.surrogates.paths.network import BLOCK, Ensemble
from rvefactory.surrogates.paths.paper.networks import PlasticI
from rvefactory.surrogates.paths.paper.training import classification_accuracy
from rvefactory.surrogates.storage import Surrogate
from rvefactory.tensors.arrays import for_tensor_strain

TIMED_ROWS = 150_000


def evaluate(
    model: Surrogate[PathFacts], splits: Mapping[str, PathSet]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Free-running roll-outs, beside the linear-elastic response of the same cell.

    The predictions hold `SPLIT/stress`: the rows of the split's loaded walks, end to end.
    """
    network = model.network
    assert isinstance(network, Ensemble)
    loaded = {name: split.loaded for name, split in splits.items() if name != "refined"}
    # One measured curve leaves nothing to test on. The headline then says so.
    judged = "test" if "test" in splits else "train"
    if not (test := loaded.get(judged)):
        raise InputError("A model is evaluated on test walks, and this data set has none.")
    elastic = for_tensor_strain(model.facts.stiffness)
    errors: dict[str, Any] = {}
    predictions = {}
    for name, walks in loaded.items():
        if not walks:
            continue
        true, predicted = [walk.stress for walk in walks], network.predict(walks)
        errors[name] = {
            "walks": len(walks),
            "flagged": sum(bool(network.gauge.along(walk).max() > 1) for walk in walks),
            "model": summarise(predicted, true),
            "elastic": summarise([walk.strain @ elastic.T for walk in walks], true),
        }
        if name != "train" or name == judged:
            predictions[f"{name}/stress"] = np.concatenate(predicted)
    refined = splits["refined"].walks if "refined" in splits else []
    metrics = {
        "headline": {
            "name": "mean path error, %" + " (of the fit: no test path)" * (judged == "train"),
            "value": 100 * errors[judged]["model"]["path_error"],
            "baseline": 100 * errors[judged]["elastic"]["path_error"],
        },
        "splits": errors,
        "dissipation_error": _dissipation_error(network, test),
        "safety": safety.check(network, model.facts, test),
        "label_time_step_error": safety.label_error(splits[judged].walks, refined),
        "speed": _speed(network, test, splits[judged]),
    }
    if classifiers := [member for member in network.members if isinstance(member, PlasticI)]:
        accuracies = [classification_accuracy(member, test) for member in classifiers]
        metrics["classification_accuracy"] = float(np.mean(accuracies))
    # JSON has no NaN or infinity, which a model that diverges gives.
    return json.loads(json.dumps(metrics), parse_constant=lambda _: None), predictions


def _dissipation_error(network: Ensemble, walks: Sequence[Response]) -> float | None:
    """The RMS error of the cumulative dissipation, relative to its RMS."""
    true = np.concatenate([walk.dissipation for walk in walks])
    if not true.any():
        return None
    error = np.concatenate([rows[:, 6].cumsum() for rows in network.with_dissipation(walks)]) - true
    return float(np.linalg.norm(error) / np.linalg.norm(true))


def _speed(network: Ensemble, walks: Sequence[Response], split: PathSet) -> dict[str, float]:
    """Core-seconds for a path, in a batch of repeated test walks in single precision."""
    repeats = max(1, min(BLOCK // len(walks), TIMED_ROWS // sum(len(w.time) for w in walks)))
    batch, single = [*walks] * repeats, network.single_precision()
    single.predict(batch)  # loads what is compiled
    start = time.process_time()
    single.predict(batch)
    seconds = (time.process_time() - start) / len(batch)
    solver_seconds = _solver_seconds(split)
    return {
        "batch": len(batch),
        "model_seconds": seconds,
        "solver_seconds": solver_seconds,
        "speed_up": solver_seconds / seconds,
    }


def _solver_seconds(split: PathSet) -> float:
    """For a walk of mean length. The median leaves out the start-up in a job's first walk."""
    lengths = np.array([len(walk.time) for walk in split.walks])
    if not split.seconds.size:
        return np.nan
    return float(
        np.median(split.seconds[lengths > 0] / lengths[lengths > 0]) * lengths[lengths > 0].mean()
    )
