"""CPU time to generate and to read inputs, small and large: python benchmarks/inputs.py"""

import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile

from rvefactory import loading, microstructure
from rvefactory.config.loading import RandomWalk
from rvefactory.config.microstructure import Microstructure
from rvefactory.config.reading import validate

PORES = {"fraction": 0.2, "radius": [8, 25]}
FIELD = {"generator": "gaussian_field", "fraction": 0.2}
GENERATED = [
    *({"generator": name, **PORES} for name in ("circles", "ellipses", "irregular")),
    FIELD,
]


def report(name, call, *arguments):
    """The median of up to 20 calls, or of as many as fit in a second."""
    times = []
    while len(times) < 20 and sum(times[1:]) < 1:
        start = time.process_time()
        call(*arguments)
        times.append(time.process_time() - start)
    print(f"{name:48}{1e3 * np.median(times[1:]):10.2f} ms")


def main(scratch):
    rng = np.random.default_rng(0)
    cases = [kind | {"shape": [edge] * 2} for kind in GENERATED for edge in (255, 2048)]
    for edge in (32, 128):
        cases.append({"generator": "spheres", "shape": [edge] * 3, "fraction": 0.3, "radius": 4})
        cases.append({"generator": "voronoi", "shape": [edge] * 3, "grains": edge**3 // 1000})
        cases.append(
            {"generator": "fibres", "shape": [1, 4 * edge, 4 * edge], "fraction": 0.6, "radius": 8}
        )
    for case in cases:
        name = f"{case['generator']} {case['shape']}"
        report(name, microstructure.build, validate(Microstructure, case), rng)
    scan = microstructure.build(validate(Microstructure, FIELD | {"shape": [256] * 3}), rng).labels
    tifffile.imwrite(scratch / "scan.tif", scan)
    for case in ({"coarsen": 4}, {"crops": [128, 128]}):
        settings = validate(Microstructure, {"file": "scan.tif", **case}, scratch)
        report(f"a 256^3 stack, {case}", microstructure.build, settings, rng)
    report("a random walk", loading.build, RandomWalk(), rng)
    for rows in (100, 100_000):
        header = "eps_xx,eps_yy,eps_zz"
        np.savetxt(scratch / "path.csv", rng.random((rows, 3)) / 20, "%.10g", ",", header=header)
        report(f"a CSV path of {rows} rows", loading.read_path, scratch / "path.csv")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
