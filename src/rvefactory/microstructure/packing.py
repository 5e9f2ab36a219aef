"""Dense packings of circles and spheres, past the fractions at which adsorption jams."""

import numpy as np

SWEEPS = 5000
PATIENCE = 250
"""Sweeps within which the total overlap must fall by a tenth."""
OVERSHOOT = 0.02
"""Particles are pushed this share of a radius further than needed, which ends the iteration."""


def push_apart(
    radii: np.ndarray, shape: tuple[int, ...], gap: float, periodic: bool, rng: np.random.Generator
) -> np.ndarray | None:
    """Centres (n, dimension): from random ones, repel overlapping pairs. None if they jam."""
    from scipy.spatial import KDTree

    box = np.array(shape, float)
    clearance = radii[:, None] + gap
    if 2 * radii.max() + gap * (1 if periodic else 2) > box.min():
        return None
    centres = rng.random((len(radii), len(box))) * box
    before = np.inf
    for sweep in range(SWEEPS):
        # Twice, because the remainder of a tiny negative number rounds up to the box's edge.
        centres = centres % box % box if periodic else np.clip(centres, clearance, box - clearance)
        tree = KDTree(centres, boxsize=box)
        first, second = tree.query_pairs(2 * radii.max() + gap, output_type="ndarray").T
        apart = centres[second] - centres[first]
        if periodic:
            apart -= box * np.round(apart / box)
        distance = np.linalg.norm(apart, axis=1)
        overlap = np.maximum(radii[first] + radii[second] + gap - distance, 0)
        if not overlap.any():
            return centres
        if sweep % PATIENCE == 0:
            if overlap.sum() > 0.9 * before:
                break
            before = overlap.sum()
        reach = (overlap > 0) * (overlap + OVERSHOOT * radii[second]) / 2
        # The noise separates centres that coincide, and frees rows that are locked in line.
        direction = (apart + rng.normal(0, 0.01, apart.shape)) / (distance[:, None] + 0.01)
        np.subtract.at(centres, first, reach[:, None] * direction)
        np.add.at(centres, second, reach[:, None] * direction)
    return None
