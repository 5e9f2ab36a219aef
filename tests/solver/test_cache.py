"""The compile cache, shared by simultaneous jobs on different processors."""

import os
import subprocess
import sys

PROGRAM = """
from rvefactory.compiling.cache import compiled

@compiled("f8(f8)")
def cube(value):
    return value**3

print(cube(2.0), sum(cube.stats.cache_misses.values()))
"""


def test_one_job_for_each_processor_compiles(tmp_path):
    (tmp_path / "job.py").write_text(PROGRAM)
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    jobs = [
        subprocess.Popen(
            [sys.executable, tmp_path / "job.py"],
            env=os.environ | processor | {"RVEFACTORY_CACHE": str(tmp_path)},
            stdout=subprocess.PIPE,
            text=True,
        )
        for processor in [{}, generic] * 3
    ]
    assert sorted(job.communicate()[0] for job in jobs) == ["8.0 0\n"] * 4 + ["8.0 1\n"] * 2
