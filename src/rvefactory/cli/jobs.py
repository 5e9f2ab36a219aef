"""The commands behind the workflow's rules."""

from pathlib import Path
from typing import Literal


def job(task: Path, ranks: int = 1) -> None:
    """Run a frozen task."""
    from rvefactory.plan.tasks import read_task
    from rvefactory.stages.job import run

    run(read_task(task), ranks)


def publish(run: str, name: str) -> None:
    """Refresh the links of the study whose name has this digest."""
    from rvefactory.plan import links
    from rvefactory.store.files import RUNS, read_json
    from rvefactory.store.hashing import digest

    for study, own in read_json(RUNS / run / "plan.json")["links"].items():
        if digest(study) == name:
            links.publish(study, {link: Path(target) for link, target in own.items()})


def preflight(part: Literal["mpi", "gpu"], ranks: int = 1) -> None:
    """Try MPI or the GPU."""
    from rvefactory.stages.preflight import try_gpu, try_mpi

    if part == "mpi":
        try_mpi(ranks)
    else:
        try_gpu()
