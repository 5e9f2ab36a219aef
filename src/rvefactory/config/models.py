"""The settings of any model, told apart by `type`."""

from typing import Annotated, Literal

from pydantic import Field

from rvefactory.config.models_images import ImageModelSettings
from rvefactory.config.models_paths import PathModel, PathModelSettings

ModelSettings = Annotated[PathModelSettings | ImageModelSettings, Field(discriminator="type")]


def family_of(settings: ModelSettings) -> Literal["paths", "images"]:
    """The kind of study that a model learns from."""
    return "paths" if isinstance(settings, PathModel) else "images"
