"""From stored results to the page."""

import importlib
import itertools
from pathlib import Path
from typing import Any

import numpy as np

from rvefactory.plan.tasks import Task
from rvefactory.report import convergence, overview, page
from rvefactory.report.sections import ModelResult, Variant
from rvefactory.store.datasets import PathSet, Split, read_dataset
from rvefactory.store.files import RECORD, atomic, read_json
from rvefactory.store.lineage import summary


def report(task: Task, record: dict[str, Any]) -> list[str]:
    studies, headlines = {}, []
    for name, group in itertools.groupby(task.settings["variants"], lambda each: each["study"]):
        stored = list(group)
        variants = [_read_variant(each) for each in stored]
        kind = "paths" if isinstance(variants[0].splits["train"], PathSet) else "images"
        sections = [
            overview.samples(variants),
            *(convergence.sections(variants) if kind == "images" else []),
            *importlib.import_module(f"rvefactory.report.{kind}").sections(variants),
            overview.provenance([(each["name"], _records(each)) for each in stored]),
        ]
        studies[name] = page.draw(sections)
        headlines += overview.headlines(name, variants)
    with atomic(task.folder / "report.html") as scratch:
        scratch.write_text(page.render(headlines, studies, summary(record)), encoding="utf-8")
    return ["report.html"]


def _read_variant(stored: dict[str, Any]) -> Variant:
    models = {}
    for name, folders in stored["models"].items():
        description = read_json(Path(folders["train"], "model.json"))
        with np.load(Path(folders["evaluate"], "predictions.npz")) as predictions:
            metrics = read_json(Path(folders["evaluate"], "metrics.json"))
            models[name] = ModelResult(
                description["settings"], description, metrics, dict(predictions)
            )
    splits = read_dataset(Path(stored["gather"], "dataset.h5"))
    return Variant(splits, models, stored["sweep"], stored["name"], _example(splits["train"]))


def _example(images: Split) -> dict[str, np.ndarray] | None:
    if isinstance(images, PathSet) or images.cell["solver"] != "quadtree":
        return None
    from rvefactory import quadtree

    assert images.shapes is not None and images.spacing
    first = images.labels[0][tuple(map(slice, images.shapes[0]))]
    return quadtree.illustrate(first, images.phases, images.spacing, images.boundary == "periodic")


def _records(stored: dict[str, Any]) -> dict[str, dict[str, Any]]:
    folders = {"data set": stored["gather"]}
    folders |= {f"model {name}": each["train"] for name, each in stored["models"].items()}
    return {name: read_json(Path(folder, RECORD)) for name, folder in folders.items()}
