"""The nodes of a voxel cell, split into slabs along x."""

import math
from itertools import product

import numpy as np
from mpi4py import MPI

from rvefactory.fem.ranks import Ranks


def even_cuts(length: int, parts: int) -> np.ndarray:
    return length * np.arange(parts + 1) // parts


class Grid:
    """Nodes are numbered like a flattened array. In a periodic cell the numbers wrap around.

    A rank owns a run of node planes and the voxels just beyond each; the next plane is its ghost.
    """

    def __init__(self, shape: tuple[int, ...], periodic: bool, comm: MPI.Comm) -> None:
        self.shape, self.periodic, self.dimension = shape, periodic, len(shape)
        # Slabs, of nodes and of frequencies, need a plane for each rank.
        # With fewer, every rank solves the whole cell.
        self.comm = comm if min(shape[0], shape[1] // 2) >= comm.size else MPI.COMM_SELF
        self.node_shape = tuple(length + (not periodic) for length in shape)
        rank, ranks = self.comm.rank, self.comm.size
        self.serial = ranks == 1

        cuts = even_cuts(shape[0], ranks)
        self.voxel_range = cuts[rank : rank + 2] * math.prod(shape[1:])
        self.node_cuts = np.append(cuts[:-1], self.node_shape[0])
        self.first_plane, end = self.node_cuts[rank : rank + 2].tolist()
        self.local_shape = (end - self.first_plane, *self.node_shape[1:])
        self.size = math.prod(self.local_shape) * self.dimension
        """The unknowns that this rank owns."""

        self.ranks = Ranks(self.comm)
        self._plane = math.prod(self.node_shape[1:]) * self.dimension
        self._previous = (rank - 1) % ranks if periodic or rank > 0 else MPI.PROC_NULL
        self._next = (rank + 1) % ranks if periodic or rank < ranks - 1 else MPI.PROC_NULL
        self.ghosts = 0 if self.serial or self._next == MPI.PROC_NULL else self._plane
        """The entries that follow them in a vector."""

    def fetch_ghosts(self, vector: np.ndarray) -> None:
        if not self.serial:
            first, ghosts = vector[: self._plane], vector[self.size :]
            self.comm.Sendrecv(first, self._previous, recvbuf=ghosts, source=self._next)

    def return_ghosts(self, vector: np.ndarray) -> None:
        """Add them to the entries that they stand for."""
        if not self.serial:
            added = np.zeros(self._plane)
            ghosts = vector[self.size :]
            self.comm.Sendrecv(ghosts, self._next, recvbuf=added, source=self._previous)
            vector[: self._plane] += added

    def corners(self, voxels: np.ndarray) -> np.ndarray:
        """(voxels, 2^d) local node numbers, for voxels that this rank owns."""
        planes = self.local_shape[0] + bool(self.ghosts)
        nodes = np.arange(planes * math.prod(self.local_shape[1:]), dtype=np.int32)
        nodes = np.pad(nodes.reshape(planes, *self.local_shape[1:]), (0, 1), mode="wrap")
        lengths = (np.diff(self.voxel_range)[0] // math.prod(self.shape[1:]), *self.shape[1:])
        windows = product(*([slice(0, length), slice(1, length + 1)] for length in lengths))
        local = voxels - self.voxel_range[0]
        return np.stack([nodes[window].ravel()[local] for window in windows], axis=1)
