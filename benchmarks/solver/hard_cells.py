"""Stiff particles in nearly incompressible or plastic solids, beside another checkout.

    envs/run python benchmarks/solver/hard_cells.py [--against CHECKOUT] [OPTIONS] [CASE...]

A case is a name and a size, such as rubber20. This file uses only what release 0.2.0 has.
"""

import argparse
import json
import os
import re
import subprocess
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np

from rvefactory import api
from rvefactory.loading import LoadPath, refine

RUBBER = {"law": "neo_hookean", "young": 2, "poisson": 0.499}
METAL = {"law": "j2", "young": 3000, "poisson": 0.45, "yield_stress": 50, "hardening": 1000}
PUTTY = METAL | {"poisson": 0.499, "hardening": 0}
DEFAULT = ("pair12", "rubber12", "rubber20", "rigid20", "many20", "metal20", "putty20")


def spheres(size: int, count: int, radius: float) -> np.ndarray:
    """The radius is a share of the cell's edge. The spheres lie a tenth of that edge apart."""
    rng, centres = np.random.default_rng(3), [np.full(3, 0.5)]
    while len(centres) < count:
        centre = rng.random(3)
        if np.linalg.norm((centres - centre + 0.5) % 1 - 0.5, axis=1).min() > 2 * radius + 0.1:
            centres.append(centre)
    voxels = (np.indices((size,) * 3).T + 0.5) / size
    distances = [np.linalg.norm((voxels - each + 0.5) % 1 - 0.5, axis=-1) for each in centres]
    return (np.min(distances, axis=0) < radius).astype(np.uint8)


def straight(strain: list[float], increments: int, free_sides: bool = False) -> LoadPath:
    stress = np.array([[np.nan, 0, 0, 0, 0, 0]]) if free_sides else None
    return refine(LoadPath(np.ones(1), np.array([strain], float), stress), increments)


def case(name: str, size: int) -> tuple[dict, np.ndarray, LoadPath]:
    pull = straight([0.3, 0, 0, 0, 0, 0], 6, free_sides=True)
    flow = straight([0.02, -0.01, -0.006, 0.005, 0, 0], 10)
    solid, contrast, count, radius, path = {
        "pair": (RUBBER, 1e3, 2, 0.275, pull),
        "rubber": (RUBBER, 1e3, 1, 0.35, pull),
        "rigid": (RUBBER, 1e4, 1, 0.35, pull),
        "many": (RUBBER, 1e3, 6, 0.17, straight([0, 0, 0, 0.2, 0, 0], 4)),
        "step": (RUBBER, 1e3, 1, 0.35, straight([0.05, 0, 0, 0, 0, 0], 1, free_sides=True)),
        "metal": (METAL, 1e4, 1, 0.4, flow),
        "putty": (PUTTY, 1e4, 1, 0.4, flow),
    }[name]
    law, kinematics = ("neo_hookean", "finite") if solid is RUBBER else ("elastic", "small")
    particle = {"law": law, "young": contrast * solid["young"], "poisson": 0.3}
    cell = {"phases": {0: solid, 1: particle}, "boundary": "periodic", "kinematics": kinematics}
    return cell, spheres(size, count, radius), path


def measure(label: str, **settings: float | None) -> dict:
    """CPU seconds include the set-up. A tiny cell has loaded the kernels before."""
    name, size = re.split(r"(\d+)", label)[:2]
    cell, labels, path = case(name, int(size))
    api.simulate(api.load_cell(cell | settings, spheres(4, 1, 0.3)), path.strain[:1] / 100)
    start = time.process_time()
    response = api.simulate(api.load_cell(cell | settings, labels), path)
    seconds = time.process_time() - start
    return {
        "seconds": seconds,
        "iterations": response.iterations,
        "stress": response.stress.tolist(),
    }


def gap(first: dict, second: dict) -> float:
    return (
        np.abs(np.subtract(first["stress"], second["stress"])).max()
        / np.abs(second["stress"]).max()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=DEFAULT)
    parser.add_argument("--against", type=Path, help="another checkout, to run in its environment")
    parser.add_argument("--error", action="store_true", help="compare with a tolerance of 1e-8")
    parser.add_argument(
        "--as-given", action="store_true", help="a row is one increment, as in 0.2.0"
    )
    parser.add_argument("--json", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    settings = {"step_tolerance": None} if arguments.as_given else {}
    for label in arguments.cases:
        ours = measure(label, **settings)
        if arguments.json:
            print(json.dumps(ours))
            continue
        line = f"{label}: {ours['seconds']:.2f} s, {ours['iterations']} iterations"
        if arguments.error:
            line += f", error {gap(ours, measure(label, tolerance=1e-8, **settings)):.0e}"
        if arguments.against:
            command = [arguments.against / "envs" / "run", "python", __file__, "--json", label]
            other = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
            gain = other["seconds"] / ours["seconds"]
            line += (
                f"; the other {other['seconds']:.2f} s, {other['iterations']} iterations, "
                f"{gap(ours, other):.0e} apart: {gain:.1f} times faster"
            )
        print(line, flush=True)


if __name__ == "__main__":
    main()
