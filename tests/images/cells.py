"""Small cells and data sets for the tests of the quadtree and the image models."""

import numpy as np

from rvefactory import api
from rvefactory.cell import phase_stiffness
from rvefactory.store.datasets import ImageSet

ROCK = {"law": "elastic", "young": 16.0, "poisson": 0.22}
POROUS = {0: ROCK, 1: "void"}


def cell_of(labels, boundary="confined", phases=POROUS, **settings):
    solver = "quadtree" if np.ndim(labels) == 2 else "voxel"
    block = {"phases": phases, "boundary": boundary, "solver": solver} | settings
    return api.load_cell(block, labels=np.asarray(labels, np.uint8))


def generated(seed, microstructure, phases=POROUS, **settings):
    solver = "quadtree" if len(microstructure.get("shape", "xy")) == 2 else "voxel"
    block = {"microstructure": microstructure, "phases": phases, "seed": seed, "solver": solver}
    return api.load_cell(block | settings)


def discs(shape, centres, radius):
    x, y = np.indices(shape) + 0.5
    return np.any([np.hypot(x - a, y - b) < radius for a, b in centres], axis=0).astype(np.uint8)


def image_set(cells):
    """Each cell's labels must be 0, 1, ... in the order of its phases."""
    first = cells[0]
    phases = phase_stiffness(first.settings, first.labels.ndim)
    return ImageSet(
        labels=np.array([cell.labels for cell in cells], np.uint8),
        stiffness=np.array([api.solve_stiffness(cell).matrix for cell in cells]),
        porosity=np.array([cell.porosity for cell in cells]),
        phases=np.array(list(phases.values())),
        phase_labels=tuple(phases),
        boundary=first.settings.boundary,
        plane=first.plane,
        cell=first.settings.model_dump(mode="json"),
    )
