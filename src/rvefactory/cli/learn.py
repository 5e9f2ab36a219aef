"""Training and evaluation without the workflow."""

import json
from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[
    Path,
    typer.Argument(
        help="A dataset.h5; a CSV file or a folder of them; or a YAML file with the keys of `data`."
    ),
]


def train(
    data: Data,
    model: Annotated[str, typer.Argument(help="A model's type, or a YAML file of its settings.")],
    folder: Annotated[Path, typer.Argument(help="Where the trained model goes.")],
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train one model on the training split of a data set."""
    from rvefactory.commands.standalone import train_model

    train_model(data, model, folder, seed)
    typer.echo(f"Wrote {folder}")


def evaluate(
    model: Annotated[Path, typer.Argument(help="The folder of a trained model.")], data: Data
) -> None:
    """Print a model's metrics on a data set, as JSON."""
    from rvefactory.commands.standalone import evaluate_model

    typer.echo(json.dumps(evaluate_model(model, data), indent=1))
