"""Errors, safety and speed of the path models of a finished workflow run, as Markdown tables.

    envs/run snakemake --cores all --configfile config/constitutive.yaml
    envs/run python benchmarks/path_models.py results

The solver and each model are timed side by side on one core, on the same test walks, with
start-up left out. The model takes them repeated to a batch, in single precision.
"""

import argparse
import json
import time
from pathlib import Path

import torch

from rvefactory import api, surrogates
from rvefactory.fem import CellSolver
from rvefactory.loading import LoadPath
from rvefactory.report.paths_tables import lookup
from rvefactory.store.datasets import read_dataset

PERCENT = {
    "Path error": ("splits", "test", "model", "path_error"),
    "Deviatoric error": ("splits", "test", "model", "deviatoric_error"),
    "Linear elasticity, path error": ("splits", "test", "elastic", "path_error"),
    **{
        f"Path error, {split}": ("splits", split, "model", "path_error")
        for split in ("cyclic", "proportional", "relaxation", "extended")
    },
    "Stress at rest": ("safety", "rest_stress"),
    "Zero increment": ("safety", "zero_increment"),
    "10 increments to 100": ("safety", "finer", "stress"),
    "10 increments to 1": ("safety", "coarser", "stress"),
    "The solver's own, 10 to 100": ("label_time_step_error", "stress"),
    "Lowest cycle work": ("safety", "cycle_work", "lowest"),
    "Permutation of axes": ("safety", "permutation", "stress"),
    "The stiffness's own": ("safety", "permutation", "stiffness", "stress"),
    "Dissipation error": ("dissipation_error",),
}


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(folder, metrics, batch):
    model = surrogates.load(folder)
    test = read_dataset(folder.parents[1] / "dataset.h5", ["test"])["test"]
    paths = [LoadPath(walk.time, walk.strain) for walk in test.loaded]
    solver, network = CellSolver(api.load_cell(test.cell)), model.network.single_precision()
    solver.simulate(paths[0])
    network.predict(paths * 100)  # loads what is compiled
    repeats = -(-batch // len(paths))
    cell = seconds(lambda: [solver.simulate(path) for path in paths]) / len(paths)
    batched = seconds(lambda: network.predict(paths * repeats)) / (repeats * len(paths))
    alone = seconds(lambda: [network.predict([path]) for path in paths]) / len(paths)
    return {f"{name}, %": 100 * lookup(metrics, *keys) for name, keys in PERCENT.items()} | {
        "Training, core-seconds": model.training["core_seconds"],
        "Solver, ms a walk": 1e3 * cell,
        "Model alone, ms a walk": 1e3 * alone,
        "Model in a batch, ms a walk": 1e3 * batched,
        "Times faster in a batch": cell / batched,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--batch", type=int, default=8000)
    options = parser.parse_args()
    torch.set_num_threads(1)
    columns = {}
    for file in sorted(options.results.glob("*/metrics.json")):
        for name, metrics in json.loads(file.read_text()).items():
            folder = file.parent / "models" / name
            columns[f"{file.parent.name}/{name}"] = measure(folder, metrics, options.batch)
    print("| |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for row in next(iter(columns.values())):
        print(f"| {row} |", " | ".join(f"{column[row]:.3g}" for column in columns.values()), "|")


if __name__ == "__main__":
    main()
