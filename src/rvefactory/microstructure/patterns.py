"""Periodic microstructures that fill the cell: random fields, grains and layers."""

import numpy as np

from rvefactory.config.generators import GaussianField, Laminate, Voronoi


def gaussian_field(settings: GaussianField, rng: np.random.Generator) -> np.ndarray:
    """White noise under a Gaussian filter of width length / 2, cut at the fraction's quantile."""
    from scipy import fft, ndimage

    fraction, length = rng.uniform(*settings.fraction), rng.uniform(*settings.length)
    spectrum = fft.rfftn(rng.standard_normal(settings.shape, dtype=np.float32))
    spectrum = ndimage.fourier_gaussian(spectrum, length / 2, n=settings.shape[-1])
    field = fft.irfftn(spectrum, settings.shape).ravel()
    matrix = min(round((1 - fraction) * field.size), field.size - 1)
    return (field >= np.partition(field, matrix)[matrix]).astype(np.uint8).reshape(settings.shape)


def voronoi(settings: Voronoi, rng: np.random.Generator) -> np.ndarray:
    """Each voxel belongs to the nearest of `grains` uniformly random seeds."""
    from scipy.spatial import KDTree

    shape = settings.shape
    seeds = KDTree(rng.random((settings.grains, len(shape))) * shape, boxsize=shape)
    labels = np.empty(shape, np.min_scalar_type(settings.grains - 1))
    plane = np.moveaxis(np.indices((1, *shape[1:])), 0, -1)[0] + 0.5
    for x in range(shape[0]):
        plane[..., 0] = x + 0.5
        labels[x] = seeds.query(plane)[1]
    return labels


def laminate(settings: Laminate) -> np.ndarray:
    axis = "xyz".index(settings.normal)
    centres = (np.arange(settings.shape[axis]) + 0.5) / settings.shape[axis]
    layers = np.digitize(centres, np.cumsum(settings.fractions)[:-1])
    labels = np.empty(settings.shape, np.min_scalar_type(len(settings.fractions)))
    np.moveaxis(labels, axis, -1)[:] = layers
    return labels
