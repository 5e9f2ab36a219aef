"""Generated microstructures. Lengths are in voxels; axes are ordered x, y, z."""

import math
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    Tag,
    model_validator,
)

from rvefactory.settings import Settings, Span

MAX_VOXELS = 512**3
"""In one cell."""
MAX_PARTICLES = 100_000


def _within_limit(shape: tuple[int, ...]) -> tuple[int, ...]:
    if math.prod(shape) > MAX_VOXELS:
        raise ValueError(
            f"{math.prod(shape):,} voxels are past the limit of {MAX_VOXELS:,} (512^3)"
        )
    return shape


Axis = Literal["x", "y", "z"]
Extents = Annotated[tuple[PositiveInt, ...], Field(min_length=2, max_length=3)]
Shape = Annotated[Extents, AfterValidator(_within_limit)]
Shape2 = Annotated[Shape, Field(max_length=2)]
Shape3 = Annotated[Shape, Field(min_length=3)]
Share = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, Field(ge=0, le=MAX_PARTICLES)]


class Source(Settings):
    """What every microstructure has."""

    spacing: Annotated[tuple[PositiveFloat, ...], Field(min_length=2, max_length=3)] | None = None
    """The edges of a voxel. By default the file's own, or cubes."""

    @property
    def default_boundary(self) -> Literal["periodic", "confined"] | None:
        return "periodic" if getattr(self, "periodic", True) else "confined"

    @property
    def labels(self) -> tuple[int, ...] | None:
        """The labels that can occur; None where only a file can tell."""
        return (0, 1)

    @property
    def random(self) -> bool:
        """Does it differ from sample to sample?"""
        return True


class Block(Source):
    """Every voxel is phase 0."""

    shape: Shape

    @property
    def labels(self) -> tuple[int, ...]:
        return (0,)

    @property
    def random(self) -> bool:
        return False


class Particles(Source):
    """Particles (label 1) that do not overlap, placed at random in a matrix (label 0)."""

    shape: Shape
    radius: Span[PositiveFloat] | None = None
    """Of a circle or sphere of the particle's size. Default: 3 to 10 % of the shortest edge."""
    count: Span[Count] | None = None
    """How many particles. Give this or `fraction`; the default is 1 to 20."""
    fraction: Span[Share] | None = None
    """Their share of the cell: the porosity, where they are pores."""
    gap: NonNegativeFloat | None = None
    """The least distance between two particles. Above 0 it is at least a voxel's diagonal, so that
    they share no node; with 0 they may touch. Default: 2, or the diagonal if 2 does not fit."""
    periodic: bool = False
    """Particles wrap around the edges. Otherwise they stay inside, and the cell is confined."""

    @model_validator(mode="after")
    def _count_or_fraction(self) -> Self:
        if self.count and self.fraction:
            raise ValueError("give count or fraction, not both")
        return self


class Circles(Particles):
    generator: Literal["circles"]
    shape: Shape2 = (255, 255)


class Ellipses(Particles):
    generator: Literal["ellipses"]
    shape: Shape2 = (255, 255)
    aspect: Span[Annotated[float, Field(ge=1)]] = (1.0, 3.0)
    """Long axis over short axis."""
    angle: Span[float] = (0.0, 180.0)
    """Of the long axis, in degrees from x towards y."""


class Irregular(Particles):
    """Pores whose outline is a random sum of harmonics."""

    generator: Literal["irregular"]
    shape: Shape2 = (255, 255)
    roughness: Span[Annotated[float, Field(ge=0, le=0.6)]] = (0.1, 0.3)
    """The standard deviation of the logarithm of the radius around the outline."""
    harmonics: Annotated[int, Field(ge=2, le=32)] = 6


class Spheres(Particles):
    generator: Literal["spheres"]
    shape: Shape3
    periodic: bool = True


class Fibres(Particles):
    """Continuous, aligned, of circular section."""

    generator: Literal["fibres"]
    shape: Shape3
    axis: Axis = "x"
    gap: NonNegativeFloat | None = 1.5
    """The least distance between two fibres. Above 0 it is at least a pixel's diagonal."""
    periodic: bool = True


class GaussianField(Source):
    """Label 1 where a periodic Gaussian random field is highest."""

    generator: Literal["gaussian_field"]
    shape: Shape
    fraction: Span[Share]
    length: Span[PositiveFloat] = (8.0, 8.0)
    """The field's correlation is exp(-(distance / length)^2)."""


class Voronoi(Source):
    """Periodic grains, labelled 0 to grains - 1."""

    generator: Literal["voronoi"]
    shape: Shape
    grains: Annotated[Count, Field(ge=1)]

    @property
    def labels(self) -> tuple[int, ...]:
        return tuple(range(self.grains))


class Laminate(Source):
    """Layers labelled 0, 1, ... along the normal."""

    generator: Literal["laminate"]
    shape: Shape
    fractions: Annotated[tuple[Share, ...], Field(min_length=2)]
    normal: Axis = "x"

    @model_validator(mode="after")
    def _whole_voxels(self) -> Self:
        axis = "xyz".index(self.normal)
        if axis >= len(self.shape):
            raise ValueError("a 2-D laminate is normal to x or y")
        if abs(sum(self.fractions) - 1) > 1e-3:
            raise ValueError(f"fractions add up to {sum(self.fractions):g}, not to 1")
        size = self.shape[axis]
        if any(abs(share - round(share * size) / size) > 1e-3 for share in self.fractions):
            raise ValueError(f"these fractions do not cut {size} voxels into whole layers")
        return self

    @property
    def labels(self) -> tuple[int, ...]:
        return tuple(range(len(self.fractions)))

    @property
    def random(self) -> bool:
        return False


Generator = (
    Annotated[Circles, Tag("circles")]
    | Annotated[Ellipses, Tag("ellipses")]
    | Annotated[Irregular, Tag("irregular")]
    | Annotated[Spheres, Tag("spheres")]
    | Annotated[Fibres, Tag("fibres")]
    | Annotated[GaussianField, Tag("gaussian_field")]
    | Annotated[Voronoi, Tag("voronoi")]
    | Annotated[Laminate, Tag("laminate")]
)


class Mix(Source):
    """Each sample comes from one of several generators, chosen with equal chance."""

    mix: Annotated[
        tuple[Annotated[Generator, Field(discriminator="generator")], ...], Field(min_length=1)
    ]

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if len({member.shape for member in self.mix}) > 1:
            raise ValueError("the generators of a mix must have one shape")
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mix[0].shape

    @property
    def default_boundary(self) -> Literal["periodic", "confined"]:
        periodic = all(member.default_boundary == "periodic" for member in self.mix)
        return "periodic" if periodic else "confined"

    @property
    def labels(self) -> tuple[int, ...]:
        return tuple(sorted({label for member in self.mix for label in member.labels or ()}))
