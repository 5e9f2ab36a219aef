"""Many jobs that start at once on one compile cache: `python crowd.py JOBS` prints JSON.

A thousand interpreters would not fit in memory, so the jobs are forks of one that has imported the
libraries, but none of our compiled code. Each solves a small finite-strain cell.
"""

import gc
import json
import multiprocessing
import sys
import time

import dolfinx  # noqa: F401
import numba
import numpy as np
import pyfftw  # noqa: F401
import scipy.linalg  # noqa: F401
from numba.core import event

from rvefactory import api

J2 = {"law": "j2", "young": {"mean": 3000, "kappa": 2}, "poisson": 0.45, "yield_stress": 50}


def job(cell, start, results):
    start.wait()
    with event.install_recorder("numba:compile") as compilations:
        stress = api.simulate(cell, np.outer([1, 2, 3], [0.01, 0, 0, 0.01, 0, 0])).stress
    results.put((time.process_time(), bool(compilations.buffer), stress.tobytes()))


if __name__ == "__main__":
    jobs, context = int(sys.argv[1]), multiprocessing.get_context("fork")
    cell = api.load_cell({"microstructure": {"shape": [4] * 3}, "phases": {0: J2}})
    numba.njit(lambda values: values.sum())(np.ones(1))  # numba finishes importing itself here
    gc.freeze()  # or the collector makes each fork copy every page
    start, results = context.Event(), context.Queue()
    forks = [context.Process(target=job, args=(cell, start, results)) for _ in range(jobs)]
    for fork in forks:
        fork.start()
    start.set()
    seconds, compiled, stresses = zip(*(results.get(timeout=900) for _ in forks), strict=True)
    summary = {"median": np.median(seconds), "longest": max(seconds), "compiled": sum(compiled)}
    print(json.dumps(summary | {"answers": len(set(stresses))}))
