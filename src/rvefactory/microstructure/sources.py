"""From the settings of a microstructure to its voxels."""

from dataclasses import dataclass

import numpy as np

from rvefactory.config import generators
from rvefactory.config import microstructure as config
from rvefactory.errors import InputError
from rvefactory.microstructure import collections, particles, patterns, readers, segmentation


@dataclass(frozen=True)
class Voxels:
    labels: np.ndarray
    """Integers, [x, y] or [x, y, z]."""
    spacing: tuple[float, ...]
    """The edges of a voxel."""


def build(
    settings: config.Microstructure, rng: np.random.Generator, split: str = "train"
) -> Voxels:
    """One sample. Crops of any split but "train" come from the part that training never sees."""
    match settings:
        case generators.Mix():
            chosen = build(settings.mix[rng.integers(len(settings.mix))], rng)
            return _sized(chosen.labels, settings.spacing or chosen.spacing)
        case config.Folder() | config.Slices():
            raise InputError(
                "a folder or the slices of a stack are many cells: list them in a study without "
                "loading, or name one with {file: NAME} or {file: NAME, slice: {z: 0}}"
            )
        case config.Crops():
            return _from_file(collections.window(settings, rng, split).source)
        case config.File():
            return _from_file(settings)
        case generators.Block():
            labels = np.zeros(settings.shape, np.uint8)
        case generators.Particles():
            labels = particles.scatter(settings, rng)
        case generators.GaussianField():
            labels = patterns.gaussian_field(settings, rng)
        case generators.Voronoi():
            labels = patterns.voronoi(settings, rng)
        case generators.Laminate():
            labels = patterns.laminate(settings)
    return _sized(labels, settings.spacing)


def _from_file(settings: config.File) -> Voxels:
    values, spacing = readers.read_cropped(settings.file, settings)
    spacing = spacing or (1.0,) * values.ndim
    for name, index in settings.slice.items():
        axis = "xyz".index(name)
        if values.ndim != 3 or index >= values.shape[axis]:
            raise InputError(f"{settings.file} has no slice {name}: {index}; it is {values.shape}")
        values = np.moveaxis(values, axis, 0)[index]
        spacing = spacing[:axis] + spacing[axis + 1 :]
    readers.check_size(
        settings.file, values.shape, generators.MAX_VOXELS * settings.coarsen**values.ndim
    )
    labels = segmentation.segment(values, settings.threshold, settings.file)
    spacing = tuple(edge * settings.coarsen for edge in settings.spacing or spacing)
    return _sized(segmentation.coarsen(labels, settings.coarsen), spacing)


def _sized(labels: np.ndarray, spacing: tuple[float, ...] | None) -> Voxels:
    spacing = spacing or (1.0,) * labels.ndim
    if len(spacing) != labels.ndim:
        raise InputError(f"spacing has {len(spacing)} edges, but the cell is {labels.ndim}-D")
    return Voxels(np.ascontiguousarray(labels), spacing)
