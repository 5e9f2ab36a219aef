"""The `predict` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def predict(
    model: Annotated[Path, typer.Argument(help="A trained model: results/STUDY/models/NAME.")],
    inputs: Annotated[
        list[Path], typer.Argument(help="Path CSVs; or images, or a folder of them.")
    ],
) -> None:
    """Run a trained model, and print a CSV table: stress along a path, or constants of images."""
    from rvefactory import surrogates

    table = surrogates.predict(surrogates.load(model), inputs)
    table.to_csv(sys.stdout, index=False, float_format="%.10g")
    if (
        "outside_range" in table
        and (outside := table["outside_range"].to_numpy().nonzero()[0]).size
    ):
        typer.echo(
            f"{outside.size} of {len(table)} rows lie outside the training range, the first being "
            f"row {outside[0] + 1}. See the outside_range column.",
            err=True,
        )
