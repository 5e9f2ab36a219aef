"""Transforms in which a homogeneous cell's stiffness matrix is block diagonal.

Fields are (components, x, y[, z]) in single precision. A rank transforms its slab along the other
axes, trades it for a slab along y, and transforms that along x.
"""

import math

import numpy as np
import pyfftw
from scipy import fft

from rvefactory.fem.discretisation import held_axes
from rvefactory.fem.voxel.grid import Grid, even_cuts


class Transpose:
    """Moves an array between slabs along x and slabs along y."""

    def __init__(self, grid: Grid, by_x: np.ndarray) -> None:
        self.comm, self.by_x = grid.comm, by_x
        cuts = even_cuts(by_x.shape[2], grid.comm.size)
        self.rows = slice(*cuts[grid.comm.rank : grid.comm.rank + 2])
        self.by_y, self.parts = by_x, []
        if not grid.serial:
            shape = (
                len(by_x),
                grid.node_shape[0],
                self.rows.stop - self.rows.start,
                *by_x.shape[3:],
            )
            self.by_y = pyfftw.zeros_aligned(shape, by_x.dtype)
            self.parts = [
                np.split(by_x, cuts[1:-1], 2),
                np.split(self.by_y, grid.node_cuts[1:-1], 1),
            ]
            self.buffers = [
                [np.empty(part.shape, by_x.dtype) for part in side] for side in self.parts
            ]

    def move(self, source: int) -> None:
        """`source` is 0 to leave the slabs along x, and 1 to return."""
        if not self.parts:
            return
        rank, size = self.comm.rank, self.comm.size
        self.parts[1 - source][rank][:] = self.parts[source][rank]
        for shift in range(1, size):
            to, of = (rank + shift) % size, (rank - shift) % size
            sent, received = self.buffers[source][to], self.buffers[1 - source][of]
            sent[:] = self.parts[source][to]
            self.comm.Sendrecv(sent, to, recvbuf=received, source=of)
            self.parts[1 - source][of][:] = received


class Fourier:
    """For a periodic cell. From `field` to `spectrum` and back multiplies by `gain`."""

    def __init__(self, grid: Grid) -> None:
        shape, dimension = grid.node_shape, grid.dimension
        self.field = pyfftw.zeros_aligned((dimension, *grid.local_shape), np.float32)
        halved = (*self.field.shape[:-1], shape[-1] // 2 + 1)
        self.transpose = Transpose(grid, pyfftw.zeros_aligned(halved, np.complex64))
        by_x, by_y = self.transpose.by_x, self.transpose.by_y
        self.spectrum, self.gain = by_y, math.prod(shape)
        self.angles = [
            2 * np.pi * np.arange(k) / n
            for k, n in zip((shape[0], *halved[2:]), shape, strict=True)
        ]
        self.signs = np.ones(dimension)

        def plan(
            source: np.ndarray, target: np.ndarray, axes: range, direction: str
        ) -> pyfftw.FFTW:
            # Plans chosen by timing would round differently from run to run.
            flags = ["FFTW_ESTIMATE", "FFTW_DESTROY_INPUT"]
            return pyfftw.FFTW(source, target, tuple(axes), f"FFTW_{direction}", flags).execute

        local, along_x = range(1 if grid.serial else 2, dimension + 1), range(1, 2)
        self._forward = [plan(self.field, by_x, local, "FORWARD")]
        self._backward = [plan(by_x, self.field, local, "BACKWARD")]
        if not grid.serial:
            self._forward += [lambda: self.transpose.move(0), plan(by_y, by_y, along_x, "FORWARD")]
            self._backward[:0] = [
                plan(by_y, by_y, along_x, "BACKWARD"),
                lambda: self.transpose.move(1),
            ]

    def forward(self) -> None:
        for stage in self._forward:
            stage()

    def backward(self) -> None:
        for stage in self._backward:
            stage()


class SineCosine:
    """For a confined cell: sines along the axes where a component is held, cosines elsewhere."""

    def __init__(self, grid: Grid, shear: tuple[int, int] | None) -> None:
        self.held = held_axes(grid.dimension, shear)
        self.field = np.zeros((grid.dimension, *grid.local_shape), np.float32)
        self.transpose = Transpose(grid, self.field)
        self.spectrum, self.gain = self.transpose.by_y, math.prod(2 * n for n in grid.shape)
        self.angles = [np.pi * np.arange(n + 1) / n for n in grid.shape]
        self.signs = np.where(self.held.sum(axis=1) == 3, -1, 1)  # three sines bring i^3, one i

    def _along(self, field: np.ndarray, axis: int, forces: bool) -> None:
        for component, held in zip(field, self.held[:, axis], strict=True):
            lines = np.moveaxis(component, axis, 0)
            if held:
                lines[0] = lines[-1] = 0
                if len(lines) > 2:
                    lines[1:-1] = fft.dst(lines[1:-1], 1, axis=0, overwrite_x=True)
            else:
                lines[[0, -1]] *= 2 if forces else 1  # a face's node and its mirror image are one
                lines[:] = fft.dct(lines, 1, axis=0, overwrite_x=True)

    def forward(self) -> None:
        for axis in range(1, len(self.held)):
            self._along(self.field, axis, forces=True)
        self.transpose.move(0)
        self._along(self.spectrum, 0, forces=True)

    def backward(self) -> None:
        self._along(self.spectrum, 0, forces=False)
        self.transpose.move(1)
        for axis in range(1, len(self.held)):
            self._along(self.field, axis, forces=False)
