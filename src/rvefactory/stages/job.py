"""The entry point of every job that Snakemake starts."""

import pkgutil
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from rvefactory.plan.keys import WORKS
from rvefactory.plan.tasks import Task
from rvefactory.stages.frozen import require_unchanged
from rvefactory.store.files import is_complete
from rvefactory.store.hashing import portable
from rvefactory.store.provenance import describe_process, hash_inputs, seal


def run(task: Task, ranks: int) -> None:
    """A stage takes a task and its record, fills the task's folder, and names the files it wrote.

    A simulation writes one chunk, which holds its own record.
    """
    libraries = [*task.identity.libraries, *(["mpi4py"] if task.stage == "simulate" else [])]
    record = {
        "stage": task.stage,
        "key": task.key,
        "study": task.study,
        "part": task.part,
        "settings": portable(task.order.settings()),
        "identity": asdict(task.identity),
        "git": task.git,
        **describe_process(libraries, ranks),
    }
    stage = pkgutil.resolve_name(f"rvefactory.{WORKS[task.work].entry}")
    if task.stage == "simulate":
        return stage(task, record)
    task.folder.mkdir(parents=True, exist_ok=True)
    # A job that outlived its driver may be at the same work.
    with FileLock(Path(task.folder, ".lock")):
        if is_complete(task.folder):
            return None
        require_unchanged(task)
        record["inputs"] = hash_inputs(task.inputs)
        outputs = stage(task, record)
        require_unchanged(task)
        seal(task.folder, record, outputs)
