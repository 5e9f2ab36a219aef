"""Tasks: everything a job needs, frozen before it is submitted."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rvefactory.store.files import RUNS, read_json, write_json
from rvefactory.store.hashing import digest

STAGES = ("simulate", "gather", "train", "evaluate", "metrics", "report")


@dataclass(frozen=True)
class Request:
    """What a job asks of the machine, at its first attempt."""

    ranks: int = 1
    threads: int = 1
    minutes: int = 60
    memory_mb: int = 4000
    """For each rank."""
    gpu: bool = False


@dataclass
class Task:
    stage: str
    output: str
    """The file that Snakemake waits for."""
    study: str
    """The first variant that needs it."""
    part: str = ""
    """The split or the model."""
    work: str = ""
    """The entry of `keys.MODULES` whose code it runs."""
    identity: dict[str, Any] = field(default_factory=dict)
    """What its key hashes: settings, inputs' keys, code and libraries."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Resolved, with the names of files."""
    details: dict[str, Any] = field(default_factory=dict)
    """What else the stage takes, such as the ids of its samples."""
    inputs: list[str] = field(default_factory=list)
    request: Request = field(default_factory=Request)
    done: bool = False
    git: dict[str, Any] = field(default_factory=dict)
    """The state of the repositories when it was frozen."""

    @property
    def folder(self) -> Path:
        return Path(self.output).parent

    @property
    def key(self) -> str:
        return self.folder.name

    @property
    def label(self) -> str:
        return " ".join(filter(None, (self.stage, self.study, self.part)))


def task_file(run: str, output: str) -> Path:
    return RUNS / run / "tasks" / f"{digest(output)}.json"


def write_task(run: str, task: Task) -> None:
    write_json(task_file(run, task.output), vars(task) | {"request": vars(task.request)})


def read_task(file: Path) -> Task:
    fields = read_json(file)
    return Task(**fields | {"request": Request(**fields["request"])})
