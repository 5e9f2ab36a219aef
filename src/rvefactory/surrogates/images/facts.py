"""What a training set fixes in an image model."""

from typing import Any

from pydantic import BaseModel


class Scale(BaseModel, frozen=True):
    """Of one apparent constant, over the training images."""

    mean: float
    spread: float
    porosity_fit: list[float]


class ImageFacts(BaseModel, frozen=True):
    shape: list[int]
    spacing: list[float]
    boundary: str
    plane: str | None
    phases: list[list[list[float]]]
    """Each phase's elastic matrix, in the order of `phase_labels`."""
    phase_labels: list[int]
    host: int
    """The place of the commonest solid among the phases."""
    reading: dict[str, Any] = {}
    """The keys of the study's microstructure that say how to read a file."""
    scales: dict[str, Scale] = {}
    ranges: dict[str, tuple[float, float]] = {}
    """The lowest and highest value of each measure in `novelty`."""


def read_facts(stored: dict[str, Any], version: int) -> ImageFacts:
    return ImageFacts.model_validate(stored)
