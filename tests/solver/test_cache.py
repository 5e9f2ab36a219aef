"""The compile cache, shared by simultaneous jobs on different processors."""

import os
import subprocess
import sys

import numpy as np
from solver.cells import FIELD, J2, error

GENERIC = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
PROGRAM = """
from rvefactory.compiling.cache import compiled

@compiled("f8(f8)")
def cube(value):
    return value**3

print(cube(2.0), sum(cube.stats.cache_misses.values()))
"""


def test_one_job_for_each_processor_compiles(tmp_path):
    (tmp_path / "job.py").write_text(PROGRAM)
    jobs = [
        subprocess.Popen(
            [sys.executable, tmp_path / "job.py"],
            env=os.environ | processor | {"RVEFACTORY_CACHE": str(tmp_path)},
            stdout=subprocess.PIPE,
            text=True,
        )
        for processor in [{}, GENERIC] * 3
    ]
    assert sorted(job.communicate()[0] for job in jobs) == ["8.0 0\n"] * 4 + ["8.0 1\n"] * 2


def test_a_processor_with_narrower_vectors_gives_the_same_stress():
    cell = {"microstructure": {"shape": [3, 5, 3]}, "phases": {0: J2 | FIELD}}
    call = f"api.simulate({cell}, [[0.03, 0, 0, 0.01, 0, 0], [0, 0, 0, 0.02, 0, 0]])"
    command = [sys.executable, "-c", f"from rvefactory import api; print(*{call}.stress.flat)"]
    own, generic = (
        np.array(subprocess.check_output(command, env=os.environ | processor).split(), float)
        for processor in ({}, GENERIC)
    )
    assert error(generic, own) < 1e-5
