"""How jobs are cut and run. Nothing here changes a result, so nothing here is in a key."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from rvefactory.settings import Settings


class Resources(Settings):
    ranks: PositiveInt | None = None
    """MPI ranks of a simulation job. Default: the site's, or all cores; fewer for a short job."""
    ranks_per_sample: PositiveInt = 1
    """How many of them solve one sample together. Raise it for cells past about 48^3."""
    chunk: PositiveInt | None = None
    """Samples in a job. Default: about ten minutes' worth."""
    minutes: PositiveInt | None = None
    """Slurm's time limit for a simulation job. Default: four times the estimate, at least 15."""
    memory_mb: PositiveInt | None = None
    """For each rank. Default: from the size of the cell."""
    flush_seconds: NonNegativeFloat = 120
    """A killed job loses the samples of at most this long."""
    training_threads: PositiveInt | None = None
    """Default: one for a path model and four for an image model."""
    training_minutes: PositiveInt = 240
    training_memory_mb: PositiveInt = 8000
    allow_cpu: bool = False
    """Train on the CPU when a job was given a GPU that it cannot use."""


class Site(Settings):
    """A Slurm cluster."""

    account: str | None = None
    cpu_partition: str
    gpu_partition: str | None = None
    """Without one, training runs on the CPU partition."""
    launcher: Annotated[str, Field(min_length=1)] = "srun --mpi=pmi2"
    """Starts MPI ranks; `-n RANKS` is appended."""
    modules: tuple[str, ...] = ()
    """Loaded at the start of every job."""
    jobs: PositiveInt = 100
    """The most jobs that are queued or running at a time."""
    ranks: PositiveInt = 8
    """Of a simulation job, unless the study says otherwise. A job may span nodes."""
    gpu_environment: Literal["cuda", "driver"] = "cuda"
    """Training runs in envs/cuda.yaml, or in the environment that Snakemake runs in."""
    preflight_nodes: PositiveInt = 1
    """Set 2 to try MPI between nodes."""
