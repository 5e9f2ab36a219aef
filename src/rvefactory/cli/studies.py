"""Commands about a folder of studies."""

import json
from pathlib import Path
from typing import Annotated

import typer


def init(folder: Path) -> None:
    """Make a study folder in which snakemake runs, locally or on Slurm."""
    from rvefactory.commands.starter import create_folder

    create_folder(folder)
    typer.echo(f"Edit config/config.yaml in {folder}, and run there: snakemake --cores all")


def check(
    config: Annotated[Path, typer.Argument()] = Path("config/config.yaml"),
    slurm: Annotated[
        bool, typer.Option("--slurm", help="Size the jobs for slurm/site.yaml.")
    ] = False,
) -> None:
    """Validate a config; say what would run, why, and at what cost."""
    import os

    from rvefactory.commands.explain import explain
    from rvefactory.config.reading import read_settings
    from rvefactory.config.resources import Site
    from rvefactory.plan.planner import Plan

    ranks = read_settings(Site, Path("slurm/site.yaml")).ranks if slurm else os.cpu_count() or 1
    typer.echo("\n".join(explain(Plan(config, ranks))))


def clean(
    yes: Annotated[bool, typer.Option("--yes", help="Delete without asking.")] = False,
) -> None:
    """List the stored results that no config or link refers to; delete them if told to."""
    from rich.filesize import decimal

    from rvefactory.commands import cleaning
    from rvefactory.plan.driver import lock_store

    plans = cleaning.find_plans()
    with lock_store():
        unused = cleaning.unreferenced(plans)
        typer.echo(f"Configs: {', '.join(str(plan.config) for plan in plans)}")
        if not unused:
            typer.echo("They, or the links under results/, refer to every stored result.")
            return
        sizes = {path: cleaning.size(path) for path in unused}
        for path, size in sizes.items():
            typer.echo(f"{decimal(size):>9}  {path}  {cleaning.describe(path)}".rstrip())
        if yes or typer.confirm(f"Delete these {len(unused)} ({decimal(sum(sizes.values()))})?"):
            cleaning.delete(unused)
            typer.echo("Deleted.")


def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from rvefactory.config.study import Config

    typer.echo(json.dumps(Config.model_json_schema(), indent=1))
