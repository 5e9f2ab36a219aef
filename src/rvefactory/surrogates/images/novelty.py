"""Is an image like those a model was trained on? A few plain measures of it must be in range."""

import numpy as np

from rvefactory.surrogates.images.facts import ImageFacts

MARGIN = 0.15
"""A measure may pass its training range by this share of that range."""
LEAST_MARGIN = 5e-4
THIN_FEATURES = "thin features"
"""The share of voxels in pores or inclusions that have the host close by on both sides."""
_THIN = 1 / 64
"""How close, as a share of the training images' longest edge."""


def fraction_of(label: int) -> str:
    return f"fraction of phase {label}"


def phase_fractions(labels: np.ndarray, phases: int) -> np.ndarray:
    """(images, phases)"""
    others = [[np.count_nonzero(image == p) for p in range(1, phases)] for image in labels]
    shares = np.reshape(others, (len(labels), phases - 1)) / labels[0].size
    return np.column_stack([1 - shares.sum(axis=1), shares])


def measure(labels: np.ndarray, facts: ImageFacts) -> dict[str, np.ndarray]:
    """Each measure is (images,), and does not change when an image is mirrored."""
    phases = facts.phase_labels
    fractions = phase_fractions(labels, len(phases))
    reach = max(round(_THIN * max(facts.shape)), 1)
    included = labels != facts.host
    changes, thin = [], []
    for axis in range(1, labels.ndim):
        along = labels.swapaxes(1, axis)
        changes.append(_share(along[:, 1:] != along[:, :-1], labels))
        along = included.swapaxes(1, axis)
        beside = along[:, 2 * reach :] | along[:, : -2 * reach]
        thin.append(_share(along[:, reach:-reach] > beside, labels))
    interface = np.mean(changes, axis=0)
    return {
        **{fraction_of(p): f for p, f in zip(phases, fractions.T, strict=True)},
        "interface density": interface,
        # It vanishes with the interface, so that one small pore cannot make it jump.
        "alignment": np.ptp(changes, axis=0) / np.sqrt(interface + 1e-9),
        THIN_FEATURES: np.mean(thin, axis=0),
    }


def _share(marked: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.array([np.count_nonzero(image) for image in marked]) / labels[0].size


def ranges(measures: dict[str, np.ndarray]) -> dict[str, tuple[float, float]]:
    return {name: (float(values.min()), float(values.max())) for name, values in measures.items()}


def unlike(measures: dict[str, np.ndarray], trained: dict[str, tuple[float, float]]) -> list[str]:
    """For each image, the measures that are out of range; empty if there are none."""
    outside = {}
    for name, (low, high) in trained.items():
        margin = max(MARGIN * (high - low), LEAST_MARGIN)
        outside[name] = (measures[name] < low - margin) | (measures[name] > high + margin)
    return [
        ", ".join(name for name, flag in zip(outside, flags, strict=True) if flag)
        for flags in zip(*outside.values(), strict=True)
    ]
