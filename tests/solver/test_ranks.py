"""The same answer on any number of ranks. Run as a script, this file is the MPI program."""

import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))
from solver.cells import (
    ELASTIC,
    FIELD,
    J2,
    YOUNG,
    ball,
    error,
    path,
    speckle,
    two_phase,
    uniaxial,
)

from rvefactory.fem import CellSolver


def answers(folder):
    labels, stiff = speckle((7, 6, 3)), ELASTIC | {"young": 1e4 * YOUNG}
    short, pulled = path(increments=2), uniaxial([0.04], 2)
    cases = {
        "fft": (two_phase(labels, J2 | FIELD, ELASTIC, kinematics="finite"), short),
        "cholesky": (two_phase(labels, J2, stiff), short),
        "confined": (two_phase(labels, J2, "void", boundary="confined"), pulled),
        "thin": (two_phase(labels[:2], J2, "void"), short),
    }
    results = {}
    for name, (cell, load) in cases.items():
        solver = CellSolver(cell)
        results[f"{name} stiffness"] = solver.stiffness().matrix
        results[f"{name} stress"] = solver.simulate(load).stress
        solver.write_fields(folder / f"{name}.xdmf")
    results["plate"] = CellSolver(two_phase(ball((9, 7)), ELASTIC, "void")).stiffness().matrix
    return results


@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_agree(tmp_path, ranks):
    command = ["mpiexec", "-n", str(ranks), sys.executable, __file__, tmp_path]
    subprocess.run(command, check=True, timeout=600)
    found = np.load(tmp_path / "answers.npz")
    assert found["ranks"] == ranks
    for name, expected in answers(tmp_path).items():
        assert error(found[name], expected) < 2e-5, name


if __name__ == "__main__":
    from mpi4py import MPI

    try:
        results = answers(Path(sys.argv[1]))
    except Exception:
        traceback.print_exc()
        MPI.COMM_WORLD.Abort(1)
    if MPI.COMM_WORLD.rank == MPI.COMM_WORLD.size - 1:
        np.savez(Path(sys.argv[1], "answers.npz"), ranks=MPI.COMM_WORLD.size, **results)
