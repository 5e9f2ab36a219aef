"""A throwaway Slurm cluster of two nodes, both on this host, with one dummy GPU.

Its daemons and jobs live in network and process namespaces of their own. So they reach nothing but
their own loopback, and they all end with one process: by `Cluster.stop`, or with its parent.
"""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import psutil

PATH = f"{os.environ['PATH']}:/usr/sbin"
PROGRAMS = ("slurmctld", "slurmd", "sbatch", "munged", "unshare", "nsenter", "ip")

KEEPER = "setpriv --pdeathsig KILL unshare --net --pid --kill-child --mount-proc"

CONFIGURATION = """\
ClusterName=throwaway
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MpiDefault=none
KillWait=2
MinJobAge=86400
ReturnToService=2
GresTypes=gpu
NodeName=DEFAULT CPUs={cpus} RealMemory=32000
NodeName=one NodeAddr=127.0.0.1 NodeHostname={host} Port=7001
NodeName=two NodeAddr=127.0.0.1 NodeHostname={host} Port=7002 Gres=gpu:1
PartitionName=cpu Nodes=one,two Default=YES
PartitionName=gpu Nodes=two
"""

START = """\
set -e
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # Slurm resolves no name on a host that has only 127.0.0.1
munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" \
    --pid-file="$PWD/munged.pid" --seed-file="$PWD/munge.seed" --log-file="$PWD/munged.log"
slurmctld -D &
slurmd -D -N one &
slurmd -D -N two &
touch started
wait
"""


def unavailable():
    """Why the cluster cannot run here; empty where it can."""
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=PATH)]:
        return f"needs slurm-wlm, munge and iproute2 ({', '.join(missing)} not found)"
    if os.geteuid() != 0:
        return "Slurm's daemons need root"
    if subprocess.run(["unshare", "--net", "--pid", "--fork", "--mount-proc", "true"]).returncode:
        return "namespaces cannot be created here"
    return ""


def wait_until(condition, seconds=120):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up after {seconds} s")
        time.sleep(0.05)
    return value


class Cluster:
    def __init__(self, folder: Path, cpus_per_node=1):
        for name in ("state", "bin"):
            (folder / name).mkdir(parents=True)
        configuration = folder / "slurm.conf"
        host = socket.gethostname().partition(".")[0]
        configuration.write_text(CONFIGURATION.format(host=host, folder=folder, cpus=cpus_per_node))
        (folder / "gres.conf").write_text("NodeName=two Name=gpu File=/dev/null\n")
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        # Snakemake's job step drops SLURM_CONF, which a real site does not need.
        srun = folder / "bin" / "srun"
        srun.write_text(
            f'#!/bin/sh\nSLURM_CONF="{configuration}" exec {shutil.which("srun")} "$@"\n'
        )
        srun.chmod(0o755)
        self.variables = {"SLURM_CONF": str(configuration), "PATH": f"{srun.parent}:{PATH}"}
        with (folder / "daemons.log").open("w") as log:
            self.keeper = subprocess.Popen(
                [*KEEPER.split(), "bash", "-c", START],
                cwd=folder,
                env=os.environ | self.variables,
                stdout=log,
                stderr=log,
            )
        self.enter = ["nsenter", f"--net=/proc/{self.keeper.pid}/ns/net"]
        try:
            wait_until((folder / "started").exists, 30)
            wait_until(lambda: self.ask("sinfo", "-hNp", "cpu", "-o", "%t") == ["idle"] * 2, 60)
        except TimeoutError:
            self.stop()
            raise

    def ask(self, *command):
        """The lines that a Slurm command prints."""
        environment = os.environ | self.variables
        done = subprocess.run(
            [*self.enter, *command], env=environment, capture_output=True, text=True
        )
        return done.stdout.splitlines()

    def processes(self):
        return psutil.Process(self.keeper.pid).children(recursive=True)

    def stop(self):
        self.keeper.kill()
        self.keeper.wait()
