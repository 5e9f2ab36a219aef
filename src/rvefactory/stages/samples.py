"""One sample of a stream: from its id to its solution."""

import time
import zlib
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rvefactory import loading, microstructure
from rvefactory.api import solve_stiffness
from rvefactory.cell import Cell, build_cell, phase_stiffness, plane_of
from rvefactory.config.microstructure import Crops, File
from rvefactory.config.stream import Stream
from rvefactory.errors import SolverError, UserError
from rvefactory.store.chunks import Sample, walk_sample
from rvefactory.store.datasets import REST
from rvefactory.store.hashing import digest, fingerprint

if TYPE_CHECKING:
    from mpi4py.MPI import Comm


def generator(stream: Stream, id: str, *seeds: int) -> np.random.Generator:
    """It depends on nothing about the job, so a sample is the same in any chunk."""
    return np.random.default_rng([stream.seed, zlib.crc32(stream.name.encode()), int(id), *seeds])


class Walks:
    """Loading paths through one cell, whose mesh and factorisation they share."""

    def __init__(self, stream: Stream, comm: "Comm") -> None:
        from rvefactory.fem import CellSolver

        self.stream, self.comm = stream, comm
        self.cell = build_cell(stream.cell)
        self.solver = CellSolver(self.cell, comm)

    def path(self, id: str) -> loading.LoadPath:
        assert self.stream.loading is not None
        path = loading.build(self.stream.loading, generator(self.stream, id))
        return loading.refine(path, self.stream.refine) if self.stream.refine > 1 else path

    def effort(self, id: str) -> int:
        return len(self.path(id).time)

    def solve(self, id: str) -> Sample:
        path = self.path(id)
        start = time.process_time()
        response = self.solver.simulate(path)
        return walk_sample(id, id, response, (time.process_time() - start) * self.comm.size)

    def shared(self, id: str) -> dict[str, Any]:
        settings = self.stream.cell
        components = self.cell.components
        stiffness = np.zeros((6, 6))
        stiffness[np.ix_(components, components)] = self.solver.stiffness().matrix
        return {
            "stiffness": stiffness.tolist(),
            "young_mean": self.cell.young_mean,
            "kinematics": settings.kinematics,
            "rate_dependent": settings.rate_dependent,
            "relaxation_times": settings.relaxation_times,
            "plane": self.cell.plane or "",
        }


class Images:
    """The stiffness of one microstructure after another."""

    def __init__(self, stream: Stream, comm: "Comm", sources: dict[str, File]) -> None:
        """`sources` has, by id, the settings that read each of the user's images."""
        self.stream, self.comm, self.sources = stream, comm, sources

    @cached_property
    def labels(self) -> list[int]:
        """Of the listed phases. The phase `rest`, if there is one, comes after them."""
        return sorted(label for label in self.stream.cell.phases if isinstance(label, int))

    def cell(self, id: str) -> tuple[Cell, str, int]:
        """With its name, and the group of near copies that it belongs to."""
        settings = self.stream.cell
        if self.stream.of_files:
            source = self.sources[id]
            voxels = microstructure.build(source, np.random.default_rng(0))
            if digest(fingerprint(source.model_dump())) != id:
                raise UserError(f"{source.file} changed after this job was planned. Run again")
            return build_cell(settings, voxels), id, 0
        rng = generator(self.stream, id, settings.seed)
        drawn, name, group = settings.microstructure, id, int(id)
        if isinstance(drawn, Crops):
            window = microstructure.window(drawn, rng, self.stream.name)
            drawn, name, group = window.source, window.name, window.group
        elif isinstance(drawn, File):
            name = drawn.file.name
        built = microstructure.build(drawn, rng) if drawn else None
        # The very first sample has the cell's own random fields, as `rvefactory stiffness` does.
        first = (self.stream.seed, self.stream.name, int(id)) == (0, "train", 0)
        return build_cell(settings, built, None if first else int(rng.integers(2**62))), name, group

    def effort(self, id: str) -> int:
        return 1

    def solve(self, id: str) -> Sample:
        cell, name, group = self.cell(id)
        start = time.process_time()
        try:
            matrix, failure = solve_stiffness(cell, self.comm).matrix, ""
        except SolverError as error:
            matrix, failure = np.full((3 * cell.labels.ndim - 3,) * 2, np.nan), str(error)
        values = {
            "name": name,
            "group": group,
            "shape": np.array(cell.labels.shape),
            "spacing": np.array(cell.spacing, float),
            "stiffness": matrix,
            "porosity": cell.porosity,
            "islands": cell.islands,
            "failure": failure,
            "seconds": (time.process_time() - start) * self.comm.size,
        }
        packed = zlib.compress(self._phase_indices(cell.labels).tobytes(), 1)
        return Sample(id, values, {"labels": np.frombuffer(packed, np.uint8)})

    def _phase_indices(self, labels: np.ndarray) -> np.ndarray:
        kind = np.min_scalar_type(len(self.stream.cell.phases) - 1)
        indices = np.full(labels.shape, len(self.stream.cell.phases) - 1, kind)
        for index, label in enumerate(self.labels):
            np.copyto(indices, index, where=labels == label)
        return indices

    def shared(self, id: str) -> dict[str, Any]:
        """`id` is any sample: only a sample tells the dimension."""
        settings = self.stream.cell
        dimension = self.cell(id)[0].labels.ndim
        matrices = phase_stiffness(settings, dimension)
        order = [*self.labels, *({"rest"} & set(settings.phases))]
        return {
            "phases": [matrices[label].tolist() for label in order],
            "phase_labels": [REST if label == "rest" else label for label in order],
            "boundary": settings.boundary,
            "plane": plane_of(settings, dimension) or "",
        }
