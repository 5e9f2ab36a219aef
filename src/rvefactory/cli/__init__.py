"""The command line. Commands parse arguments, and import what they need only when they run."""

import sys

import typer

from rvefactory import __version__
from rvefactory.cli import export, jobs, learn, predict, results, solve, studies
from rvefactory.errors import UserError

app = typer.Typer(
    help=f"rvefactory {__version__}: simulate cells, gather data sets, train surrogates.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

SIMULATION_PACKAGES = {
    "basix",
    "dolfinx",
    "mpi4py",
    "numba",
    "petsc4py",
    "pyfftw",
    "sksparse",
    "ufl",
}


for command in (
    studies.init,
    studies.check,
    solve.stiffness,
    solve.simulate,
    learn.train,
    learn.evaluate,
    predict.predict,
    export.export,
    results.trace,
    results.resimulate,
    results.crate,
    studies.clean,
    studies.schema,
):
    app.command()(command)
for command in (jobs.job, jobs.publish, jobs.preflight):
    app.command(hidden=True)(command)


def main() -> None:
    try:
        app(prog_name="rvefactory")
    except (UserError, OSError) as error:
        sys.exit(f"rvefactory: {error}")
    except ModuleNotFoundError as error:
        if error.name not in SIMULATION_PACKAGES:
            raise
        sys.exit(
            f"rvefactory: simulating needs DOLFINx, MPI and numba, and {error.name} is missing."
            " `rvefactory init DIR` writes DIR/envs/cpu.yaml: create a conda environment from it,"
            " and install rvefactory there. Training and prediction work without them."
        )
