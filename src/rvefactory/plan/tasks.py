"""Tasks: everything a job needs, frozen before it is submitted."""

import pkgutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from rvefactory.config.reading import validate
from rvefactory.store.files import RUNS, read_json, write_json
from rvefactory.store.hashing import digest, portable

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


@dataclass(frozen=True)
class Selection:
    """Some samples of a stream."""

    stream: str
    """Its key, which names the folder of its chunks."""
    count: int
    images: str | None
    """A digest of the ids, names and groups of the user's images."""


type InputKeys = Mapping[str, str | Selection]
"""What stands for each input of a job in its key."""


@dataclass(frozen=True)
class Identity:
    """All that a key hashes."""

    settings: dict[str, Any]
    """The order's essentials, with each file's contents in place of its name."""
    inputs: InputKeys
    laws: dict[str, str]
    """By phase, a digest of the law's traced arithmetic."""
    code: str
    libraries: dict[str, str]
    """Their versions."""

    @property
    def key(self) -> str:
        return digest(asdict(self))


@dataclass
class Task[O]:
    stage: str
    output: str
    """The file that Snakemake waits for."""
    study: str
    """The first variant that needs it."""
    part: str
    """The split or the model; otherwise empty."""
    work: str
    """The entry of `keys.WORKS` that it runs."""
    files: tuple[str, ...]
    """The source files that its key hashes."""
    identity: Identity
    order: O
    """One of `plan.orders`."""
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
    kind = type(task.order)
    fields = vars(task) | {
        "identity": asdict(task.identity),
        "request": asdict(task.request),
        "order": portable(TypeAdapter(kind).dump_python(task.order)),
    }
    write_json(task_file(run, task.output), {"kind": kind.__name__, "task": fields})


def read_task(file: Path) -> Task:
    stored = read_json(file)
    kind = pkgutil.resolve_name(f"rvefactory.plan.orders:{stored['kind']}")
    task = validate(Task, stored["task"])
    task.order = validate(kind, task.order)
    return task


def read_for_scheduling(file: Path) -> Task:
    """The task with its order left as JSON, so that none of the user's files is opened."""
    return validate(Task, read_json(file)["task"])
