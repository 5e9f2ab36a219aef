"""Sums and other reductions over the ranks that share a cell."""

import numpy as np
from mpi4py import MPI


class Ranks:
    """One rank alone makes no MPI call."""

    def __init__(self, comm: MPI.Comm) -> None:
        self.comm, self.serial = comm, comm.size == 1

    def sum(self, values: np.ndarray) -> np.ndarray:
        """In place."""
        if not self.serial:
            self.comm.Allreduce(MPI.IN_PLACE, values)
        return values

    def dot(self, first: np.ndarray, second: np.ndarray) -> float:
        local = float(first @ second)
        return local if self.serial else float(self.sum(np.array([local]))[0])

    def min(self, value: float) -> float:
        return value if self.serial else self.comm.allreduce(value, MPI.MIN)

    def largest(self, values: np.ndarray) -> float:
        """In size."""
        return -self.min(float(min(values.min(initial=0), -values.max(initial=0))))

    def gather(self, local: np.ndarray) -> np.ndarray:
        """Every rank's rows, end to end, on every rank."""
        return local if self.serial else np.concatenate(self.comm.allgather(local))
