"""Build a conda environment once: `create.py FILE.yaml PREFIX`. Runs on the system's Python."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

INSTALL_MICROMAMBA = """
import asyncio, sys, rattler
async def main():
    virtual = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], ["micromamba"], virtual_packages=virtual)
    await rattler.install(records, sys.argv[1], show_progress=False)
asyncio.run(main())
"""


def run(command: list, lock: int) -> None:
    # The child holds the lock too, so an installer that outlives us still keeps others out.
    subprocess.run([str(word) for word in command], check=True, pass_fds=[lock])


def conda_client(home: Path, lock: int) -> str:
    """The first of micromamba, mamba and conda on the path, or a micromamba installed in `home`."""
    for name in ("micromamba", "mamba", "conda"):
        client = shutil.which(name)
        if client:
            return client
    if not (home / ".complete").exists():
        print("envs/run: no conda client found; installing micromamba")
        shutil.rmtree(home, ignore_errors=True)
        with tempfile.TemporaryDirectory() as scratch:
            python = Path(scratch, "bin", "python")
            run([sys.executable, "-m", "venv", scratch], lock)
            run([python, "-m", "pip", "install", "--quiet", "py-rattler"], lock)
            run([python, "-c", INSTALL_MICROMAMBA, home], lock)
        (home / ".complete").touch()
    return str(home / "bin" / "micromamba")


def create(description: Path, prefix: Path) -> None:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / "install.lock").open("w") as lock_file:
        lock = lock_file.fileno()
        print(f"envs/run: building {prefix} from {description.name} (once; a few minutes)")
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (prefix / ".complete").exists():
            return
        client = conda_client(prefix.parent / "micromamba", lock)
        shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
        # Clients write pip's requirements beside the description, so hand them a copy.
        with tempfile.TemporaryDirectory() as scratch:
            copy = shutil.copy(description, scratch)
            run([client, "env", "create", "--prefix", prefix, "--file", copy], lock)
        # Byte code is not written later where the folder is read-only, which triples start-up.
        # A few packages ship files that do not compile, so the exit status means nothing.
        subprocess.run(
            [str(prefix / "bin" / "python"), "-m", "compileall", "-qq", "-j0", str(prefix / "lib")],
            stderr=subprocess.DEVNULL,
            check=False,
        )
        (prefix / ".complete").touch()


if __name__ == "__main__":
    os.environ["PYTHONNOUSERSITE"] = "1"  # or pip counts the user's packages as installed
    os.environ.pop("PYTHONPATH", None)
    # As variables, since older clients' `env create` has no such options.
    os.environ.update(
        CONDA_ALWAYS_YES="true", MAMBA_ALWAYS_YES="true", CONDA_CHANNELS="conda-forge"
    )
    try:
        create(Path(sys.argv[1]), Path(sys.argv[2]))
    except subprocess.CalledProcessError as error:
        sys.exit(f"envs/run: {error.cmd[0]} failed (see above). Run the command again to retry.")
