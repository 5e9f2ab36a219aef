"""The DOLFINx solver: beside other solvers, on two ranks, and as meshes grow.

Run as a script with a mesh's file, this file solves its stiffness and prints JSON.
"""

import json
import os
import pickle
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cases
import numpy as np
import peers

from rvefactory import api, meshes
from rvefactory.cell import Cell, build_cell
from rvefactory.fem import CellSolver

PHASES = {label: {"law": "elastic", "young": 10**label, "poisson": 0.3} for label in (0, 1)}
CONDA = ("python=3.12", "sfepy=2026.3", "petsc4py=3.25", "pip")
PIP = ("fedoo==1.1.0", "pypardiso")


def spheres(size: float, order: int) -> Cell:
    """Ten stiff spheres, 16 % of the cell."""
    source = {"generator": "spheres", "shape": [32] * 3, "count": 10, "radius": 5}
    mesh = {"size": size, "order": order}
    return api.load_cell({"microstructure": source, "mesh": mesh, "phases": PHASES})


def _peers_python() -> Path:
    """SfePy and fedoo are installed in an environment of their own on first use."""
    python = Path(os.environ["RVEFACTORY_CACHE"]) / "envs" / "mesh-peers" / "bin" / "python"
    if not python.exists():
        client = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))))
        create = [client, "create", "-qy", "-p", python.parents[1], "-c", "conda-forge", *CONDA]
        for command in (create, [python, "-m", "pip", "install", "-q", *PIP]):
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return python


def _peer(name: str, cell: Cell) -> tuple[list[np.ndarray], float]:
    mesh = cell.mesh
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, mesh.points, mesh.elements, mesh.labels)
        command = [_peers_python(), Path(__file__).with_name("mesh_peers.py"), name, file.name]
        printed = subprocess.check_output(command, env=os.environ | {"MKL_NUM_THREADS": "1"})
    matrix, seconds = json.loads(printed.splitlines()[-1])
    return [np.array(matrix)], seconds


def mesh_peers() -> None:
    """Edges are straight, as SfePy needs them, so that all solve the same equations."""
    linear, coarse = spheres(0.95, 1), spheres(2.2, 1)
    for cell in (linear, build_cell(coarse.settings, meshes.quadratic(coarse.mesh))):
        names = ("fedoo", "sfepy-pardiso", "sfepy-gamg")
        runs = {name: lambda name=name, cell=cell: _peer(name, cell) for name in names}
        title = f"Stiffness, {cell.mesh.kind}, {cell.mesh.points.size:,} unknowns"
        peers.compare(title, cell, None, **runs)


def _measure(cell: Cell, ranks: int, runs: int) -> dict:
    """The fastest of a few runs, since they go by the clock."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(pickle.dumps(cell.mesh))
        command = ["mpiexec", "-n", str(ranks), sys.executable, __file__, file.name]
        results = [json.loads(subprocess.check_output(command)) for _ in range(runs)]
    return min(results, key=lambda run: run["seconds"])


def mesh_ranks() -> None:
    cell = spheres(1.0, 2)
    one, two = (_measure(cell, ranks, 2)["seconds"] for ranks in (1, 2))
    print(
        f"Stiffness, {cell.mesh.points.size:,} unknowns: {one:.1f} s on one rank, "
        f"{two:.1f} s on two, {one / two:.2f} times"
    )


def mesh_sizes() -> None:
    for size in (1.9, 0.8):
        cell = spheres(size, 2)
        run, unknowns = _measure(cell, 1, 1), cell.mesh.points.size
        print(
            f"Stiffness, {unknowns:,} unknowns: {1e6 * run['seconds'] / unknowns:.0f} us and "
            f"{run['bytes'] / unknowns:.0f} bytes an unknown"
        )


def mesh_accuracy() -> None:
    """Slot's plate with holes of half their pitch: E* / E = 0.6168 and G* / G = 0.4177."""
    phases = {0: {"law": "elastic", "young": 1, "poisson": 0}, 1: "void"}

    def report(name: str, cell: Cell, unknowns: int) -> None:
        constants = api.stiffness(cell).constants()
        error = cases.error([constants["young_x"], 2 * constants["shear_xy"]], [0.6168, 0.4177])
        print(f"Slot's holes, {name}: {unknowns:,} unknowns, error {error:.2%}")

    source = {"generator": "circles", "shape": [64, 64], "count": 1, "radius": 16, "periodic": True}
    cell = api.load_cell({"microstructure": source, "mesh": {}, "phases": phases})
    report("mesh", cell, cell.mesh.points.size)
    for edge in (100, 200, 400, 800, 1200, 1600):
        x, y = np.ogrid[:edge, :edge]
        hole = np.hypot(x + 0.5 - edge / 2, y + 0.5 - edge / 2) < edge / 4
        cell = api.load_cell({"phases": phases, "boundary": "periodic"}, hole)
        report(f"{edge}^2 pixels", cell, 2 * int((~hole).sum()))


if __name__ == "__main__":
    block = {"microstructure": {"shape": [8] * 3}, "mesh": {"size": 2}, "phases": PHASES}
    warm = api.load_cell(block)
    api.stiffness(warm)  # loads the kernels
    solver = CellSolver(build_cell(warm.settings, pickle.loads(Path(sys.argv[1]).read_bytes())))
    solver.comm.Barrier()
    start = time.perf_counter()
    solver.stiffness()
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    if solver.comm.rank == 0:
        print(json.dumps({"seconds": time.perf_counter() - start, "bytes": memory}))
