"""The nodes of a voxel cell, split into slabs along x, on a DOLFINx index map."""

import math
from itertools import product

import numpy as np
from dolfinx import common, la
from mpi4py import MPI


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

        plane = math.prod(self.node_shape[1:])
        has_ghosts = ranks > 1 and (periodic or rank < ranks - 1)
        ghosts = end % self.node_shape[0] * plane + np.arange(plane * has_ghosts)
        owners = np.full(ghosts.size, (rank + 1) % ranks, np.int32)
        self.index_map = common.IndexMap(self.comm, math.prod(self.local_shape), ghosts, owners, 0)

    def vector(self) -> la.Vector:
        return la.vector(self.index_map, self.dimension)

    def corners(self, voxels: np.ndarray) -> np.ndarray:
        """(voxels, 2^d) local node numbers, for voxels that this rank owns."""
        planes = self.local_shape[0] + bool(self.index_map.num_ghosts)
        nodes = np.arange(planes * math.prod(self.local_shape[1:]), dtype=np.int32)
        nodes = np.pad(nodes.reshape(planes, *self.local_shape[1:]), (0, 1), mode="wrap")
        lengths = (np.diff(self.voxel_range)[0] // math.prod(self.shape[1:]), *self.shape[1:])
        windows = product(*([slice(0, length), slice(1, length + 1)] for length in lengths))
        local = voxels - self.voxel_range[0]
        return np.stack([nodes[window].ravel()[local] for window in windows], axis=1)

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Add over the ranks, in place."""
        if not self.serial:
            self.comm.Allreduce(MPI.IN_PLACE, values)
        return values

    def dot(self, first: np.ndarray, second: np.ndarray) -> float:
        local = float(first @ second)
        return local if self.serial else float(self.sum(np.array([local]))[0])

    def gather(self, local: np.ndarray) -> np.ndarray:
        """Every rank's rows, end to end, on every rank."""
        return local if self.serial else np.concatenate(self.comm.allgather(local))


def held_axes(dimension: int, shear: tuple[int, int] | None) -> np.ndarray:
    """[c, a]: is the fluctuation's component c zero on the faces normal to axis a?

    These are the supports of a confined cell: rollers, or under the shear of two axes the mixed
    uniform conditions. Both are what a periodic cell made of mirror images would impose.
    """
    return np.eye(dimension, dtype=bool) ^ np.isin(np.arange(dimension), shear or ())
