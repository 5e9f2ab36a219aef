"""The plan: a task for every result that a config asks for, finished or not."""

import functools
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rvefactory.config.models import family_of
from rvefactory.config.reading import validate
from rvefactory.config.study import Study
from rvefactory.config.sweep import Variant, read_variants
from rvefactory.errors import InputError
from rvefactory.plan import keys, orders
from rvefactory.plan.chunking import Demand, simulation_tasks
from rvefactory.plan.existing import resolve_data
from rvefactory.plan.splits import PlannedSplit, splits_of
from rvefactory.plan.tasks import Identity, InputKeys, Request, Selection, Task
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
        self.identities: dict[str, Identity] = {}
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
        folders = [each.gather for each in shown]
        folders += [model.evaluate for each in shown for model in each.models.values()]
        inputs = [self.tasks[str(folder / RECORD)] for folder in folders]
        report = self._task("report", "report", "", "", orders.Report(shown), inputs, {})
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

    def _keyed[O: orders.Order](
        self, stage: str, work: str, study: str, part: str, order: O, inputs: InputKeys
    ) -> Task[O]:
        identity = Identity(
            fingerprint(order.essentials()),
            inputs,
            self._code(work),
            versions(keys.LIBRARIES.get(work, ())),
        )
        task = Task(
            stage, str(STORE / stage / identity.key / RECORD), study, part, work, identity, order
        )
        self.identities[task.label] = identity
        return task

    def _task(
        self,
        stage: str,
        work: str,
        study: str,
        part: str,
        order: orders.Order,
        inputs: list[Task],
        input_keys: InputKeys,
    ) -> Task:
        """A stage with a folder of its own. Its key covers `input_keys`."""
        task = self._keyed(stage, work, study, part, order, input_keys)
        task.inputs = list(dict.fromkeys(source.output for source in inputs))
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

    def _add_variant(self, variant: Variant) -> orders.ShownVariant:
        study, label = variant.settings, variant.label
        if study.data:
            kind, settings = resolve_data(study, study.data)
            order = orders.Import(validate(type(study.data), settings))
            gather = self._task("gather", "import", label, "", order, [], {})
            training_data: str | Selection = gather.key
        else:
            gather = self._add_gather(label, study)
            kind, training_data = gather.order.kind, gather.identity.inputs["train"]
        links = {"dataset.h5": gather.folder / "dataset.h5"}
        if kind == "images":
            links["labels.csv"] = gather.folder / "labels.csv"

        models, evaluations = {}, []
        for name in study.models:
            train, evaluate = self._add_model(label, name, study, gather, training_data)
            models[name] = orders.ModelFolders(train.folder, evaluate.folder)
            evaluations.append(evaluate)
            links[f"models/{name}"] = train.folder
        if models:
            named = orders.CollectMetrics({name: each.evaluate for name, each in models.items()})
            metrics = self._task("metrics", "metrics", label, "", named, evaluations, {})
            links["metrics.json"] = metrics.folder / "metrics.json"
        own = self.links.setdefault(variant.study, {})
        own |= {f"{label}/{name}": target for name, target in links.items()}
        return orders.ShownVariant(
            variant.study, variant.name, variant.sweep, gather.folder, models
        )

    def _add_gather(self, label: str, study: Study) -> Task:
        assert study.cell and study.kind
        drawn: list[tuple[Demand, PlannedSplit]] = []
        input_keys: dict[str, Selection] = {}

        def select(name: str, split: PlannedSplit) -> Selection:
            demand = self._demand(label, name, split, study)
            drawn.append((demand, split))
            images = digest(split.named) if split.members else None
            input_keys[name] = Selection(demand.template.key, split.count, images)
            return input_keys[name]

        splits = {}
        for name, split in splits_of(study, study.cell).items():
            samples, recheck = select(name, split), None
            quadtree = study.cell.solver == "quadtree" and study.recheck
            if quadtree and (again := split.rechecked(study.recheck)).count:
                recheck = select(f"{name} recheck", again)
            settings = self._demands[samples.stream].template.identity.settings
            splits[name] = orders.GatheredSplit(
                samples,
                recheck,
                split.named,
                split.asked,
                portable(split.stream.model_dump()),
                digest(settings),
            )
        order = orders.Gather(study.kind, splits, study.failure_share)
        gather = self._task("gather", "gather", label, "", order, [], input_keys)
        wanted = self._gathered.setdefault(gather.output, {})
        for demand, split in drawn:
            ids = split.ids
            demand.wanted |= dict(split.members) or dict.fromkeys(ids)
            demand.needed.update(() if gather.done else ids)
            wanted.setdefault(demand.template.key, set()).update(ids)
        return gather

    def _demand(self, label: str, name: str, split: PlannedSplit, study: Study) -> Demand:
        stream = split.stream
        work = stream.cell.solver if stream.kind == "images" else "walks"
        task = self._keyed("simulate", work, label, name, orders.Simulate(stream), {})
        demand = self._demands.setdefault(task.key, Demand(task, study.resources))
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
                if not ids.isdisjoint(task.order.ids)
            ]

    def _add_model(
        self, label: str, name: str, study: Study, gather: Task, training_data: str | Selection
    ) -> tuple[Task, Task]:
        """Training is keyed by the training split alone, so that new test sets leave it be."""
        model, resources = study.models[name], study.resources
        family = family_of(model)
        dataset = gather.folder / "dataset.h5"
        order = orders.Train(model, study.seed, dataset, resources.allow_cpu)
        train = self._task("train", family, label, name, order, [gather], {"data": training_data})
        limits = {
            "threads": resources.training_threads or (1 if family == "paths" else 4),
            "minutes": resources.training_minutes,
            "memory_mb": resources.training_memory_mb,
        }
        train.request = Request(gpu=True, **limits)
        input_keys = {"model": train.key, "data": gather.key}
        evaluation = orders.Evaluate(train.folder, dataset)
        evaluate = self._task(
            "evaluate", family, label, name, evaluation, [train, gather], input_keys
        )
        evaluate.request = Request(minutes=limits["minutes"], memory_mb=limits["memory_mb"])
        return train, evaluate
