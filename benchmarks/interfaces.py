"""Every feature through the workflow, the command line and Python, at one size and ten times it.

    envs/run python benchmarks/interfaces.py [FOLDER]

Times are CPU seconds, but a workflow stage's are by the clock, from its own record. A command
includes its start-up; a Python call is the second of two. A FOLDER keeps the studies' results.
"""

import os
import sys
import tempfile
from contextlib import chdir
from datetime import datetime
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np
import pandas as pd
import yaml
from PIL import Image
from workflow.project import Project

from rvefactory import api, surrogates
from rvefactory.store.datasets import read_dataset

EPOXY = {"law": "j2", "young": 3500, "poisson": 0.35, "yield_stress": 60, "hardening": 300}
GLASS = {"law": "elastic", "young": 72_000, "poisson": 0.22}


def composite(edge):
    spheres = {"generator": "spheres", "shape": [edge] * 3, "fraction": 0.2, "radius": edge / 5}
    return {"microstructure": spheres, "phases": {0: EPOXY, 1: GLASS}}


def studies(scale):
    pores = {"generator": "ellipses", "shape": [96, 96]}
    return {
        "paths": {
            "cell": composite(9),
            "loading": {"components": "plane", "limit": 0.03},
            "samples": {"train": 30 * scale, "test": 5 * scale},
            "models": {"model": {"type": "plastic", "points": 12, "epochs": 10}},
        },
        "images": {
            "cell": {
                "microstructure": pores,
                "phases": {0: GLASS, 1: "void"},
                "solver": "quadtree",
            },
            "samples": {"train": 100 * scale, "test": 30 * scale},
            "models": {"model": {"type": "stiffness", "grid": 32, "epochs": 2}},
        },
    }


def write_inputs(scale):
    def path(name, rows, **fixed):
        angle = np.arange(1, rows + 1) / 30
        columns = {"eps_xx": 0.02 * np.sin(angle), "gamma_xy": 0.01 * np.sin(0.7 * angle)}
        pd.DataFrame(columns | fixed).to_csv(name, index=False)

    Path("small.yaml").write_text(yaml.safe_dump(composite(9)))
    Path("cell.yaml").write_text(yaml.safe_dump(composite(round(30 * scale ** (1 / 3)))))
    path("long.csv", 300 * scale)
    path("free.csv", 300 * scale, sig_yy=0)
    for index in range(30 * scale):
        path(f"many{index}.csv", 100)
        path(f"free{index}.csv", 100, sig_yy=0)
    Path("pictures").mkdir(exist_ok=True)
    for index, labels in enumerate(read_dataset(Path("results/images/dataset.h5"))["train"].labels):
        Image.fromarray(labels.T).save(f"pictures/{index}.png")


def features(scale):
    """By name: the words of the command, and the Python call where there is one."""
    found = {
        "stiffness": (["stiffness", "cell.yaml"], lambda: api.stiffness("cell.yaml")),
    }
    for name, file in (("", "long.csv"), (", a stress held", "free.csv")):
        found[f"simulate{name}"] = (
            ["simulate", "small.yaml", file],
            lambda file=file: api.simulate("small.yaml", file),
        )
    for name, study, inputs in (
        ("one path", "paths", ["long.csv"]),
        ("one path, a stress held", "paths", ["free.csv"]),
        ("many paths", "paths", [f"many{index}.csv" for index in range(30 * scale)]),
        ("many paths, a stress held", "paths", [f"free{index}.csv" for index in range(30 * scale)]),
        ("images", "images", ["pictures"]),
    ):
        model = f"results/{study}/models/model"
        found[f"predict {name}"] = (
            ["predict", model, *inputs],
            lambda model=model, inputs=inputs: surrogates.predict(surrogates.load(model), inputs),
        )
    for study, settings in studies(scale).items():
        model, data = f"results/{study}/models/model", Path(f"results/{study}/dataset.h5")
        Path(f"{study}.yaml").write_text(yaml.safe_dump(settings["models"]["model"]))
        loaded, splits, scratch = (
            surrogates.load(model),
            read_dataset(data),
            tempfile.mkdtemp(dir="."),
        )
        found[f"train on {study}"] = (
            ["train", data, f"{study}.yaml", f"{scratch}/model"],
            lambda m=loaded, s=splits, to=scratch: surrogates.train(m.settings, s["train"], to),
        )
        found[f"evaluate on {study}"] = (
            ["evaluate", model, data],
            lambda m=loaded, s=splits: surrogates.evaluate(m, s),
        )
        for to in ("onnx", "umat")[: 1 + (study == "paths")]:
            found[f"export {study} to {to}"] = (["export", model, "--to", to, "-o", scratch], None)
    return found | {
        "check": (["check"], None),
        "trace": (["trace", "results/paths/metrics.json"], None),
        "resimulate": (["resimulate", "results/paths/dataset.h5", "test/0"], None),
        "crate": (["crate", "results/images", f"{scratch}/crate.zip"], None),
        "clean": (["clean", "--yes"], None),
    }


def seconds(call, *arguments):
    before = sum(os.times()[:4])
    call(*arguments)
    return sum(os.times()[:4]) - before


def stage_seconds():
    from rvefactory.store.lineage import lineage

    totals = {}
    for step in lineage(Path("results/report.html")):
        record = step.record
        start, end = (datetime.fromisoformat(record[key]) for key in ("started", "finished"))
        name = f"{record['stage']} {record['study']}".strip()
        totals[name] = totals.get(name, 0) + (end - start).total_seconds()
    return dict(sorted(totals.items()))


def measure(folder, scale):
    project = Project(folder)
    project.write(**studies(scale))
    times = {
        (f"snakemake, {name}", "workflow"): seconds(project.run, "snakemake", "-c1", *words)
        for name, words in (("dry run", ["-n"]), ("whole", []), ("nothing to do", []))
    }
    with chdir(folder):
        times |= {(name, "workflow"): value for name, value in stage_seconds().items()}
        write_inputs(scale)
        for name, (words, call) in features(scale).items():
            if call:
                times[name, "Python"] = [seconds(call) for _ in range(2)][-1]
            times[name, "command"] = seconds(project.run, "rvefactory", *map(str, words))
            print(f"{scale}x, {name}: {times[name, 'command']:.1f} s", file=sys.stderr)
    return pd.Series(times)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(*sys.argv[1:] or [scratch]).absolute()
        table = pd.DataFrame({f"{scale}x": measure(root / str(scale), scale) for scale in (1, 10)})
    print(table.round(2).to_string())
