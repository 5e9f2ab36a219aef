"""Our own cost: kinematics, ranks, size, start-up and the compile cache.

Run as a script with a size and a number of increments, this file solves one cell and prints JSON.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cases
import peers
import yaml

from rvefactory.fem import CellSolver


def finite() -> None:
    paths, seconds = cases.walks(20), {}
    for kinematics in ("small", "finite"):
        cell = cases.paper_cell("j2", kinematics)
        seconds[kinematics] = min(peers.solve(cell, paths)[1] for _ in range(2))
    small, large = seconds.values()
    print(
        f"20 J2 walks, 10^3: small {small:.2f} s, finite {large:.2f} s, {large / small:.2f} times"
    )


def measure(size: int, increments: int, ranks: int = 1) -> dict:
    """The fastest of three runs, since they go by the clock."""
    command = ["mpiexec", "-n", ranks, sys.executable, __file__, size, increments]
    runs = (json.loads(subprocess.check_output(list(map(str, command)))) for _ in range(3))
    return min(runs, key=lambda run: run["seconds"])


def ranks() -> None:
    one, two = (measure(64, 6, count)["seconds"] for count in (1, 2))
    print(
        f"J2 and a sphere, 64^3: {one:.2f} s on one rank, {two:.2f} s on two, {one / two:.2f} times"
    )


def sizes() -> None:
    for size in (32, 64, 128):
        run = measure(size, 4)
        each = 1e9 * run["seconds"] / run["iterations"] / size**3
        print(
            f"J2 everywhere, {size}^3: {each:.0f} ns a voxel and iteration, "
            f"{run['iterations']} iterations, {run['bytes'] / size**3:.0f} bytes a voxel"
        )


def _wall(words: list) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *words], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def _one_off(folder: str) -> dict[str, list]:
    cell, path = Path(folder, "cell.yaml"), Path(folder, "path.csv")
    phases = {0: cases.J2 | cases.FIELD}
    cell.write_text(yaml.safe_dump({"microstructure": {"shape": [10] * 3}, "phases": phases}))
    path.write_text("eps_xx\n" + "".join(f"{row / 2000}\n" for row in range(1, 101)))
    return {
        "stiffness": ["-m", "rvefactory", "stiffness", cell],
        "simulate": ["-m", "rvefactory", "simulate", cell, path],
    }


def startup() -> None:
    with tempfile.TemporaryDirectory() as folder:
        commands = {"import dolfinx, numba": ["-c", "import dolfinx, numba"], **_one_off(folder)}
        commands["--help"] = ["-m", "rvefactory", "--help"]
        for name, words in commands.items():
            print(f"{name}: {min(_wall(words) for _ in range(3)):.2f} s")


def cache(jobs: int = 1000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, Path(__file__).with_name("crowd.py"), str(jobs)]
        for state in ("cold", "warm"):
            output = subprocess.check_output(command, env=os.environ | {"RVEFACTORY_CACHE": folder})
            run = json.loads(output)
            print(
                f"{jobs} jobs at once, {state} cache: {run['compiled']} compiled, "
                f"{run['answers']} distinct answer; CPU seconds of the median job "
                f"{run['median']:.2f}, and of the longest {run['longest']:.2f}"
            )


if __name__ == "__main__":
    size, increments = map(int, sys.argv[1:])
    path = cases.load_and_turn(increments, size=0.005 * increments)
    # The sphere has a J2 law too, so that every voxel holds a history.
    cell = cases.sphere_cell(size, inclusion=cases.J2 | {"young": 30_000, "yield_stress": 500})
    CellSolver(cases.sphere_cell(4, inclusion=cases.J2)).simulate(path)  # load the kernels
    memory, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    solver = CellSolver(cell)
    response = solver.simulate(path)
    seconds = time.perf_counter() - start
    grown = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory)
    if solver.comm.rank == 0:
        print(json.dumps({"seconds": seconds, "iterations": response.iterations, "bytes": grown}))
