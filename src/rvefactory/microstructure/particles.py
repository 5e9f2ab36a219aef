"""Pores, inclusions and fibres that do not overlap, placed by random sequential adsorption."""

import math

import numpy as np

from rvefactory.config.generators import MAX_PARTICLES, Ellipses, Fibres, Irregular, Particles
from rvefactory.errors import InputError
from rvefactory.microstructure.packing import push_apart

DEFAULT_COUNT = (1, 20)
DEFAULT_RADIUS = np.array([0.03, 0.10])
"""As shares of the shortest edge."""
BALL = {2: math.pi, 3: 4 / 3 * math.pi}
TRIES = 500
"""Positions tried for one particle."""
ATTEMPTS = 8
"""Fresh starts for particles that are not round, and so cannot be pushed apart."""
ANGLES = np.linspace(-np.pi, np.pi, 257)


def scatter(settings: Particles, rng: np.random.Generator) -> np.ndarray:
    """Label 1 in the particles, and 0 in the matrix."""
    if not isinstance(settings, Fibres):
        return _section(settings, settings.shape, rng)
    axis = "xyz".index(settings.axis)
    section = _section(settings, settings.shape[:axis] + settings.shape[axis + 1 :], rng)
    return np.broadcast_to(np.expand_dims(section, axis), settings.shape).copy()


def _section(settings: Particles, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    radii = _radii(settings, shape, rng)
    dimension = len(shape)
    # Each particle also keeps half of the gap around it free.
    demand = BALL[dimension] * np.sum((radii + settings.gap / 2) ** dimension) / math.prod(shape)
    is_round = not isinstance(settings, Ellipses | Irregular)
    if demand < 1:
        for _ in range(1 if is_round else ATTEMPTS):
            if (filled := _adsorb(settings, radii, shape, rng)) is not None:
                return filled.view(np.uint8)
        if is_round:
            centres = push_apart(radii, shape, settings.gap, settings.periodic, rng)
            if centres is not None:
                return _draw_balls(centres, radii, shape).view(np.uint8)
    raise InputError(
        f"{len(radii)} particles of radius up to {radii[0]:.3g} do not fit in {list(shape)} "
        f"voxels: with a gap of {settings.gap:g} they need {demand:.0%} of the cell. "
        "Lower count, fraction, radius or gap, or enlarge shape"
    )


def _radii(settings: Particles, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Largest first, which packs best. One common factor makes them meet a `fraction`."""
    low, high = settings.radius or DEFAULT_RADIUS * min(shape)
    if settings.fraction is None:
        count = rng.integers(*(settings.count or DEFAULT_COUNT), endpoint=True)
        return np.sort(rng.uniform(low, high, count))[::-1]
    dimension = len(shape)
    target = rng.uniform(*settings.fraction) * math.prod(shape) / BALL[dimension]
    radii = rng.uniform(low, high, min(math.ceil(target / low**dimension), MAX_PARTICLES))
    totals = np.cumsum(radii**dimension)
    if len(radii) == MAX_PARTICLES and totals[-1] < target:
        raise InputError(f"that fraction takes more than {MAX_PARTICLES:,} particles: raise radius")
    last = np.abs(totals - target).argmin()
    return np.sort(radii[: last + 1])[::-1] * (target / totals[last]) ** (1 / dimension)


def _outline(settings: Particles, radius: float, rng: np.random.Generator) -> np.ndarray | None:
    """The distance to the edge at each of ANGLES, enclosing the area of a circle of `radius`."""
    if isinstance(settings, Ellipses):
        turned = ANGLES - np.radians(rng.uniform(*settings.angle))
        reach = 1 / np.hypot(np.cos(turned), rng.uniform(*settings.aspect) * np.sin(turned))
    elif isinstance(settings, Irregular):
        orders = np.arange(2, settings.harmonics + 1)[:, None]
        phases = rng.uniform(0, 2 * np.pi, orders.shape)
        wave = (rng.rayleigh(1 / orders) * np.cos(orders * ANGLES + phases)).sum(axis=0)
        reach = np.exp(rng.uniform(*settings.roughness) * wave / wave.std())
    else:
        return None
    return radius * reach / np.sqrt(np.mean(reach[1:] ** 2))


def _stamp(
    centre: np.ndarray, radius: float, outline: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The first corner of a box around a particle, and which of the box's voxels it holds."""
    extent = radius if outline is None else outline.max()
    first, last = np.floor(centre - extent).astype(int), np.ceil(centre + extent).astype(int)
    offsets = np.ix_(
        *(np.arange(a, b) + 0.5 - c for a, b, c in zip(first, last, centre, strict=True))
    )
    edge = (
        radius
        if outline is None
        else np.interp(np.arctan2(offsets[1], offsets[0]), ANGLES, outline)
    )
    return first, np.less_equal(sum(offset**2 for offset in offsets), edge**2)


def _box(first: np.ndarray, size: tuple[int, ...], shape: tuple[int, ...]) -> tuple:
    """The index of a box that may wrap around the cell."""
    spans = list(zip(first.tolist(), size, shape, strict=True))
    if all(0 <= start <= edge - length for start, length, edge in spans):
        return tuple(slice(start, start + length) for start, length, _ in spans)
    return np.ix_(*(np.arange(start, start + length) % edge for start, length, edge in spans))


def _adsorb(
    settings: Particles, radii: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator
) -> np.ndarray | None:
    """Drop each particle at the first random position that is free; None if one finds none."""
    from scipy import ndimage

    filled = np.zeros(shape, bool)
    margin = math.floor(settings.gap)
    for radius in radii:
        if 2 * radius > min(shape):
            return None
        _, inside = _stamp(rng.random(len(shape)), radius, _outline(settings, radius, rng))
        if not inside.any():
            continue
        inside = inside[ndimage.find_objects(inside.view(np.uint8))[0]]
        slack = np.subtract(shape, inside.shape) - margin * (1 if settings.periodic else 2)
        if slack.min() < 0:
            return None
        halo = ndimage.distance_transform_edt(~np.pad(inside, margin)) <= settings.gap
        positions = shape if settings.periodic else slack + 1
        for _ in range(TRIES):
            first = (rng.random(len(shape)) * positions).astype(int)
            if not (filled[_box(first, halo.shape, shape)] & halo).any():
                filled[_box(first + margin, inside.shape, shape)] |= inside
                break
        else:
            return None
    return filled


def _draw_balls(centres: np.ndarray, radii: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    filled = np.zeros(shape, bool)
    for centre, radius in zip(centres, radii, strict=True):
        first, inside = _stamp(centre, radius, None)
        filled[*((first + np.argwhere(inside)) % shape).T] = True
    return filled
