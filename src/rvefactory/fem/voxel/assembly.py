"""Nodal forces and mean stress of the whole cell, with the history of its material points."""

import numpy as np
from dolfinx import la
from mpi4py import MPI
from pyfftw import empty_aligned

from rvefactory.cell import Cell, Material
from rvefactory.fem.voxel.blocks import LANES
from rvefactory.fem.voxel.element import Element, unit_stiffnesses
from rvefactory.fem.voxel.grid import Grid
from rvefactory.fem.voxel.kernel import (
    STRESS,
    TOTALS,
    VOLUME,
    VOLUME_RATIO_MIN,
    Mode,
    kernel_for,
)
from rvefactory.tensors.scalar import Scalar

CACHED_BYTES = 4e6
"""A larger history is written only once an increment has converged, at the price of one more
evaluation. That halves its memory, and saves two thirds of its traffic.
"""


def element_of(cell: Cell) -> Element:
    edges = tuple(float(edge / min(cell.spacing)) for edge in cell.spacing)
    return Element(edges, cell.bbar, cell.plane == "stress")


def element_matrices(cell: Cell, elastic: np.ndarray) -> np.ndarray:
    """(..., n, n) stiffness matrices of one voxel, from (..., m, m) elastic matrices."""
    units = unit_stiffnesses(element_of(cell))
    return np.tensordot(elastic, units[np.ix_(cell.components, cell.components)], 2)


class Group:
    """This rank's voxels of one material, in blocks for its kernel."""

    def __init__(self, material: Material, grid: Grid, element: Element, mode: Mode) -> None:
        self.kernel = kernel_for(material.law, element, mode)
        self.material = material.select(slice(*np.searchsorted(material.voxels, grid.voxel_range)))
        self.count = self.material.voxels.size
        corners = grid.corners(self.material.voxels) * grid.dimension
        self.corners = self._blocks(list(corners.T), np.int32)

        values: list[Scalar] = [1.0]
        self.material.law.map_parameters(lambda _, value: values.append(value))
        self.parameters = self._blocks(values)
        self.parameters[-1:, 0, self.count % LANES or LANES :] = 0  # the lanes that pad
        layout = self.kernel.layout
        state = layout.numbers(self.material.law.initial_state()) if layout else []
        self.initial = state * len(element.points) + [0.0] * self.kernel.recalled
        self.old = self._blocks(self.initial)
        self.deferred = self.old.nbytes > CACHED_BYTES
        kept = self.old[:1] if self.deferred else self.old
        self.new = empty_aligned(kept.shape, np.float64, n=64)

    def _blocks(self, columns: list[Scalar], dtype: type = np.float64) -> np.ndarray:
        blocks = empty_aligned((-(-self.count // LANES), len(columns), LANES), dtype, n=64)
        if not any(np.ndim(column) for column in columns):
            blocks[:] = np.reshape(columns, (-1, 1))
            return blocks
        for slot, column in enumerate(columns):
            blocks[:, slot] = (
                np.resize(column, blocks[:, slot].shape) if np.ndim(column) else column
            )
        return blocks

    def reset(self) -> None:
        self.old = self._blocks(self.initial)


class Assembly:
    """Forces are derivatives of the energy summed over voxels, each of unit volume."""

    def __init__(self, cell: Cell, grid: Grid, mode: Mode) -> None:
        self.grid, self.finite, self.voxels = grid, mode == "finite", cell.labels.size
        self.groups = [Group(material, grid, element_of(cell), mode) for material in cell.materials]
        self._vectors = [grid.vector() for _ in range(3)]
        self._displacement, self._step, self._force = (vector.array for vector in self._vectors)
        self.step, self.force = self._step[: grid.size], self._force[: grid.size]
        self.displacement = self._displacement[: grid.size]
        self._uniform = np.zeros(19)
        self.gradient = self._uniform[:9].reshape(3, 3)
        """The mean displacement gradient at the start of the increment."""
        self.gradient_step = self._uniform[9:18].reshape(3, 3)
        self._lanes = np.zeros((1, TOTALS, LANES))

    def evaluate(self, dt: float = 0.0) -> np.ndarray:
        """Set `force` for the increments `step` and `gradient_step`; return the kernel's means.

        They are NaN if a voxel has turned inside out.
        """
        self._uniform[18] = dt
        self._lanes.fill(0)
        self._lanes[0, VOLUME_RATIO_MIN] = np.inf
        self._force.fill(0)
        if not self.grid.serial:
            self._vectors[1].scatter_forward()
        for group in self.groups:
            self._run(group, group.new, self._lanes)
        if not self.grid.serial:
            self._vectors[2].scatter_reverse(la.InsertMode.add)
        sums = self._lanes[0, :VOLUME_RATIO_MIN].sum(axis=1)
        if not self._lanes[0, VOLUME_RATIO_MIN].min() > 0:
            sums[:] = np.nan
        return self.grid.sum(sums) / self.voxels

    def _run(self, group: Group, new: np.ndarray, totals: np.ndarray) -> None:
        blocked = (group.corners, group.parameters, group.old, new, totals)
        group.kernel.run((*blocked, self._uniform, self._displacement, self._step, self._force))

    def volume_ratio_min(self) -> float:
        """At any point, in the last evaluation."""
        local = float(self._lanes[0, VOLUME_RATIO_MIN].min())
        return local if self.grid.serial else self.grid.comm.allreduce(local, MPI.MIN)

    def commit(self) -> None:
        """Make the last evaluation the start of the next increment."""
        for group in self.groups:
            if group.deferred:
                self._run(group, group.old, np.zeros_like(self._lanes))
            else:
                group.old, group.new = group.new, group.old
        self._displacement += self._step
        self.gradient += self.gradient_step

    def reset(self) -> None:
        self._displacement.fill(0)
        self.gradient.fill(0)
        for group in self.groups:
            group.reset()

    def history(self) -> list[np.ndarray]:
        """The arrays that hold all that was committed."""
        return [self._displacement, self.gradient, *(group.old for group in self.groups)]

    def voxel_stresses(self) -> np.ndarray:
        """(this rank's voxels, 6): each one's mean Cauchy stress, if `step` took no time."""
        self.evaluate()
        first, end = self.grid.voxel_range
        stresses = np.zeros((end - first, 6))
        for group in self.groups:
            totals = np.zeros((len(group.corners), TOTALS, LANES))
            self._run(group, group.new, totals)
            rows = totals.transpose(0, 2, 1).reshape(-1, TOTALS)[: group.count]
            stresses[group.material.voxels - first] = rows[:, STRESS] / rows[:, VOLUME, None]
        return stresses
