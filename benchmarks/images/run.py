"""Time solves and predictions of porous images on one core, side by side.

    OMP_NUM_THREADS=1 envs/run python benchmarks/images/run.py results/circles

The argument is a study of config/paper_porous.yaml that has been run. Times are CPU times after a
first call, so start-up and compiling are left out; meshing and factorising are included.
"""

import multiprocessing
import resource
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from rvefactory import api
from rvefactory.cell import Cell
from rvefactory.store.datasets import read_dataset

sys.path.append(str(Path(__file__).parents[2] / "tests" / "images"))
PHASES = {0: {"law": "elastic", "young": 16, "poisson": 0.22}, 1: "void"}
NINE_PORES = {"generator": "circles", "shape": [256, 256], "count": 9, "radius": 19.2}


def cell_of(labels: np.ndarray, solver: str, boundary: str = "confined") -> Cell:
    return api.load_cell({"phases": PHASES, "boundary": boundary, "solver": solver}, labels)


def solve(cell: Cell) -> np.ndarray:
    return api.solve_stiffness(cell).matrix


def timed(work: Callable, cases: list, repeats: int = 1) -> tuple[float, np.ndarray]:
    """The mean seconds for a case, in the fastest repeat, and the results."""
    work(cases[0])
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        results = [work(case) for case in cases]
        seconds.append(time.process_time() - start)
    return min(seconds) / len(cases), np.array(results)


def compare(title: str, ours: tuple, baseline: tuple) -> None:
    gap = np.linalg.norm(ours[1] - baseline[1], axis=(-2, -1))
    worst = (gap / np.linalg.norm(baseline[1], axis=(-2, -1))).max()
    print(
        f"{title:58}{1e3 * ours[0]:8.2f} ms against {1e3 * baseline[0]:7.1f} ms:"
        f"{baseline[0] / ours[0]:6.1f} times, worst difference {100 * worst:.2g} %",
        flush=True,
    )


def solvers_against_baselines(images: np.ndarray) -> None:
    from mumps import mumps_stiffness
    from pixel_mesh import pixel_stiffness

    warnings.filterwarnings("ignore", "Matrix is nearly singular")
    for boundary in ("confined", "periodic"):
        cells = [cell_of(image, "quadtree", boundary) for image in images]
        title = f"Quadtree against pixels with CHOLMOD, {boundary}"
        compare(title, timed(solve, cells, 3), timed(pixel_stiffness, cells))
    cells = [cell_of(image, "voxel") for image in images[: len(images) // 2]]
    title = "The voxel solver against LinearProblem with MUMPS"
    compare(title, timed(solve, cells), timed(mumps_stiffness, cells))


def prediction_against_quadtree(model_folder: Path, name: str, images: np.ndarray) -> None:
    from rvefactory import surrogates
    from rvefactory.surrogates.images import predict_labels

    model = surrogates.load(model_folder)
    seconds, results = timed(partial(predict_labels, model), [images], 3)
    cells = [cell_of(image, "quadtree") for image in images]
    ours = seconds / len(images), results[0].values["stiffness"]
    compare(f"Batched prediction against the quadtree, {name}", ours, timed(solve, cells))


def one_size(method: str, tiles: int, model_folder: Path) -> tuple[float, float]:
    """Seconds and added peak megabytes, from the array on, for tiles x tiles nine-pore images."""
    if method == "prediction":
        from rvefactory import surrogates
        from rvefactory.surrogates.images import predict_labels

        model = surrogates.load(model_folder)

    def work(image: np.ndarray) -> object:
        return (
            predict_labels(model, image[None])
            if method == "prediction"
            else solve(cell_of(image, method))
        )

    tile = api.load_cell({"microstructure": NINE_PORES, "phases": PHASES}).labels
    work(tile[::4, ::4].copy())
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    work(np.tile(tile, (tiles, tiles)))
    seconds = time.process_time() - start
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def growth(largest: int, model_folder: Path) -> None:
    context = multiprocessing.get_context("spawn")
    for method in ("quadtree", "prediction", "voxel"):
        for tiles in (tiles for tiles in (1, 2, 4, 8) if 256 * tiles <= largest):
            with ProcessPoolExecutor(1, context) as fresh:
                seconds, megabytes = fresh.submit(one_size, method, tiles, model_folder).result()
            pixels = (256 * tiles) ** 2
            print(
                f"{method:11}{256 * tiles:5} squared:{seconds:8.3f} s {megabytes:6.0f} MB;"
                f" for a pixel{1e6 * seconds / pixels:6.2f} us {2**20 * megabytes / pixels:5.0f} B",
                flush=True,
            )


def main(
    study: Path,
    images: Annotated[int, typer.Option(help="How many to solve with each baseline.")] = 12,
    largest: Annotated[int, typer.Option(help="The edge of the largest image.")] = 2048,
) -> None:
    splits, model = read_dataset(study / "dataset.h5"), study / "models" / "ours"
    # First, since a child process inherits its parent's peak memory.
    growth(largest, model)
    solvers_against_baselines(splits["test"].labels[:images])
    for name in ("test", "irregular"):
        prediction_against_quadtree(model, name, splits[name].labels[: 17 * images])


if __name__ == "__main__":
    typer.run(main)
