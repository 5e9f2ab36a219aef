"""What a plan would run, which changed setting is behind it, and at what cost."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from rich.filesize import decimal

from rvefactory.config.reading import validate
from rvefactory.errors import InputError
from rvefactory.plan import links
from rvefactory.plan.planner import Plan
from rvefactory.plan.tasks import STAGES, Identity, Selection, Task
from rvefactory.store.files import RUNS, read_json

RUNS_CONSULTED = 20
CHANGES_SHOWN = 6
FOLLOWS = {
    "gather": "its samples changed",
    "train": "its training data changed",
    "evaluate": "its model or its test data changed",
    "metrics": "an evaluation changed",
    "report": "the results changed",
}


def explain(plan: Plan) -> Iterator[str]:
    yield f"{plan.config} is valid."
    yield from plan.notes
    earlier = _earlier_identities()
    groups: dict[tuple[str, str], list[Task]] = {}
    for task in sorted(plan.pending, key=lambda task: STAGES.index(task.stage)):
        groups.setdefault((task.stage, task.key), []).append(task)
    for (stage, _), tasks in groups.items():
        size = ""
        if stage == "simulate":
            samples = sum(len(task.order.ids) for task in tasks)
            size = f" ({_count(samples, 'sample')} in {_count(len(tasks), 'job')})"
        yield f"  {tasks[0].label}{size}: {_reason(plan, tasks[0], earlier)}"
    if not groups:
        current = all(links.is_current(name, own) for name, own in plan.links.items())
        yield "Nothing to run." if current else "Nothing to compute: a run only relinks results/."
        return
    simulations = [task for task in plan.pending if task.stage == "simulate"]
    trainings = sum(task.stage == "train" for task in plan.pending)
    hours = sum(task.order.seconds + 3 * task.request.ranks for task in simulations) / 3600
    disk = 2 * sum(task.order.size for task in simulations)  # in chunks, and gathered
    yield (
        f"{_count(len(plan.pending), 'job')}, of which {len(simulations)} simulate and {trainings} "
        f"train. Simulating takes about {float(f'{hours:.2g}'):g} core-hours "
        f"and {decimal(disk)} of disk."
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _earlier_identities() -> dict[str, Identity]:
    """By task label, as each was last run. Another release may have recorded other things."""
    identities: dict[str, Identity] = {}
    for file in sorted(RUNS.glob("*/plan.json"))[-RUNS_CONSULTED:]:
        with suppress(InputError):
            identities |= validate(dict[str, Identity], read_json(file)["identities"])
    return identities


def _reason(plan: Plan, task: Task, earlier: dict[str, Identity]) -> str:
    if task.label not in earlier:
        variant = task.study.partition("/")[2]
        return f"new, in the sweep at {variant}" if variant else "new"
    old, new = earlier[task.label], task.identity
    reasons = []
    if task.stage not in ("metrics", "report"):
        reasons += _changes(old.settings, new.settings)
    reasons = [reason.replace("model.", f"models.{task.part}.", 1) for reason in reasons]
    if not reasons:
        changed = [phase for phase, law in new.laws.items() if old.laws.get(phase) != law]
        reasons += [f"cell.phases.{phase}.law: what it computes changed" for phase in changed]
    if old.code != new.code:
        reasons.append("its source code changed")
    reasons += _changes(old.libraries, new.libraries)
    if task.stage == "simulate" and not reasons:
        gather = f"gather {task.study}"
        return _more_samples(task.part, earlier.get(gather), plan.identities[gather])
    if old != new and (old.inputs != new.inputs or not reasons):
        reasons.append(FOLLOWS[task.stage])
    if len(reasons) > CHANGES_SHOWN:
        reasons[CHANGES_SHOWN:] = [f"{len(reasons) - CHANGES_SHOWN} more"]
    return "; ".join(reasons) or "not finished, or lost"


def _more_samples(split: str, *gathers: Identity | None) -> str:
    """The stream is the same. Did the split's choice from it change?"""
    old, new = (gather.inputs.get(split) if gather else None for gather in gathers)
    if isinstance(old, Selection) and isinstance(new, Selection):
        if old.images != new.images:
            return "cell.microstructure has new or changed images"
        if old.count != new.count:
            key = f"samples.{split}" if split in ("train", "test") else f"the count of {split}"
            return f"{key}: {old.count} -> {new.count}"
    return "not stored yet"


def _changes(old: Any, new: Any, key: str = "") -> list[str]:
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            change
            for name in {**new, **old}
            for change in _changes(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
        ]
    if old == new:
        return []
    if all(str(value).startswith("sha256:") for value in (old, new)):
        return [f"{key}: the file's contents changed"]
    return [f"{key}: {json.dumps(old):.60} -> {json.dumps(new):.60}"]
