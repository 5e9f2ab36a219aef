"""The solver as users see it: a cell's stiffness, and its response to loading paths."""

from functools import cached_property
from pathlib import Path

import numpy as np
from mpi4py import MPI

from rvefactory.cell import Cell, mean_matrix, mirrored
from rvefactory.errors import InputError
from rvefactory.fem.discretisation import Discretisation
from rvefactory.fem.elasticity import Elasticity, Progress
from rvefactory.fem.equilibrium import Macro, NotConverged
from rvefactory.fem.following import Follower
from rvefactory.fem.moduli import mirror_invariant
from rvefactory.fem.stepping import Stepper
from rvefactory.loading.path import LoadPath
from rvefactory.results import PORE_CLOSES, Response, Stiffness
from rvefactory.tensors.arrays import turned
from rvefactory.tensors.components import NAMES


def discretise(cell: Cell, comm: MPI.Comm) -> Discretisation:
    if cell.settings.solver == "dolfinx":
        from rvefactory.fem.dolfinx.space import DolfinxSpace

        return DolfinxSpace(cell, comm)
    from rvefactory.fem.voxel.space import VoxelSpace

    return VoxelSpace(cell, comm)


class CellSolver:
    """Make one for a cell and reuse it. All ranks of `comm` make each call, and get its result."""

    def __init__(self, cell: Cell, comm: MPI.Comm | None = None) -> None:
        self.cell, self.comm = cell, MPI.COMM_WORLD if comm is None else comm
        self._steppers: dict[Elasticity, Stepper] = {}
        self._latest: Stepper | None = None

    @cached_property
    def _direct(self) -> Elasticity:
        return Elasticity(discretise(self.cell, self.comm))

    @cached_property
    def _mirrored(self) -> Elasticity:
        return Elasticity(discretise(mirrored(self.cell), self.comm))

    def _elasticity(self, sheared: bool) -> Elasticity:
        """A confined cell is a periodic one made of mirror images. Supports on its own faces do
        the same for less, but only if neither the load nor a material couples normal and shear.
        """
        cell = self.cell
        if cell.periodic:
            return self._direct
        matrices = [mean_matrix(material, cell.plane) for material in cell.materials]
        skew = any(np.abs(m * ~mirror_invariant(cell)).max() > 1e-12 * m.max() for m in matrices)
        return self._mirrored if sheared or skew else self._direct

    def stiffness(self, progress: Progress = None) -> Stiffness:
        """`progress` is called after each load case."""
        cell = self.cell
        empty = np.zeros((len(cell.components),) * 2)
        matrix = self._elasticity(sheared=False).solve(progress)[0] if cell.materials else empty
        return Stiffness(matrix, cell.porosity, cell.islands, cell.plane)

    def stepper(self, sheared: bool = True) -> Stepper:
        """The unloaded cell, to drive an increment at a time."""
        self._check_paths()
        elasticity = self._elasticity(sheared)
        if elasticity not in self._steppers:
            self._steppers[elasticity] = Stepper(elasticity)
        self._latest = self._steppers[elasticity]
        self._latest.reset()
        return self._latest

    def simulate(self, path: LoadPath, progress: Progress = None) -> Response:
        """A path that stops converging keeps its converged rows, and `failure` says why.

        `progress` is called after each row.
        """
        self._check_paths()
        stresses = self._prescribed_stress(path)
        stepper = self.stepper(
            sheared=bool(path.strain[:, 3:].any() or np.nan_to_num(stresses[:, 3:]).any())
        )
        if stepper.elasticity is self._direct and not self.cell.periodic:
            stresses[:, 3:] = np.nan  # between rollers, no shear strain means no shear stress
        follower, failure = Follower(stepper), ""
        try:
            follower.follow(path, stresses, progress or (lambda: None))
        except NotConverged as cause:
            row = len(follower.states)
            failure = f"increment {row + 1}: {_explained(cause, stresses[row], stepper.state)}"
        return self._response(path, follower.states, failure, stepper)

    def _check_paths(self) -> None:
        try:
            self.cell.settings.check_paths(self.cell.dimension)
        except ValueError as error:
            raise InputError(str(error)) from None
        if not self.cell.materials:
            raise InputError("no solid spans the cell, so it carries no load")

    def _prescribed_stress(self, path: LoadPath) -> np.ndarray:
        stresses = np.full(path.strain.shape, np.nan) if path.stress is None else path.stress.copy()
        for index in set(range(6)) - set(self.cell.components):
            if path.strain[:, index].any() or np.nan_to_num(stresses[:, index]).any():
                raise InputError(
                    f"the path loads {NAMES[index]}, but a 2-D cell takes only xx, yy and xy "
                    "(for a generated path, set components: plane)"
                )
            stresses[:, index] = np.nan
        return stresses

    def _response(
        self, path: LoadPath, rows: list[Macro], failure: str, stepper: Stepper
    ) -> Response:
        strain = np.reshape([row.strain for row in rows], (-1, 6))
        stress = np.reshape([row.stress for row in rows], (-1, 6))
        if stepper.elasticity is self._direct and not self.cell.periodic:
            stress[:, 3:] = 0  # the mirror images' shear stresses cancel
        if path.gradient is not None and rows:
            # The cell was stretched by U. By objectivity, F = R U only turns its stress.
            stress = turned(stress, path.gradient[: len(rows)])
        return Response(
            path.time[: len(rows)],
            strain,
            stress,
            np.array([row.plastic_work for row in rows]),
            np.array([row.viscous_loss for row in rows]),
            failure,
            stepper.state.volume_ratio_min,
            stepper.iterations,
            tuple(np.flatnonzero(np.diff([0, *(row.buckled for row in rows)])).tolist()),
        )

    def write_fields(self, file: Path) -> None:
        """Write an XDMF file for ParaView: the end of the last path, or else each unit strain."""
        if not self.cell.materials:
            raise InputError("no solid spans the cell, so it has no fields")
        if self._latest:
            self._latest.space.write_fields(file, [self._latest.snapshot()])
        else:
            elasticity = self._elasticity(sheared=False)
            elasticity.space.write_fields(file, elasticity.snapshots())


def _explained(cause: NotConverged, stress: np.ndarray, reached: Macro) -> str:
    if PORE_CLOSES in str(cause):
        largest = np.abs(reached.strain).argmax()
        return f"{cause}. The strain reached {reached.strain[largest]:.4g} in {NAMES[largest]}"
    text = f"{cause}, even in much smaller steps"
    if np.nan_to_num(stress).any():
        carried = np.abs(reached.stress).max()
        text += f". The cell cannot carry the prescribed stress; it reached {carried:.4g}"
    return text
