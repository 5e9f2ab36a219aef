"""Rough costs of one sample, from rates that were measured on one core."""

import math
from dataclasses import dataclass

import numpy as np

from rvefactory.config import generators
from rvefactory.config.cell import CellSettings
from rvefactory.microstructure import particles


@dataclass(frozen=True)
class Rates:
    """For each node of a cell, which is one for each voxel."""

    stiffness: float
    """Core-seconds."""
    small: float
    """Core-seconds for a row of a path at small strain."""
    finite: float
    memory: int
    """Bytes."""


RATES = {
    ("quadtree", 2): Rates(2e-7, math.nan, math.nan, 1000),
    ("voxel", 2): Rates(4e-6, 1e-6, 1.8e-6, 1000),
    ("voxel", 3): Rates(3e-5, 1e-6, 1.8e-6, 5000),
    ("dolfinx", 2): Rates(2e-5, 1e-5, 1.2e-5, 5000),
    ("dolfinx", 3): Rates(2e-4, 2.5e-5, 3e-5, 20_000),
}
"""By solver and dimension."""
MESHING = {2: 1.5e-5, 3: 3e-5}
"""Core-seconds for each node, to mesh a generator's shapes and take their picture."""
NODES_AROUND = 1100
"""The nodes that a circle or a sphere adds to a mesh, whatever its radius."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    bytes: int
    memory_mb: int
    """To solve it, beyond the libraries."""


def stiffness_cost(cell: CellSettings, shape: tuple[int, ...], nodes: int) -> Cost:
    """`shape` is that of the cell's voxels, or of its mesh's picture."""
    rates = RATES[str(cell.solver), len(shape)]
    seconds = nodes * (rates.stiffness + (MESHING[len(shape)] if cell.mesh else 0))
    return Cost(0.005 + seconds, 500 + math.prod(shape) // 30, nodes * rates.memory // 2**20)


def path_cost(cell: CellSettings, shape: tuple[int, ...], nodes: int, rows: float) -> Cost:
    rates = RATES[str(cell.solver), len(shape)]
    seconds = rows * (3e-4 + nodes * getattr(rates, cell.kinematics))
    return Cost(seconds, int(120 * rows), nodes * rates.memory // 2**20)


def nodes_of_mesh(source: generators.Source, size: float, order: int) -> int:
    """About how many the mesh of a generator's shapes has, without making it."""
    if isinstance(source, generators.Mix):
        return max(nodes_of_mesh(member, size, order) for member in source.mix)
    assert isinstance(source, generators.Block | generators.Particles)
    along = [order * math.ceil(edge / size) + 1 for edge in source.shape]
    if isinstance(source, generators.Block):
        return math.prod(along)
    if source.count:
        count = sum(source.count) / 2
    else:
        count = len(particles.place(source, np.random.default_rng(0)).shapes)
    layers = along["xyz".index(source.axis)] if isinstance(source, generators.Fibres) else 1
    return round(math.prod(along) + count * NODES_AROUND * layers)
