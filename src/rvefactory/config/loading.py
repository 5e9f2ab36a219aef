"""The loading paths of a study. Strains are tensor strains, logarithmic when finite."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    PositiveFloat,
    Tag,
    model_validator,
)

from rvefactory.settings import InputPath, Settings, Span
from rvefactory.tensors.components import NAMES

MAX_ROWS = 1_000_000
"""In one path."""
MAX_STRAIN = 1.0
"""A larger strain is taken for a percentage."""
EXTENSION = 1.5
GROUPS = {"normal": NAMES[:3], "plane": ("xx", "yy", "xy"), "all": NAMES}

Component = Literal["xx", "yy", "zz", "xy", "xz", "yz"]


def _not_percent(strain: float) -> float:
    if abs(strain) >= MAX_STRAIN:
        raise ValueError(f"a strain of {strain:g} looks like a percentage; write {strain / 100:g}")
    return strain


Strain = Annotated[float, AfterValidator(_not_percent)]
Limit = Annotated[PositiveFloat, AfterValidator(_not_percent)]
Increments = Annotated[int, Field(ge=1, le=10_000)]


class Weighted(Settings):
    weight: PositiveFloat = 1.0
    """In a mix, how often this kind is drawn, relative to the others."""


class Generated(Weighted):
    """What every generated path has."""

    components: Literal["normal", "plane", "all"] | tuple[Component, ...] | None = None
    """The strains that move at random. Default: those that `limit` names, or the normal ones."""
    limit: Limit | dict[Component, Limit] = 0.05
    """The range of strain: the norm at which a path ends, or a bound for each component."""
    stress: dict[Component, float] = Field(default_factory=dict)
    """Stress-controlled components and their values."""
    others: Literal["fixed", "free"] = "fixed"
    """A component that is not named has zero strain (fixed) or zero stress (free)."""
    rate: Span[PositiveFloat] | None = None
    """Strain rates, drawn log-uniformly. Without it, a step lasts one unit of time."""
    increments: Increments = 10
    """For each step."""
    unevenness: Annotated[float, Field(ge=1, le=1000)] = 4.0
    """The largest ratio between two increments of a step; 1 makes them equal."""

    @property
    def moving(self) -> tuple[str, ...]:
        """The components that follow the path's own course."""
        chosen = self.components or (self.limit if isinstance(self.limit, dict) else "normal")
        named = GROUPS[chosen] if isinstance(chosen, str) else chosen
        return tuple(name for name in NAMES if name in named and name not in self.stress)

    @property
    def driven(self) -> tuple[str, ...]:
        """The components whose strain can differ from zero."""
        named = NAMES if self.others == "free" else (*self.moving, *self.stress)
        return tuple(name for name in NAMES if name in named)

    @property
    def random(self) -> bool:
        """Does it differ from sample to sample, in more than the size of its increments?"""
        return True

    @model_validator(mode="after")
    def _each_component_has_a_limit(self) -> Self:
        if self.random and not self.moving:
            raise ValueError("no component is left to move: each is stress-controlled")
        if isinstance(self.limit, dict) and (bare := set(self.moving) - set(self.limit)):
            raise ValueError(f"limit has no value for {', '.join(sorted(bare))}")
        return self


class RandomWalk(Generated):
    """Straight steps in random directions, until the strain reaches its limit."""

    type: Literal["random_walk"] = "random_walk"
    step: Span[Annotated[float, Field(ge=0.02, le=1)]] = (0.2, 0.3)
    """Each component's move in one step, as a share of `limit`."""
    negative_share: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The chance that a move is negative."""


class Smooth(Generated):
    """A random curve without corners, whose furthest point lies on the limit."""

    type: Literal["smooth"]
    steps: Annotated[int, Field(ge=2, le=100)] = 8
    """The curve changes direction about once a step."""


class Radial(Generated):
    """Back and forth along one direction: the given one, or a random one out to `limit`."""

    strain: dict[Component, Strain] = Field(default_factory=dict)
    """The peak strain."""

    @property
    def random(self) -> bool:
        drawn = self.components is not None or isinstance(self.limit, dict)
        return not self.strain and (drawn or not any(self.stress.values()))

    @property
    def moving(self) -> tuple[str, ...]:
        return super().moving if self.random else tuple(self.strain)

    @model_validator(mode="after")
    def _one_control_each(self) -> Self:
        if both := set(self.strain) & set(self.stress):
            raise ValueError(f"{', '.join(sorted(both))} has both a strain and a stress")
        if self.strain and self.components:
            raise ValueError("give strain (one direction) or components (a random one), not both")
        return self


class Proportional(Radial):
    type: Literal["proportional"]
    increments: Increments = 40


class Cyclic(Radial):
    """Each cycle goes to the peak and on to `ratio` times the peak. The path ends at zero."""

    type: Literal["cyclic"]
    cycles: Annotated[int, Field(ge=1, le=10_000)] = 2
    ratio: Annotated[float, Field(ge=-1, lt=1)] = -1.0
    increments: Increments = 20

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        if (2 * self.cycles + 1) * self.increments > MAX_ROWS:
            raise ValueError(f"cycles and increments give more than the limit of {MAX_ROWS:,} rows")
        return self


class Relaxation(Radial):
    """A ramp, then a hold whose increments grow geometrically."""

    type: Literal["relaxation"]
    hold: Span[PositiveFloat] = (10.0, 10.0)
    """Its duration, drawn log-uniformly."""
    increments: Increments = 20


class Creep(Radial):
    """A ramp to `stress`, then a hold whose increments grow geometrically."""

    type: Literal["creep"]
    stress: Annotated[dict[Component, float], Field(min_length=1)]
    hold: Span[PositiveFloat] = (10.0, 10.0)
    """Its duration, drawn log-uniformly."""
    scale: Span[float] = (1.0, 1.0)
    """A random factor on the load, so that the samples of a study differ."""
    increments: Increments = 20


class PathFile(Weighted):
    """The user's own path."""

    type: Literal["file"] = "file"
    file: InputPath

    @property
    def random(self) -> bool:
        return False


def _kind(value: Any) -> str:
    if not isinstance(value, dict):
        return getattr(value, "type", "random_walk")
    return str(value.get("type", "file" if "file" in value else "random_walk"))


Kind = (
    Annotated[RandomWalk, Tag("random_walk")]
    | Annotated[Smooth, Tag("smooth")]
    | Annotated[Proportional, Tag("proportional")]
    | Annotated[Cyclic, Tag("cyclic")]
    | Annotated[Relaxation, Tag("relaxation")]
    | Annotated[Creep, Tag("creep")]
    | Annotated[PathFile, Tag("file")]
)
Single = Annotated[Kind, Discriminator(_kind)]
Loading = Single | Annotated[tuple[Single, ...], Field(min_length=1)]
"""One kind of path, or a list of them to mix."""


def unlike(loading: Loading) -> dict[str, Loading]:
    """Test paths in the same components that differ from the training ones, by name."""
    kinds = loading if isinstance(loading, tuple) else (loading,)
    generated = [kind for kind in kinds if isinstance(kind, Generated)]
    if not generated:
        return {}
    widest = max(generated, key=lambda kind: len(kind.moving))
    shared = widest.model_dump(
        include={"components", "limit", "stress", "others", "rate", "strain"}
    )
    if widest.random:
        shared["components"] = widest.moving
    return {
        "cyclic": Cyclic(type="cyclic", **shared),
        "proportional": Proportional(type="proportional", **shared),
        "relaxation": Relaxation(type="relaxation", **shared),
        "extended": tuple(_extended(kind) for kind in generated),
    }


def _extended(kind: Any) -> Any:
    """With a range of EXTENSION times its own."""

    def larger(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: larger(each) for name, each in value.items()}
        return EXTENSION * value

    ranges = kind.model_dump(include={"limit", "strain", "stress"})
    return kind.model_copy(update=larger(ranges))
