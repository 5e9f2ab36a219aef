"""envs/run, with a stand-in for the conda client that installs nothing."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

CLIENT = """#!/bin/sh
prefix=$4
[ ! -e "$prefix" ] || exit 1
echo installing
echo >>"$RVEFACTORY_CACHE/installs"
mkdir -p "$prefix/bin"
while [ -e "$RVEFACTORY_CACHE/slow" ]; do sleep 0.05; done
printf '#!/bin/sh\\npwd\\n' >"$prefix/bin/where"
chmod +x "$prefix/bin/where"
cp "$prefix/bin/where" "$prefix/bin/python"
"""


@pytest.fixture
def start(tmp_path):
    """Starts `envs/run where`, and returns once some install is under way or done."""
    shutil.copytree(Path(__file__).parents[1] / "envs", tmp_path / "my project" / "envs")
    (tmp_path / "micromamba").write_text(CLIENT)
    (tmp_path / "micromamba").chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "RVEFACTORY_CACHE": str(tmp_path)}

    def start():
        job = subprocess.Popen(
            [tmp_path / "my project" / "envs" / "run", "where"],
            cwd=tmp_path,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        while not list(tmp_path.glob("envs/cpu-*/bin")) and job.poll() is None:
            time.sleep(0.02)
        return job

    return start


def test_two_first_calls_install_once(start, tmp_path):
    (tmp_path / "slow").touch()
    jobs = [start(), start()]
    time.sleep(0.5)
    (tmp_path / "slow").unlink()
    assert [job.communicate()[0] for job in jobs] == [f"{tmp_path}\n"] * 2
    assert (tmp_path / "installs").read_text() == "\n"


def test_an_interrupted_install_starts_again(start, tmp_path):
    (tmp_path / "slow").touch()
    killed = start()
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()
    (tmp_path / "slow").unlink()
    assert start().communicate()[0] == f"{tmp_path}\n"
    assert (tmp_path / "installs").read_text() == "\n\n"


def test_an_edited_description_builds_a_new_environment(start, tmp_path):
    start().communicate()
    with (tmp_path / "my project" / "envs" / "cpu.yaml").open("a") as description:
        description.write("      - six\n")
    start().communicate()
    assert len(list(tmp_path.glob("envs/cpu-*/.complete"))) == 2
