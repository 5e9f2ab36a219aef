"""A job runs under the task that the driver froze for it, or not at all."""

from rvefactory.errors import UserError
from rvefactory.plan.keys import code_digest
from rvefactory.plan.orders import arithmetics
from rvefactory.plan.tasks import Task
from rvefactory.store.hashing import fingerprint


def require_unchanged(task: Task) -> None:
    """Refuse if the source, a file that the settings name or a law is not what the key says."""
    changed = ""
    if code_digest(task.files) != task.identity.code:
        changed = "the source code"
    elif fingerprint(task.order.essentials()) != task.identity.settings:
        changed = "an input file"
    elif arithmetics(task.order.laws()) != task.identity.laws:
        changed = "a module or a file that its law reads"
    if changed:
        raise UserError(
            f"{task.label}: {changed} changed after this job was planned, so it refuses to store "
            "its result under the old key. Run snakemake again"
        )
