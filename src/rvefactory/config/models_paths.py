"""Settings of the models that map a strain path to stress."""

from typing import Annotated, Literal

from pydantic import Field

from rvefactory.config.base import Settings


class PathModel(Settings):
    ensemble: Annotated[int, Field(ge=1, le=64)] = 1
    """How many members to train. Their mean is the prediction; their spread is reported."""


class PaperNetwork(PathModel):
    """The networks of Ge and Tagarielli (2021), with their architecture and optimiser."""

    type: Literal[
        "paper_hyperelastic",
        "paper_viscoelastic",
        "paper_plastic_1",
        "paper_plastic_2",
        "paper_plastic_3",
    ]
    points: Annotated[int, Field(ge=20)] | None = None
    """The paper's phi: how many increments to draw from the training walks. Default: all."""
    width: Annotated[int, Field(ge=1, le=4096)] = 100
    """Neurons in each of the two hidden layers."""
    epochs: Annotated[int, Field(ge=1)] = 3000
    batch_size: Annotated[int, Field(ge=1)] = 50
    learning_rate: Annotated[float, Field(gt=0)] = 1e-3


PathModelSettings = PaperNetwork
