"""A scan's stiffness beside that of its slices: python benchmarks/images/slices.py SCAN

The scan is a stack with solid 0 and pores 255.
"""

import sys

import numpy as np

from rvefactory import api

CELL = {
    "phases": {0: {"law": "elastic", "young": 1, "poisson": 0.22}, 255: "void"},
    "boundary": "periodic",
}


def relative_stiffness(labels: np.ndarray) -> float:
    cell = CELL | {"solver": "quadtree" if labels.ndim == 2 else "voxel"}
    solid = np.zeros((1,) * labels.ndim, int)
    return api.stiffness(cell, labels).matrix[0, 0] / api.stiffness(cell, solid).matrix[0, 0]


if __name__ == "__main__":
    scan = api.load_cell(CELL | {"microstructure": {"file": sys.argv[1]}}).labels
    median = np.median([relative_stiffness(plane) for plane in np.moveaxis(scan, 2, 0)])
    print(f"C11 over the solid's: {relative_stiffness(scan):.3f}; median slice: {median:.3f}")
