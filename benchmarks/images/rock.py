"""A rock model on the slices of another scan: python benchmarks/images/rock.py MODEL SCAN

The model is that of the `rock` study in studies.yaml. The scan has solid 0 and pores 255.
"""

import sys

import numpy as np

from rvefactory import api, surrogates
from rvefactory.surrogates.images import predict_labels

CELL = {
    "phases": {0: {"law": "elastic", "young": 16, "poisson": 0.22}, 255: "void"},
    "boundary": "confined",
}

scan = api.load_cell(CELL | {"microstructure": {"file": sys.argv[2]}}).labels
slices = np.concatenate([np.moveaxis(scan, axis, 0) for axis in range(3)])
solved = [api.stiffness(CELL | {"solver": "quadtree"}, each).constants() for each in slices]
expected = np.array([constants["young"] for constants in solved])
found = predict_labels(surrogates.load(sys.argv[1]), (slices > 0).astype(np.uint8)).values["young"]
errors = (abs(found - expected)[expected > 0.16] / expected[expected > 0.16]) * 100
r2 = 1 - np.mean((found - expected) ** 2) / expected.var()
print(f"{len(slices)} slices: R2 {r2:.3f}")
print(f"mean error {errors.mean():.1f} %, worst {errors.max():.0f} %")
