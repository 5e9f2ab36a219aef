"""From the settings of a microstructure to its voxels."""

import math
from dataclasses import dataclass

import numpy as np

from rvefactory.config import generators
from rvefactory.config import microstructure as config
from rvefactory.errors import InputError
from rvefactory.microstructure import collections, particles, patterns, readers, segmentation
from rvefactory.microstructure.formats import colours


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
    file, coarsen = settings.file, settings.coarsen
    image = readers.selection(file, settings)
    readers.check_size(file, image.shape, generators.MAX_VOXELS * coarsen ** len(image.shape))
    spacing = settings.spacing or image.spacing or (1.0,) * len(image.shape)
    if not all(0 < edge < math.inf for edge in spacing):
        edges = ", ".join(f"{edge:g}" if edge > 0 else "?" for edge in spacing)
        raise InputError(
            f"{file} gives only part of a voxel's size, [{edges}]: set `spacing` in microstructure"
        )
    values = colours.grey(image, file, settings.threshold is not None)
    labels = segmentation.segment(values, settings.threshold, file)
    return _sized(segmentation.coarsen(labels, coarsen), tuple(edge * coarsen for edge in spacing))


def _sized(labels: np.ndarray, spacing: tuple[float, ...] | None) -> Voxels:
    spacing = spacing or (1.0,) * labels.ndim
    if len(spacing) != labels.ndim:
        raise InputError(f"spacing has {len(spacing)} edges, but the cell is {labels.ndim}-D")
    return Voxels(np.ascontiguousarray(labels), spacing)
