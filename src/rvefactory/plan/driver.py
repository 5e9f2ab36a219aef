"""What the Snakefile asks: which results are wanted, and how each job is started.

A Slurm job reads the Snakefile again. It plans nothing, and looks up its frozen task.
"""

import os
import shlex
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from rvefactory.config.reading import read_settings
from rvefactory.config.resources import Site
from rvefactory.errors import InputError, UserError
from rvefactory.plan import links
from rvefactory.plan.tasks import Request, Task, read_for_scheduling, task_file, write_task
from rvefactory.store.files import RECORD, RUNS, STORE, write_json
from rvefactory.store.hashing import PACKAGE, digest
from rvefactory.store.provenance import git_state

if TYPE_CHECKING:
    from rvefactory.plan.planner import Plan

DEFAULT_CONFIG = Path("config/config.yaml")
RUN_VARIABLE = "RVEFACTORY_RUN"
SITE_VARIABLE = "RVEFACTORY_SITE"
GPU_ENVIRONMENT = "gpu-environment"
IN_CUDA = "RVEFACTORY_ENV=cuda envs/run"
# `module` is a shell function, which a job does not inherit where sh is dash. This is its body.
TRANSPORT = 'MPIR_CVAR_CH4_NETMOD="${MPIR_CVAR_CH4_NETMOD:-ofi}"'
"""MPICH's default, UCX, has addresses so long that Slurm's PMI sometimes garbles them."""
LOAD_MODULES = (
    'set +u; eval "$("${{LMOD_CMD:-${{MODULES_CMD:-modulecmd}}}}" bash load {} || echo false)"'
)


def lock_store() -> FileLock:
    """Unlike Snakemake's lock, this one ends with its process, even one that is killed."""
    STORE.mkdir(parents=True, exist_ok=True)
    lock = FileLock(STORE / ".lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError("the workflow is running in this folder. Wait for it, or stop it") from None
    return lock


class Driver:
    def __init__(self, workflow: Any) -> None:
        self.site: Site | None = None
        self.plan: Plan | None = None
        self.cores: int = workflow.resource_settings.cores or 1
        if workflow.is_main_process:
            self.plan = self._plan(workflow.config_settings)
            self.run = self.plan.run
        else:
            self.run = os.environ[RUN_VARIABLE]
            self.site = Site.model_validate_json(os.environ[SITE_VARIABLE])
        self.folder = RUNS / self.run
        self.task = cache(self._task)

    def _plan(self, given: Any) -> "Plan":
        from rvefactory.plan.planner import Plan

        if len(given.configfiles) > 1 or set(given.config) - {"site"}:
            raise InputError("give one --configfile, and no --config: settings come from one file")
        if "site" in given.config:
            self.site = read_settings(Site, Path(given.config["site"]))
        config = Path(given.configfiles[0]) if given.configfiles else DEFAULT_CONFIG
        plan = Plan(config, self.site.ranks if self.site else self.cores)
        for task in plan.pending:
            task.request = self.granted(task.request)
        return plan

    def granted(self, request: Request) -> Request:
        if self.site:
            return replace(request, gpu=request.gpu and bool(self.site.gpu_partition))
        return replace(request, ranks=min(request.ranks, self.cores), gpu=False)

    def _task(self, stage: str, key: str, chunk: str = "") -> Task:
        output = str(STORE / stage / key / (f"{chunk}.h5" if chunk else RECORD))
        if self.plan:
            return self.plan.tasks[output]
        return read_for_scheduling(task_file(self.run, output))

    def targets(self) -> list[str]:
        """Every stage's record, and a marker for each study whose links will have to change."""
        if not self.plan:
            return []
        unfinished = {task.folder for task in self.plan.pending}
        stale = [
            str(self.folder / "published" / digest(name))
            for name, own in self.plan.links.items()
            if not links.is_current(name, own)
            or unfinished & set(map(links.stage_folder, own.values()))
        ]
        records = [task.output for task in self.plan.tasks.values() if task.stage != "simulate"]
        again = {file for task in self.plan.pending for file in self._again(task)}
        return [*records, *again, *stale]

    def _again(self, task: Task) -> list[str]:
        """Snakemake takes an existing record for a result, unless a new input comes before it."""
        return [str(self.folder / "again")] if self.plan and Path(task.output).exists() else []

    def published_inputs(self, wildcards: Any) -> list[str]:
        assert self.plan
        own = next(own for name, own in self.plan.links.items() if digest(name) == wildcards.name)
        return sorted({str(links.stage_folder(target) / RECORD) for target in own.values()})

    def start(self, jobs: list[Any]) -> None:
        """Freeze the plan. From here on, nothing reads the config."""
        assert self.plan
        self._lock = lock_store()
        git = git_state()
        for output in {str(file) for job in jobs for file in job.output} & set(self.plan.tasks):
            write_task(self.run, replace(self.plan.tasks[output], git=git))
        frozen = {
            "config": os.path.relpath(self.plan.config),
            "identities": {label: asdict(each) for label, each in self.plan.identities.items()},
            "links": {
                name: {link: str(target) for link, target in own.items()}
                for name, own in self.plan.links.items()
            },
        }
        write_json(self.folder / "plan.json", frozen)
        os.environ[RUN_VARIABLE] = self.run
        os.environ.setdefault("PETSC_OPTIONS", "-no_signal_handler")  # scancel is not a crash
        os.environ[SITE_VARIABLE] = self.site.model_dump_json() if self.site else ""
        self.publish()

    def publish(self) -> None:
        assert self.plan
        for name, own in self.plan.links.items():
            links.publish(name, own)

    def inputs(self, stage: str) -> Callable[[Any], list[str]]:
        def inputs(wildcards: Any) -> list[str]:
            task = self.task(stage, *wildcards)
            before = [] if task.done else self._again(task) + self.environment(task.request)
            return task.inputs + before

        return inputs

    def environment(self, request: Request) -> list[str]:
        """Compute nodes have no network, so a local job builds the GPU's environment first."""
        separate = request.gpu and self.site and self.site.gpu_environment == "cuda"
        return [str(self.folder / GPU_ENVIRONMENT)] if separate else []

    def _of(self, stage: str, value: Callable[[Task], Any]) -> Callable[[Any], Any]:
        return lambda wildcards: value(self.task(stage, *wildcards))

    def label(self, stage: str) -> Callable[[Any], str]:
        return self._of(stage, lambda task: task.label)

    def threads(self, stage: str) -> Callable[[Any], int]:
        """Slurm gives each rank its own CPU. Elsewhere, Snakemake counts ranks as threads."""
        return self._of(
            stage, lambda task: task.request.threads * (1 if self.site else task.request.ranks)
        )

    def resources(self, stage: str | Request) -> dict[str, Any]:
        """For Slurm. Each retry gets as much time and memory again."""
        site = self.site
        if not site:
            return {}
        request = (
            (lambda _: stage)
            if isinstance(stage, Request)
            else self._of(stage, lambda task: task.request)
        )

        def resource(value: Callable[[Request, int], Any]) -> Callable[..., Any]:
            return lambda wildcards, attempt: value(request(wildcards), attempt)

        values: dict[str, Callable[[Request, int], Any]] = {
            "slurm_partition": lambda r, _: site.gpu_partition if r.gpu else site.cpu_partition,
            "runtime": lambda r, attempt: r.minutes * attempt,
            "mem_mb_per_cpu": lambda r, attempt: r.memory_mb * attempt // r.threads,
            "cpus_per_task": lambda r, _: r.threads,
            "tasks": lambda r, _: r.ranks if r.ranks > 1 else None,
            "mpi": lambda r, _: site.launcher if r.ranks > 1 else None,
            "gpu": lambda r, _: 1 if r.gpu else None,
        }
        account = {"slurm_account": site.account} if site.account else {}
        return {name: resource(value) for name, value in values.items()} | account

    def job(self, stage: str, on_node: bool = True) -> Callable[[Any], str]:
        def command(task: Task) -> str:
            arguments = ["job", str(task_file(self.run, task.output))]
            return self.command(arguments, task.request, on_node)

        return self._of(stage, command)

    def command(self, arguments: list[str], request: Request, on_node: bool = True) -> str:
        """A shell command for rvefactory. No text of a study's config is ever part of it."""
        words = [sys.executable, "-P", "-m", "rvefactory", *arguments]
        if self.environment(request):
            package = (self.folder / "package").absolute()
            words[:1] = ["env", *IN_CUDA.split(), "env", f"PYTHONPATH={package}", "python"]
        command = shlex.join(words)
        if request.ranks > 1:
            launcher = f"{TRANSPORT} {self.site.launcher}" if self.site else "mpiexec"
            command = (
                "env OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 "
                f"{launcher} -n {request.ranks} {command} --ranks {request.ranks}"
            )
        if self.site and self.site.modules and on_node:
            command = f"{LOAD_MODULES.format(shlex.join(self.site.modules))} && {command}"
        return command

    def gpu_environment_command(self) -> str:
        """That environment finds this package through a link, without its neighbours."""
        package = self.folder / "package"
        link = shlex.join(["ln", "-sfn", str(PACKAGE), str(package / PACKAGE.name)])
        return f"mkdir -p {package} && {link} && {IN_CUDA} true"


def job_limit(site: str) -> int:
    """For the profile, which Snakemake reads before the Snakefile."""
    try:
        return read_settings(Site, Path(site)).jobs
    except InputError as error:
        sys.exit(f"rvefactory: {error}")
