"""Data that exist already, which a study names in place of a cell."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveFloat

from rvefactory.settings import InputPath, Settings

Files = Annotated[
    tuple[InputPath, ...],
    BeforeValidator(
        lambda value: value if isinstance(value, list | tuple) else [value],
        json_schema_input_type=str | list[str],
    ),
]


class StoredData(Settings):
    """A data set that rvefactory gathered."""

    file: InputPath


class Isotropic(Settings):
    young: PositiveFloat
    poisson: Annotated[float, Field(gt=-1, lt=0.5)]


GivenStiffness = PositiveFloat | Isotropic | tuple[tuple[float, ...], ...]


class MeasuredPaths(Settings):
    """Strains and stresses from a test machine or another solver."""

    paths: Annotated[Files, Field(min_length=1)]
    """CSV files, or folders of them."""
    test: Files = ()
    """Test paths. Without them, the last `test_share` of `paths` is kept for testing."""
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    columns: dict[str, str | None] | tuple[str, ...] | None = None
    """The file's own heading for each of our names. Or our names, in the file's order."""
    stiffness: GivenStiffness | None = None
    """The initial stiffness: a modulus, isotropic constants, or a matrix for engineering shear.
    Default: found where the training paths are linear."""
    kinematics: Literal["small", "finite"] = "small"
    plane: Literal["stress", "strain"] | None = None
    rate_dependent: bool = False
