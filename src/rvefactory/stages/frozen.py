"""A job runs under the task that the driver froze for it, or not at all."""

from typing import Any

from rvefactory.errors import UserError
from rvefactory.plan.keys import code_digest
from rvefactory.plan.tasks import Task
from rvefactory.store.hashing import fingerprint


def require_unchanged(task: Task, settings: dict[str, Any] | None = None) -> None:
    """Refuse if the source, or a file that the dumped `settings` name, is not what the key says."""
    changed = ""
    if code_digest(task.work) != task.identity["code"]:
        changed = "the source code"
    elif settings is not None and fingerprint(settings) != task.identity["settings"]:
        changed = "an input file"
    if changed:
        raise UserError(
            f"{task.label}: {changed} changed after this job was planned, so it refuses to store "
            "its result under the old key. Run snakemake again"
        )
