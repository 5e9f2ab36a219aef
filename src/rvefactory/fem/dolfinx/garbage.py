"""Freeing what PETSc holds for cells that are gone.

On several ranks, petsc4py cannot destroy an object when Python drops it, since all ranks must do
that together. It keeps the object with its communicator instead. Each mesh has a communicator of
its own, and MPICH has 2,048 in all, so a job would run out within 200 cells.
"""

import weakref
from dataclasses import dataclass

from dolfinx.mesh import Mesh
from mpi4py import MPI
from petsc4py import PETSc


@dataclass(frozen=True, eq=False)
class _Watched:
    owner: weakref.ref
    mesh: Mesh
    """Kept for the sake of its communicator."""
    comm: MPI.Comm


_watched: list[_Watched] = []


def watch(owner: object, mesh: Mesh, comm: MPI.Comm) -> None:
    """`owner` holds PETSc's objects for a mesh that was made on `comm`."""
    if comm.size > 1:
        _watched.append(_Watched(weakref.ref(owner), mesh, comm))


def collect(comm: MPI.Comm) -> None:
    """All ranks call it. It frees the objects whose owner every rank has dropped."""
    for each in [each for each in _watched if each.comm == comm]:
        if comm.allreduce(each.owner() is None, MPI.LAND):
            PETSc.garbage_cleanup(each.mesh.comm)
            _watched.remove(each)
