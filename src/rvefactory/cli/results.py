"""Commands about stored results."""

import json
from pathlib import Path
from typing import Annotated

import typer

from rvefactory.errors import UserError


def trace(
    file: Annotated[Path, typer.Argument(help="Any result, such as results/STUDY/metrics.json.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the full records.")] = False,
) -> None:
    """Walk from a result back to its chunks, verifying every hash."""
    from rvefactory.store.lineage import lineage, outline

    steps = lineage(file)
    if as_json:
        typer.echo(json.dumps([vars(step) for step in steps], indent=1, default=str))
    else:
        typer.echo("\n".join(outline(steps)))
    if faults := [fault for step in steps for fault in step.faults]:
        raise UserError("the lineage does not verify:\n" + "\n".join(faults))


def resimulate(
    dataset: Annotated[Path, typer.Argument(help="Such as results/STUDY/dataset.h5.")],
    sample: Annotated[str, typer.Argument(help="SPLIT/ID, such as test/3, or an image's name.")],
    fields: Annotated[
        Path | None, typer.Option(help="Write this .xdmf file for ParaView.", show_default=False)
    ] = None,
) -> None:
    """Solve one sample again, and compare it with the stored one."""
    from rvefactory.commands.resimulate import resimulate

    resimulate(dataset, sample, fields)


def crate(
    study: Annotated[Path, typer.Argument(help="Such as results/STUDY.")],
    target: Annotated[Path, typer.Argument(help="A new folder, or a .zip file.")],
) -> None:
    """Export a study, with its inputs and lineage, as an RO-Crate."""
    from rvefactory.store.crate import export_crate

    export_crate(study, target)
    typer.echo(f"Wrote {target}")
