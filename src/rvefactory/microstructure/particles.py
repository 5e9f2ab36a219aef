"""Pores, inclusions and fibres that do not overlap: exact shapes first, and then their voxels."""

import math

import numpy as np

from rvefactory.config.generators import MAX_PARTICLES, Ellipses, Fibres, Irregular, Particles
from rvefactory.errors import InputError
from rvefactory.microstructure.packing import adsorb, push_apart
from rvefactory.microstructure.shapes import ANGLES, Ball, Ellipse, Layout, Shape, Star

DEFAULT_COUNT = (1, 20)
DEFAULT_RADIUS = np.array([0.03, 0.10])
"""As shares of the shortest edge."""
DEFAULT_GAP = 2.0
BALL = {2: math.pi, 3: 4 / 3 * math.pi}
ATTEMPTS = 50
"""Fresh starts at most. The fewer the particles, the more luck decides whether they fit."""
FEW = 12
"""So few particles can be tried at many places."""
EFFORT = 1000
"""Particles placed over all the fresh starts."""


def scatter(settings: Particles, rng: np.random.Generator) -> np.ndarray:
    """Label 1 in the particles, and 0 in the matrix."""
    labels = place(settings, rng).draw()
    if not isinstance(settings, Fibres):
        return labels
    return np.broadcast_to(
        np.expand_dims(labels, "xyz".index(settings.axis)), settings.shape
    ).copy()


def place(settings: Particles, rng: np.random.Generator) -> Layout:
    """The exact particles. For fibres, their cross-section."""
    box = settings.shape
    if isinstance(settings, Fibres):
        axis = "xyz".index(settings.axis)
        box = box[:axis] + box[axis + 1 :]
    radii = _radii(settings, box, rng)
    # Voxels that share a node have their centres within one diagonal. So particles that are
    # further apart than that share none, wherever they lie on the grid.
    diagonal = math.sqrt(len(box)) + 1e-6
    if settings.gap is None:
        gaps = [DEFAULT_GAP, diagonal]
    else:
        gaps = [max(settings.gap, diagonal) if settings.gap else 0.0]
    attempts = max(1, min(ATTEMPTS, EFFORT // max(len(radii), 1)))
    for gap in gaps:
        # Each particle also keeps half of the gap around it free.
        demand = BALL[len(box)] * np.sum((radii + gap / 2) ** len(box)) / math.prod(box)
        for _ in range(attempts if gap == gaps[-1] else min(attempts, 4)):
            if demand < 1 and (layout := _pack(settings, radii, box, gap, rng)):
                return layout
    # A cell of a few voxels may have no room for that, but still a lucky place on the grid.
    if gap == diagonal and demand < 1.3 and len(radii) <= FEW:
        for _ in range(4 * ATTEMPTS):
            layout = _pack(settings, radii, box, min(settings.gap or 1.0, 1.0), rng)
            if layout and layout.shares_no_node():
                return layout
    least = ", the least at which they share no node," if gap == diagonal else ""
    raise InputError(
        f"{len(radii)} particles of radius up to {radii[0]:.3g} do not fit in {list(box)} voxels: "
        f"with a gap of {gap:.3g}{least} they need {demand:.0%} of the cell. Enlarge shape and "
        "radius together, so that the gap takes less room, or lower count, "
        + ("fraction, radius or gap" if gap > diagonal else "fraction or radius")
    )


def _pack(
    settings: Particles,
    radii: np.ndarray,
    box: tuple[int, ...],
    gap: float,
    rng: np.random.Generator,
) -> Layout | None:
    shapes = [_shape(settings, radius, rng) for radius in radii.tolist()]
    centres = adsorb(shapes, box, gap, settings.periodic, rng)
    if centres is None and isinstance(shapes[0], Ball):
        centres = push_apart(radii, box, gap, settings.periodic, rng)
    return None if centres is None else Layout(box, centres, shapes)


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


def _shape(settings: Particles, radius: float, rng: np.random.Generator) -> Shape:
    """A shape as large as the circle or sphere of that radius."""
    if isinstance(settings, Ellipses):
        stretch = math.sqrt(rng.uniform(*settings.aspect))
        return Ellipse(
            radius * stretch, radius / stretch, math.radians(rng.uniform(*settings.angle))
        )
    if isinstance(settings, Irregular):
        orders = np.arange(2, settings.harmonics + 1)[:, None]
        phases = rng.uniform(0, 2 * np.pi, orders.shape)
        wave = (rng.rayleigh(1 / orders) * np.cos(orders * ANGLES + phases)).sum(axis=0)
        reach = np.exp(rng.uniform(*settings.roughness) * wave / wave.std())
        return Star(radius * reach / np.sqrt(np.mean(reach[1:] ** 2)))
    return Ball(radius)
