"""Where a cell's voxels come from: a generator, or the user's files."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    NonNegativeInt,
    PositiveInt,
    Tag,
    model_validator,
)

from rvefactory.config.generators import Axis, Block, Extents, Generator, Mix, Shape, Source
from rvefactory.settings import InputPath, Settings, choices

MAX_FILE_VOXELS = 2048**3
"""In a file from which cells are cut."""
MESH_FORMATS = {
    ".msh": "gmsh",
    ".xdmf": "xdmf",
    ".xmf": "xdmf",
    ".inp": "abaqus",
    ".mesh": "medit",
    ".meshb": "medit",
}
"""By suffix. A `file` of any other kind holds voxels."""


class Raw(Settings):
    """The layout of a file of bare values, in which x varies fastest."""

    shape: Extents
    dtype: Literal["uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64"] = (
        "uint8"
    )
    byte_order: Literal["little", "big"] = "little"
    offset: NonNegativeInt = 0
    """Bytes to skip before the first voxel."""


class Stored(Source):
    """How to read voxels from a file: crop, then threshold, then coarsen."""

    dataset: str | None = None
    """Which array of an npz, HDF5 or VTK file, where it holds several."""
    raw: Raw | None = None
    axes: Literal["xy", "yx", "xyz", "zyx"] | None = None
    """The order in which the array is stored, where that is not the format's usual one."""
    crop: dict[Axis, tuple[NonNegativeInt, PositiveInt]] = Field(default_factory=dict)
    """[first, one past the last] voxel along an axis."""
    threshold: float | tuple[float, ...] | None = None
    """Values below it become label 0, and the others 1. Several thresholds give more labels."""
    coarsen: PositiveInt = 1
    """Merge this many voxels along each axis, keeping the phases' fractions."""

    @property
    def default_boundary(self) -> None:
        return None

    @property
    def labels(self) -> tuple[int, ...] | None:
        if self.threshold is None:
            return None
        return tuple(range(len(self.threshold) + 1 if isinstance(self.threshold, tuple) else 2))


class OneImage(Stored):
    """One picture, stack or array. A folder of pictures is a stack."""

    file: InputPath
    pattern: Annotated[str, Field(pattern="^[^/]+$")] | None = None
    """Which pictures of a folder are the slices, such as "rec0*.bmp"."""

    @model_validator(mode="after")
    def _pattern_needs_a_folder(self) -> Self:
        if self.pattern and not self.file.is_dir():
            raise ValueError(f"pattern is for a folder of pictures, but {self.file} is a file")
        return self


class File(OneImage):
    """One picture, stack or array, as one cell."""

    slice: Annotated[dict[Axis, NonNegativeInt], Field(max_length=1)] = Field(default_factory=dict)
    """Take one plane of a stack as a 2-D cell, such as {z: 200}."""

    @property
    def random(self) -> bool:
        return False


class Collection(Stored):
    """Many images from the user's files. Test images come from the far end."""

    test_share: Annotated[float, Field(ge=0, lt=1)] = 0.2
    buffer: NonNegativeInt | None = None
    """Images (for crops, voxels) between training and test that belong to neither."""


class Folder(Collection):
    """Every image in a folder, in natural order of the names."""

    folder: InputPath
    pattern: Annotated[str, Field(pattern="^[^/]")] = "*"
    """Relative to the folder."""


class Slices(OneImage, Collection):
    """Every plane of a stack, normal to one axis."""

    slices: Axis


class Crops(OneImage, Collection):
    """Random windows of one large image. 2-D windows of a stack are normal to z."""

    crops: Shape
    """The window, before coarsening."""


SOURCE_KEYS = ("generator", "mix", "folder", "slices", "crops", "file", "shape")


def _kind(value: Any) -> str:
    """Generators go by name, and the other sources by the key that only they have."""
    keys = vars(value) if isinstance(value, Settings) else value
    if not isinstance(keys, dict):
        return "<shape>"
    if "generator" in keys:
        return str(keys["generator"])
    return next((f"<{key}>" for key in SOURCE_KEYS if key in keys), "<shape>")


def _names_a_source(value: Any) -> Any:
    if isinstance(value, dict) and _kind(value) == "<shape>":
        for key in value:
            if key not in Block.model_fields:
                raise ValueError(f"unknown key '{key}' here. {choices(key, SOURCE_KEYS)}")
    return value


Microstructure = Annotated[
    Generator
    | Annotated[Mix, Tag("<mix>")]
    | Annotated[Block, Tag("<shape>")]
    | Annotated[File, Tag("<file>")]
    | Annotated[Folder, Tag("<folder>")]
    | Annotated[Slices, Tag("<slices>")]
    | Annotated[Crops, Tag("<crops>")],
    Discriminator(_kind),
    BeforeValidator(_names_a_source),
]
