"""Tiny jobs that try MPI and the GPU before a campaign is paid for."""

import platform

import numpy as np

from rvefactory.errors import UserError


def try_mpi(ranks: int) -> None:
    """A homogeneous cell on all ranks together must have its material's stiffness."""
    from rvefactory import api
    from rvefactory.stages.simulate import world_of

    world = world_of(ranks)
    phases = {0: {"law": "elastic", "young": 2.0, "poisson": 0.0}}
    matrix = api.stiffness({"microstructure": {"shape": [6, 6, 6]}, "phases": phases}).matrix
    if not np.allclose(matrix, np.diag([2, 2, 2, 1, 1, 1])):
        raise UserError(f"a solve on {ranks} ranks gave a wrong stiffness:\n{matrix}")
    if hosts := world.gather(platform.node()):
        print(f"MPI works: {ranks} ranks solved a cell together on {', '.join(sorted(set(hosts)))}")


def try_gpu() -> None:
    from rvefactory.stages.learn import require_gpu

    print(f"The GPU works: {require_gpu()} on {platform.node()}")
