"""Generated microstructures, measured with scipy.ndimage."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import KDTree

from rvefactory import api, microstructure
from rvefactory.config.microstructure import Microstructure
from rvefactory.config.reading import validate
from rvefactory.connectivity import drop_islands
from rvefactory.errors import InputError
from rvefactory.microstructure import particles

seeds = st.integers(0, 2**32)
pore_shapes = st.sampled_from(["circles", "ellipses", "irregular"])


def generate(seed=0, **settings):
    settings = validate(Microstructure, settings)
    return microstructure.build(settings, np.random.default_rng(seed)).labels


def smallest_gap(labels):
    pieces, count = ndimage.label(labels, np.ones((3,) * labels.ndim))
    others = ((pieces > 0) & (pieces != piece) for piece in range(1, count + 1))
    return min(
        ndimage.distance_transform_edt(pieces != piece)[other].min()
        for piece, other in enumerate(others, 1)
    )


@given(seeds, pore_shapes)
def test_pores_keep_their_number_size_and_distance(seed, generator):
    labels = generate(seed, generator=generator, shape=[90, 70], count=6, radius=[5, 7], gap=3)
    pieces, count = ndimage.label(labels, np.ones((3, 3)))
    radii = np.sqrt(np.bincount(pieces.ravel())[1:] / np.pi)
    assert count == 6
    assert 4.7 < radii.min() <= radii.max() < 7.3
    assert smallest_gap(labels) > 3
    assert labels[3:-3, 3:-3].sum() == labels.sum()


@given(seeds, pore_shapes, st.floats(0.05, 0.3), st.booleans())
def test_the_target_porosity_is_met(seed, generator, fraction, periodic):
    labels = generate(seed, generator=generator, fraction=fraction, periodic=periodic)
    assert labels.mean() == pytest.approx(fraction, rel=0.01)


def pieces_on_a_torus(labels):
    """The number of pieces that share no node, or None if one is joined to its own image."""
    pieces, _ = ndimage.label(np.tile(labels, (3,) * labels.ndim), np.ones((3,) * labels.ndim))
    boxes = ndimage.find_objects(pieces)
    if any(s.stop - s.start >= n for box in boxes for s, n in zip(box, labels.shape, strict=True)):
        return None
    return sum(all(s.start // n == 1 for s, n in zip(b, labels.shape, strict=True)) for b in boxes)


@pytest.mark.parametrize(
    "settings",
    [
        {"generator": "spheres", "shape": [16] * 3, "count": 7, "radius": 3},
        {"generator": "spheres", "shape": [16] * 3, "count": 9, "radius": 3},
        {"generator": "fibres", "shape": [1, 32, 32], "count": 5, "radius": 6.25},
        {"generator": "circles", "shape": [32, 32], "count": 12, "radius": 3},
        {"generator": "circles", "shape": [9, 20], "count": 2, "radius": 3.7},
        {"generator": "ellipses", "shape": [32, 32], "count": 7, "radius": 4},
        {"generator": "ellipses", "shape": [16, 16], "count": 1, "radius": 5},
        {"generator": "irregular", "shape": [48, 48], "count": 7, "radius": 6, "roughness": 0.12},
    ],
    ids=lambda settings: f"{settings['count']} {settings['generator']}",
)
@given(seed=seeds, gap=st.sampled_from([{}, {"gap": 0.01}, {"gap": 1}]))
def test_particles_share_no_node_with_each_other_or_their_images(settings, seed, gap):
    labels = generate(seed, periodic=True, **settings, **gap)
    assert pieces_on_a_torus(labels.squeeze()) == settings["count"]


@given(seeds, st.sampled_from([([6, 6, 6], 1, 2.2), ([8, 8, 8], 2, 2.6), ([6, 6], 1, 2.4)]))
def test_a_cell_of_a_few_voxels_still_holds_its_particles_apart(seed, case):
    shape, count, radius = case
    generator = "spheres" if len(shape) == 3 else "circles"
    labels = generate(
        seed, generator=generator, shape=shape, count=count, radius=radius, periodic=True
    )
    assert pieces_on_a_torus(labels) == count
    assert drop_islands(labels == 1, periodic=True)[1] == count  # none joins its own image


@given(seeds, st.sampled_from(["ellipses", "irregular"]))
def test_outlines_keep_the_gap_across_faces_too(seed, generator):
    given = {"generator": generator, "shape": [60, 50], "fraction": 0.3, "radius": [3, 8], "gap": 2}
    settings = validate(Microstructure, given | {"periodic": True})
    layout = particles.place(settings, np.random.default_rng(seed))
    edges = [
        (c + s.outline) % layout.box for c, s in zip(layout.centres, layout.shapes, strict=True)
    ]
    owner = np.repeat(np.arange(len(edges)), len(edges[0]))
    near = KDTree(np.concatenate(edges), boxsize=layout.box).query_pairs(2, output_type="ndarray")
    assert (owner[near[:, 0]] == owner[near[:, 1]]).all()


def test_a_filled_rubber_is_not_stiffened_by_welded_particles():
    """Rigid spheres in an incompressible matrix: (1 - 0.2 / 0.64)^-1.6 = 1.8 by Krieger and
    Dougherty. Voxels this coarse add a third, and shared nodes made it 3 to 5."""
    rubber = {"law": "elastic", "young": 1, "poisson": 0.499}
    filler = {"law": "elastic", "young": 1000, "poisson": 0.3}
    spheres = {"generator": "spheres", "shape": [16] * 3, "fraction": 0.2, "radius": 3}
    constants = api.stiffness(
        {"microstructure": spheres, "phases": {0: rubber, 1: filler}}
    ).constants()
    assert np.mean([constants[f"young_{axis}"] for axis in "xyz"]) == pytest.approx(2.4, abs=0.3)


def test_a_pack_that_only_fits_welded_is_refused_with_the_remedy():
    dense = {"generator": "fibres", "shape": [1, 24, 24], "fraction": 0.65, "radius": 3}
    with pytest.raises(InputError, match=r"share no node.*Enlarge shape and radius"):
        generate(**dense, gap=0.1)
    finer = dense | {"shape": [1, 96, 96], "radius": 12}
    assert generate(**finer, gap=0.1).mean() == pytest.approx(0.65, abs=0.005)
    assert generate(**dense, gap=0).mean() == pytest.approx(0.65, abs=0.02)


def test_a_seed_fixes_the_image():
    first, again, other = (generate(seed, generator="irregular") for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_an_ellipse_has_its_aspect_and_angle():
    labels = generate(generator="ellipses", count=1, radius=40, aspect=2.5, angle=30)
    moments, axes = np.linalg.eigh(np.cov(np.nonzero(labels)))
    assert np.sqrt(moments[1] / moments[0]) == pytest.approx(2.5, rel=0.01)
    assert np.degrees(np.arctan(axes[1, 1] / axes[0, 1])) == pytest.approx(30, abs=0.3)


@pytest.mark.parametrize("seed", range(3))
def test_fibres_pack_densely_and_run_along_their_axis(seed):
    labels = generate(
        seed, generator="fibres", shape=[96, 3, 96], axis="y", fraction=0.62, radius=12, gap=1.5
    )
    assert (labels == labels[:, :1]).all()
    assert labels.mean() == pytest.approx(0.62, abs=0.005)
    assert smallest_gap(np.roll(labels[:, 0], 48, (0, 1))) >= 1.5


def test_spheres_wrap_around_and_favour_no_place():
    cells = [
        generate(seed, generator="spheres", shape=[20, 25, 20], fraction=0.3, radius=5)
        for seed in range(40)
    ]
    assert np.mean(cells) == pytest.approx(0.3, abs=0.003)
    assert np.mean(cells, axis=(0, 2, 3)) == pytest.approx(0.3, abs=0.06)


@pytest.mark.parametrize(
    "settings",
    [
        {"generator": "circles", "count": 500, "radius": 20},
        {"generator": "circles", "count": 1, "radius": 130},
        {"generator": "circles", "fraction": 0.8, "radius": 20},
        {"generator": "irregular", "fraction": 0.75},
    ],
)
def test_an_impossible_packing_is_refused(settings):
    with pytest.raises(InputError, match="do not fit"):
        generate(**settings)


def test_a_gaussian_field_has_its_fraction_and_correlation():
    """Two normal variables of correlation r are both positive with chance 1/4 + asin(r) / 2 pi."""
    labels = generate(generator="gaussian_field", shape=[512, 384], fraction=0.5, length=5)
    assert labels.mean() == 0.5
    for axis in (0, 1):
        both = (labels & np.roll(labels, 5, axis)).mean()
        assert both == pytest.approx(0.25 + np.arcsin(np.exp(-1)) / (2 * np.pi), abs=0.004)


def test_voronoi_grains_are_periodic():
    labels = generate(generator="voronoi", shape=[24, 24, 24], grains=12)
    assert np.unique(labels).tolist() == list(range(12))
    for axis in range(3):
        alike = np.moveaxis(labels == np.roll(labels, 1, axis), axis, 0).mean(axis=(1, 2))
        assert alike[0] == pytest.approx(alike[1:].mean(), abs=0.1)


def test_a_laminate_has_whole_layers():
    labels = generate(generator="laminate", shape=[2, 10, 3], normal="y", fractions=[0.2, 0.3, 0.5])
    assert (labels == np.array([0, 0, 1, 1, 1, 2, 2, 2, 2, 2])[:, None]).all()
    with pytest.raises(InputError, match="whole layers"):
        generate(generator="laminate", shape=[10, 2], fractions=[0.25, 0.75])


def test_a_mix_draws_from_each_generator():
    field = {"generator": "gaussian_field", "shape": [10, 10]}
    mix = [field | {"fraction": 0.1}, field | {"fraction": 0.4}]
    assert {generate(seed, mix=mix).mean() for seed in range(10)} == {0.1, 0.4}
