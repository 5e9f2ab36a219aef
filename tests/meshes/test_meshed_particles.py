"""Meshes of exact particles, against areas and volumes in closed form, voxels, and Kirsch."""

import gmsh
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import spsolve

from rvefactory import meshes, microstructure
from rvefactory.config.microstructure import Microstructure
from rvefactory.config.reading import validate
from rvefactory.errors import InputError
from rvefactory.meshes.generating import mesh_layout
from rvefactory.meshes.kinds import KINDS
from rvefactory.microstructure.shapes import Ball, Layout

WRAPPED = {"shape": [40, 30], "fraction": 0.3, "radius": [4, 7], "periodic": True}
CELLS = {
    "circles": {"generator": "circles", **WRAPPED},
    "ellipses": {"generator": "ellipses", **WRAPPED},
    "inside": {"generator": "ellipses", **WRAPPED, "fraction": 0.15, "periodic": False},
    "fibres": {
        "generator": "fibres",
        "shape": [32, 5, 32],
        "axis": "y",
        "fraction": 0.5,
        "radius": 6,
    },
    "spheres": {"generator": "spheres", "shape": [14, 12, 13], "fraction": 0.2, "radius": 3.3},
}


def meshed(cell, seed=0, size=4, order=2, periodic=True, voids=()):
    cell = validate(Microstructure, cell)
    return meshes.mesh_particles(cell, np.random.default_rng(seed), size, order, periodic, voids)


def assert_sound(mesh):
    assert KINDS[mesh.kind].measure(mesh.points, mesh.elements)[1].min() > 0
    assert np.unique(mesh.elements).size == len(mesh.points)
    offsets = (mesh.points - mesh.points[meshes.periodic_nodes(mesh)]) / mesh.size
    assert np.abs(offsets - np.round(offsets)).max() < 1e-12


@pytest.mark.parametrize("name", CELLS)
@settings(max_examples=3)
@given(seed=st.integers(0, 2**32))
def test_a_seed_gives_the_particles_that_it_draws_as_voxels(name, seed):
    cell = CELLS[name]
    mesh = meshed(cell, seed)
    assert_sound(mesh)
    shares = np.bincount(mesh.labels, mesh.volumes) / np.prod(cell["shape"])
    assert shares.sum() == pytest.approx(1, rel=1e-10)
    assert shares[1] == pytest.approx(cell["fraction"], rel=3e-3 if name == "spheres" else 1e-5)
    voxels = microstructure.build(
        validate(Microstructure, cell), np.random.default_rng(seed)
    ).labels
    assert (mesh.picture(voxels.shape) != voxels).mean() < 0.006


@pytest.mark.parametrize(
    ("name", "error"), [("circles", 1e-3), ("fibres", 1e-3), ("spheres", 0.02)]
)
def test_straight_elements_inscribe_the_particles(name, error):
    mesh = meshed(CELLS[name], order=1)
    assert_sound(mesh)
    share = mesh.volumes[mesh.labels == 1].sum() / mesh.volumes.sum() / CELLS[name]["fraction"]
    assert 1 - error < share < 1


@pytest.mark.parametrize("miss", [0, 1e-7, -1e-4, 0.01, -0.01])
@pytest.mark.parametrize(("dimension", "faces"), [(2, 1), (2, 2), (3, 1), (3, 2), (3, 3)])
def test_a_ball_may_graze_a_face_an_edge_or_a_corner(dimension, faces, miss):
    centre = np.where(np.arange(dimension) < faces, (3 + miss) / np.sqrt(faces), 5)
    mesh = mesh_layout(Layout((10,) * dimension, centre[None], [Ball(3)]), 4, 2, True)
    assert_sound(mesh)
    exact = 9 * np.pi if dimension == 2 else 36 * np.pi
    assert mesh.volumes[mesh.labels == 1].sum() == pytest.approx(exact, rel=3e-3)


def test_voids_are_left_out_and_spacing_scales():
    mesh = meshed(CELLS["circles"] | {"spacing": [0.5, 2e-1]}, voids=[1])
    assert_sound(mesh)
    assert (mesh.size, set(mesh.labels)) == ((20, 6), {0})
    assert mesh.volumes.sum() == pytest.approx(0.7 * 120, rel=1e-5)
    floating = meshed(CELLS["circles"] | {"fraction": None, "count": 4}, voids=[0])
    carrying, islands = meshes.drop_islands(floating, periodic=True)
    assert (carrying.any(), islands) == (False, 4)


@pytest.mark.parametrize("shape", [[3, 5], [1, 5, 4]])
def test_a_block_is_meshed(shape):
    mesh = meshed({"shape": shape}, size=2)
    assert_sound(mesh)
    assert mesh.volumes.sum() == pytest.approx(np.prod(shape))


def test_meshing_repeats_in_silence_beside_a_callers_own_model(capfd):
    first = meshed(CELLS["spheres"])
    assert capfd.readouterr() == ("", "")
    gmsh.initialize(interruptible=False)
    try:
        gmsh.model.add("mine")
        again = meshed(CELLS["spheres"])
        assert gmsh.model.getCurrent() == "mine"
    finally:
        gmsh.finalize()
    assert np.array_equal(first.points[first.elements], again.points[again.elements])


@pytest.mark.parametrize(
    ("cell", "size", "cause"),
    [
        ({"generator": "irregular"}, 4, "irregular has no exact shapes"),
        ({"generator": "voronoi", "shape": [8, 8], "grains": 3}, 4, "voronoi has no exact shapes"),
        ({"generator": "circles", "gap": 0}, 4, "gap above 0"),
        (CELLS["spheres"], 0.01, "past the limit"),
    ],
)
def test_what_cannot_be_meshed_is_refused(cell, size, cause):
    with pytest.raises(InputError, match=cause):
        meshed(cell, size=size)


def test_a_small_hole_concentrates_stress_as_kirsch_found():
    """A plate with Young's modulus 1 and Poisson's ratio 0, pulled to a strain of 1 along y."""
    mesh = mesh_layout(Layout((100, 100), np.array([[50.0, 50.0]]), [Ball(1)]), 20, 2, False, [1])
    kind, nodes = KINDS[mesh.kind], mesh.points[mesh.elements]

    def slopes(at):
        jacobians = np.einsum("eai,qaj->eqij", nodes, kind.gradients(at))
        return kind.gradients(at) @ np.linalg.inv(jacobians), np.linalg.det(jacobians)

    g, determinants = slopes(np.array([[1, 1], [4, 1], [1, 4]]) / 6)
    outer = np.einsum("eq,eqai,eqbj->eaibj", determinants / 12, g, g)
    blocks = outer.swapaxes(2, 4) + np.einsum("eakbk,ij->eaibj", outer, np.eye(2))
    unknowns = (2 * mesh.elements[:, :, None] + [0, 1]).reshape(-1, 12)
    places = np.repeat(unknowns, 12, axis=1).ravel(), np.tile(unknowns, 12).ravel()
    stiffness = sparse.csr_array((blocks.ravel(), places))
    free = np.column_stack([mesh.points[:, 1] % 100 > 0] * 2).ravel()
    moved = (mesh.points * [0, 1]).ravel()
    moved[free] -= spsolve(stiffness[free][:, free], (stiffness @ moved)[free])
    stress = np.einsum("eqa,ea->eq", slopes(kind.nodes)[0][..., 1], moved[1::2][mesh.elements])
    assert stress.max() == pytest.approx(3, rel=0.01)
