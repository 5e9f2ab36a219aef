"""The plan: a task for every result that a config asks for, finished or not."""

import functools
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rvefactory.config.models import family_of
from rvefactory.config.study import Study
from rvefactory.config.sweep import Variant, read_variants
from rvefactory.errors import InputError
from rvefactory.plan import keys
from rvefactory.plan.chunking import Demand, simulation_tasks
from rvefactory.plan.existing import resolve_data
from rvefactory.plan.splits import PlannedSplit, splits_of
from rvefactory.plan.tasks import Request, Task
from rvefactory.store.files import RECORD, STORE, is_complete, read_json
from rvefactory.store.hashing import digest, file_hash, fingerprint, portable, versions

MAX_TOTAL_SAMPLES = 5_000_000
"""In one config, over all its variants."""
REPORT = "report.html"


class Plan:
    def __init__(self, config: Path, ranks: int | None = 1) -> None:
        """`ranks` is the default size of a simulation job. With None, no such job is planned."""
        self.config = config
        self.run = time.strftime("%Y%m%dT%H%M%S", time.gmtime()) + secrets.token_hex(2)
        self.tasks: dict[str, Task] = {}
        """By output. Variants that need the same result share one task."""
        self.links: dict[str, dict[str, Path]] = {}
        """For each study, and for the report: names under results/, and their stored files."""
        self.identities: dict[str, dict[str, Any]] = {}
        """By task label, for every variant, so that a later check can say what changed."""
        self._demands: dict[str, Demand] = {}
        self._gathered: dict[str, dict[str, set[str]]] = {}
        self._code = functools.cache(keys.code_digest)

        variants = read_variants(config)
        self._refuse_too_many(variants)
        shown = []
        for variant in variants:
            with self._blame(variant.label):
                shown.append(self._add_variant(variant))
        if ranks:
            self._add_simulations(ranks)
        inputs = [Path(folder, RECORD) for each in shown for folder in each.pop("folders")]
        report = self._task("report", "report", "", "", {"variants": shown}, list(map(str, inputs)))
        self.links[REPORT] = {REPORT: report.folder / REPORT}
        for task in self.tasks.values():
            if task.done:  # it waits for nothing, and no other job may cause it to run again
                task.inputs = [file for file in task.inputs if self.tasks[file].done]

    @property
    def pending(self) -> list[Task]:
        return [task for task in self.tasks.values() if not task.done]

    @property
    def streams(self) -> set[Path]:
        """The folders of their chunks."""
        return {demand.template.folder for demand in self._demands.values()}

    @contextmanager
    def _blame(self, label: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.config}: studies.{label}: {error}") from None

    def _refuse_too_many(self, variants: list[Variant]) -> None:
        total = sum(
            count or 0
            for study in (variant.settings for variant in variants)
            for count in (*dict(study.samples).values(), *(t.samples for t in study.tests.values()))
        )
        if total > MAX_TOTAL_SAMPLES:
            raise InputError(
                f"{self.config}: {total:,} samples; the limit is {MAX_TOTAL_SAMPLES:,}"
            )

    def _keyed(
        self, stage: str, work: str, study: str, part: str, essentials: dict, inputs: Any = None
    ) -> Task:
        identity = {
            "settings": fingerprint(essentials),
            "inputs": inputs,
            "code": self._code(work),
            "libraries": versions(keys.LIBRARIES.get(work, ())),
        }
        output = STORE / stage / digest(identity) / RECORD
        task = Task(stage, str(output), study, part, work, identity, portable(essentials))
        self.identities[task.label] = identity
        return task

    def _task(
        self,
        stage: str,
        work: str,
        study: str,
        part: str,
        settings: dict,
        inputs: list[str],
        input_keys: Any = None,
    ) -> Task:
        """A stage with a folder of its own. Its key covers its inputs', or `input_keys`."""
        input_keys = input_keys or [Path(file).parent.name for file in inputs]
        task = self._keyed(stage, work, study, part, settings, input_keys)
        task.inputs = list(dict.fromkeys(inputs))
        task.done = is_complete(task.folder) and self._sources_stand(task)
        return self.tasks.setdefault(task.output, task)

    def _sources_stand(self, task: Task) -> bool:
        """When a lost result is made again, so is whatever was made from the lost one."""
        recorded = read_json(Path(task.output))["inputs"]
        sources = [(self.tasks.get(str(STORE / name)), hash) for name, hash in recorded.items()]
        return all(
            source.done and file_hash(Path(source.output)) == hash
            for source, hash in sources
            if source
        )

    def _add_variant(self, variant: Variant) -> dict[str, Any]:
        """Returns what the report needs to find its results."""
        study, label = variant.settings, variant.label
        if study.data:
            kind, settings = resolve_data(study, study.data)
            gather = self._task("gather", "import", label, "", settings, [])
            training_data: Any = gather.key
        else:
            gather = self._add_gather(label, study)
            kind, training_data = str(study.kind), gather.identity["inputs"]["train"]["samples"]
        links = {"dataset.h5": gather.folder / "dataset.h5"}
        if kind == "images":
            links["labels.csv"] = gather.folder / "labels.csv"

        models = {}
        for name in study.models:
            train, evaluate = self._add_model(label, name, study, gather, training_data)
            models[name] = {"train": str(train.folder), "evaluate": str(evaluate.folder)}
            links[f"models/{name}"] = train.folder
        folders = [str(gather.folder), *(model["evaluate"] for model in models.values())]
        if models:
            named = {"models": {name: model["evaluate"] for name, model in models.items()}}
            inputs = [str(Path(folder, RECORD)) for folder in folders[1:]]
            metrics = self._task("metrics", "metrics", label, "", named, inputs, sorted(inputs))
            links["metrics.json"] = metrics.folder / "metrics.json"
        own = self.links.setdefault(variant.study, {})
        own |= {f"{label}/{name}": target for name, target in links.items()}
        return {
            "study": variant.study,
            "name": variant.name,
            "sweep": variant.sweep,
            "gather": str(gather.folder),
            "models": models,
            "folders": folders,
        }

    def _add_gather(self, label: str, study: Study) -> Task:
        assert study.cell
        streams: dict[str, dict[str, tuple[Demand, PlannedSplit]]] = {}
        for name, split in splits_of(study, study.cell).items():
            streams[name] = {"samples": (self._demand(label, name, split, study), split)}
            quadtree = study.cell.solver == "quadtree" and study.recheck
            if quadtree and (again := split.rechecked(study.recheck)).count:
                demand = self._demand(label, f"{name} recheck", again, study)
                streams[name]["recheck"] = (demand, again)
        input_keys = {
            name: {
                role: {"stream": demand.template.key, "selection": split.selection}
                for role, (demand, split) in roles.items()
            }
            for name, roles in streams.items()
        }
        settings = {"failure_share": study.failure_share}
        gather = self._task("gather", "gather", label, "", settings, [], input_keys)
        wanted = self._gathered.setdefault(gather.output, {})
        for name, roles in streams.items():
            for demand, split in roles.values():
                ids = split.ids
                demand.wanted |= dict(split.members) or dict.fromkeys(ids)
                demand.needed.update(() if gather.done else ids)
                wanted.setdefault(demand.template.key, set()).update(ids)
            split = roles["samples"][1]
            gather.details[name] = {
                "stream": portable(split.stream.model_dump()),
                "digest": digest(roles["samples"][0].template.identity["settings"]),
                "asked": split.asked,
                "count": split.count,
                "members": [[id, member.name, member.group] for id, member in split.members],
            }
        return gather

    def _demand(self, label: str, name: str, split: PlannedSplit, study: Study) -> Demand:
        stream = split.stream
        work = stream.cell.solver if stream.loading is None else "walks"
        task = self._keyed("simulate", work, label, name, stream.essentials())
        task.settings = portable(stream.model_dump())
        demand = self._demands.setdefault(task.key, Demand(task, stream, study.resources))
        demand.one_shape |= bool(study.models)
        return demand

    def _add_simulations(self, ranks: int) -> None:
        by_stream = {}
        for key, demand in self._demands.items():
            with self._blame(demand.template.study):
                by_stream[key] = simulation_tasks(demand, self.run, ranks)
            self.tasks |= {task.output: task for task in by_stream[key]}
        for output, streams in self._gathered.items():
            gather = self.tasks[output]
            gather.inputs = [
                task.output
                for key, ids in streams.items()
                for task in by_stream[key]
                if not ids.isdisjoint(task.details["ids"])
            ]

    def _add_model(
        self, label: str, name: str, study: Study, gather: Task, training_data: Any
    ) -> tuple[Task, Task]:
        """Training is keyed by the training split alone, so that new test sets leave it be."""
        model, resources = study.models[name], study.resources
        family = family_of(model)
        settings = {"model": model.model_dump(), "seed": study.seed}
        train = self._task("train", family, label, name, settings, [gather.output], training_data)
        train.details = {"allow_cpu": resources.allow_cpu}
        limits = {
            "threads": resources.training_threads or (1 if family == "paths" else 4),
            "minutes": resources.training_minutes,
            "memory_mb": resources.training_memory_mb,
        }
        train.request = Request(gpu=True, **limits)
        evaluate = self._task("evaluate", family, label, name, {}, [train.output, gather.output])
        evaluate.request = Request(minutes=limits["minutes"], memory_mb=limits["memory_mb"])
        return train, evaluate
