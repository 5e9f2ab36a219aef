import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from images.cells import POROUS, ROCK, cell_of, discs, generated
from images.pixel_mesh import pixel_stiffness
from numpy.testing import assert_allclose
from scipy import ndimage

from rvefactory import api, quadtree
from rvefactory.errors import InputError
from rvefactory.quadtree.element import hybrid_element
from rvefactory.quadtree.tree import leaves

pytestmark = pytest.mark.filterwarnings("ignore:Matrix is nearly singular")

SOLID = 16 / (1 - 0.22**2) * np.array([[1, 0.22, 0], [0.22, 1, 0], [0, 0, 0.39]])
SKEWED = np.array([[3.0, 0.8, 0.3], [0.8, 1.5, -0.2], [0.3, -0.2, 0.7]])
BOUNDARIES = ["confined", "periodic"]
MAIN = [0, 1, 0, 2], [0, 1, 1, 2]


def blobs(seed, shape, porosity=0.2):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2, mode="wrap")
    return field < np.quantile(field, porosity)


@pytest.mark.parametrize("pattern", range(16))
@pytest.mark.parametrize("outline", [(1, 1, 0.5, 0.5), (0.75, 3, 0.5, 1.5)])
def test_every_pattern_passes_the_patch_test_with_three_rigid_modes(pattern, outline):
    element = hybrid_element(*outline, pattern, tuple(SKEWED.flat))
    slots = [slot for slot in range(8) if slot % 2 == 0 or pattern >> slot // 2 & 1]
    used = (2 * np.array(slots)[:, None] + (0, 1)).ravel()
    stiffness = element.stiffness[np.ix_(used, used)]
    energies = np.linalg.eigvalsh(stiffness)
    assert np.abs(energies[:3]).max() < 1e-12 and energies[3] > 1e-3

    gradient = np.array([[0.3, -0.7], [0.2, 0.5]])  # with a rotation in it
    xx, yy, xy = stress = SKEWED @ [0.3, 0.5, -0.7 + 0.2]
    displacement = (element.nodes @ gradient.T + (4, 5)).ravel()
    points = np.random.default_rng(0).random((5, 2)) * outline[:2]
    assert_allclose(element.stress(points)[..., used] @ displacement, [stress] * 5, atol=1e-11)
    chord = np.roll(element.nodes, -1, axis=0) - np.roll(element.nodes, 1, axis=0)
    forces = np.column_stack([chord[:, 1], -chord[:, 0]]) / 2 @ [[xx, xy], [xy, yy]]
    assert_allclose(stiffness @ displacement, forces.ravel(), atol=1e-11)


shapes = st.tuples(st.integers(1, 150), st.integers(1, 150))


@given(shapes, st.integers(0, 99), st.booleans())
def test_squares_tile_the_solid_and_are_balanced(shape, seed, periodic):
    material = -discs(shape, np.random.default_rng(seed).random((2, 2)) * shape, 6).astype(int)
    sizes = np.zeros(shape, int)
    for (x, y), size in zip(*leaves(material, periodic), strict=True):
        assert not sizes[x : x + size, y : y + size].any()
        sizes[x : x + size, y : y + size] = size
    assert ((sizes > 0) == (material == 0)).all()
    for along in (sizes, sizes.T):
        first, second = (along, np.roll(along, 1, 0)) if periodic else (along[1:], along[:-1])
        assert (np.maximum(first, second) <= 2 * np.minimum(first, second))[
            first * second > 0
        ].all()


@given(shapes, st.integers(0, 99), st.sampled_from(BOUNDARIES))
def test_a_mesh_of_two_equal_phases_has_uniform_stress(shape, seed, boundary):
    labels = discs(shape, np.random.default_rng(seed).random((2, 2)) * shape, 6)
    cell = cell_of(labels, boundary, {0: ROCK, 1: ROCK})
    assert_allclose(quadtree.stiffness(cell).matrix, SOLID, atol=1e-9)
    field = quadtree.stress_field(cell, (1, -2, 3))
    assert np.abs(field - SOLID @ (1, -2, 3)).max() < 1e-7


@pytest.mark.parametrize("poisson", [0.0, 0.3])
@pytest.mark.parametrize(
    ("diameter", "young", "contraction", "shear"),
    [(0.3, 0.8244, 0.0502, 0.7450), (0.5, 0.6168, 0.0814, 0.4177)],
)
def test_slots_perforated_plate(poisson, diameter, young, contraction, shear):
    """T. Slot, Stress Analysis of Thick Perforated Plates (1972), Table B.2, for Poisson 0."""
    phases = {0: {"law": "elastic", "young": 1, "poisson": poisson}, 1: "void"}
    labels = discs((1000, 1000), [(500, 500)], 500 * diameter)
    found = quadtree.stiffness(cell_of(labels, "periodic", phases)).constants()
    assert found["young_x"] == pytest.approx(young, rel=0.003)
    assert found["poisson_xy"] == pytest.approx(contraction + poisson * young, abs=0.002)
    # Poisson's ratio adds 2 nu / E to the shear compliance, whatever the holes.
    assert 1 / found["shear_xy"] == pytest.approx(2 / shear + 2 * poisson, rel=0.006)


def test_the_papers_nine_pores():
    """Radius 0.15 mm in a plate of 2 x 2 mm and 160 GPa."""
    pores = {"generator": "circles", "shape": [256, 256], "count": 9, "radius": 0.15 * 128}
    phases = {0: ROCK | {"young": 160}, 1: "void"}
    ours = quadtree.stiffness(generated(0, pores, phases))
    theirs = api.solve_stiffness(generated(0, pores, phases, solver="dolfinx"))
    assert ours.porosity == pytest.approx(0.159, abs=0.001)
    assert_allclose(ours.matrix[MAIN], theirs.matrix[MAIN], rtol=0.006)
    # Mori-Tanaka ignores where the pores lie, which moves the modulus by some percent.
    mori_tanaka = 160 * (1 - 0.159) / (1 + 2 * 0.159)
    assert ours.constants()["young"] == pytest.approx(mori_tanaka, rel=0.08)


@pytest.mark.parametrize(("boundary", "plane"), [("confined", "strain"), ("periodic", "stress")])
def test_circular_pores_agree_with_dolfinx(boundary, plane):
    pores = {"generator": "circles", "shape": [201, 130], "count": 8, "radius": [8, 20]}
    settings = {"boundary": boundary, "plane": plane, "element": "full"}
    ours = quadtree.stiffness(generated(1, pores, **settings))
    theirs = api.solve_stiffness(generated(1, pores, solver="dolfinx", **settings))
    assert_allclose(ours.matrix[MAIN], theirs.matrix[MAIN], rtol=0.006)
    assert_allclose(ours.matrix[2, :2], theirs.matrix[2, :2], atol=0.006 * theirs.matrix[2, 2])
    for name in ("young", "poisson"):
        assert ours.constants()[name] == pytest.approx(theirs.constants()[name], rel=0.006)


def test_the_berea_slice_with_its_islands(reference):
    scan = {"file": str(reference / "rock" / "berea_slice200.png")}
    cell = generated(0, scan, {0: ROCK, 255: "void"}, boundary="periodic")
    result = quadtree.stiffness(cell)
    assert result.islands > 10 and result.porosity == pytest.approx(0.21346, abs=1e-5)
    assert result.matrix[0, 0] / 16 == pytest.approx(0.20, abs=0.005)
    assert_allclose(result.matrix[MAIN], pixel_stiffness(cell)[MAIN], rtol=0.003)


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_all_solid_and_all_void(boundary):
    solid = quadtree.stiffness(cell_of(np.zeros((37, 90)), boundary))
    assert_allclose(solid.matrix, SOLID, atol=1e-10)
    assert (solid.constants()["young"], solid.constants()["poisson"]) == pytest.approx((16, 0.22))
    empty = cell_of(np.ones((37, 90)), boundary)
    assert not quadtree.stiffness(empty).matrix.any()
    assert np.isnan(quadtree.stiffness(empty).constants()["poisson"])
    assert not quadtree.stress_field(empty, (1, 0, 0)).any()


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_pores_on_the_border(boundary):
    cell = cell_of(discs((150, 110), [(0, 0), (75, 108), (150, 50), (60, 50)], 20), boundary)
    assert_allclose(quadtree.stiffness(cell).matrix[MAIN], pixel_stiffness(cell)[MAIN], rtol=0.008)


def test_a_strip_carries_load_along_itself_only():
    labels = np.ones((64, 50))
    labels[:, 10:30] = 0
    matrix = quadtree.stiffness(cell_of(labels, "periodic")).matrix
    assert matrix[0, 0] == pytest.approx(16 * 0.4)
    assert np.count_nonzero(matrix) == 1


def test_solids_that_meet_at_one_corner_are_hinged():
    labels = np.kron([[0, 1], [1, 0]], np.ones((24, 24), int))
    cell = cell_of(labels)
    result, expected = quadtree.stiffness(cell), pixel_stiffness(cell)
    assert result.islands == 0 and expected[0, 0] > 0.5
    # All the load passes through one node, where every element converges slowly.
    assert_allclose(result.matrix, expected, rtol=0.04, atol=1e-6)


def test_a_flap_on_a_hinge_changes_nothing():
    labels = np.zeros((40, 40), int)
    labels[10:30, 10:30] = 1
    labels[10:15, 10:15] = 0
    flapped = labels.copy()
    flapped[15:20, 15:20] = 0
    plain, hinged = (quadtree.stiffness(cell_of(each)).matrix for each in (labels, flapped))
    assert_allclose(hinged, plain, rtol=1e-9)


def test_a_laminate_of_three_solids_has_backus_averages():
    layers = [(100, 0.4), (25, 0.25), (50, 0.3)]
    phases = {i: {"law": "elastic", "young": e, "poisson": nu} for i, (e, nu) in enumerate(layers)}
    labels = np.repeat([0, 1, 2], [20, 30, 50])[:, None].repeat(77, axis=1)
    matrix = quadtree.stiffness(cell_of(labels, "periodic", phases, plane="strain")).matrix
    assert_allclose(matrix[MAIN], [54.4605809129, 70.1939264055, 24.3775933610, 16.2337662338])


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_random_moduli_oblong_pixels_and_an_orthotropic_phase(boundary):
    fibres = {"law": "orthotropic", "e1": 60, "e2": 9, "e3": 9, "g12": 5, "g13": 5, "g23": 3}
    fibres |= {"nu12": 0.3, "nu13": 0.3, "nu23": 0.4, "orientation": [30, 0, 0]}
    phases = {0: ROCK | {"young": {"mean": 16, "kappa": 0.5}}, 1: fibres}
    pores = {
        "generator": "circles",
        "shape": [70, 45],
        "count": 4,
        "radius": 9,
        "spacing": [1, 1.5],
    }
    cell = generated(3, pores, phases, boundary=boundary)
    expected = pixel_stiffness(cell)
    assert_allclose(quadtree.stiffness(cell).matrix, expected, atol=0.002 * expected.max())


@given(st.integers(0, 999), st.sampled_from(BOUNDARIES), st.floats(0.05, 0.6))
def test_bounded_and_unchanged_by_swapping_the_axes(seed, boundary, porosity):
    labels = blobs(seed, (45, 38), porosity)
    matrix = quadtree.stiffness(cell_of(labels, boundary)).matrix
    assert np.linalg.eigvalsh(matrix)[0] > -1e-9
    assert np.linalg.eigvalsh((1 - labels.mean()) * SOLID - matrix)[0] > -1e-9
    swapped = quadtree.stiffness(cell_of(labels.T, boundary)).matrix
    assert_allclose(swapped[np.ix_([1, 0, 2], [1, 0, 2])], matrix, atol=1e-7)


def test_stress_beside_a_small_hole_is_kirschs():
    cell = cell_of(discs((601, 601), [(300.5, 300.5)], 20), "periodic", POROUS)
    strain = np.linalg.solve(quadtree.stiffness(cell).matrix, [1, 0, 0])
    field = quadtree.stress_field(cell, strain)
    ratio = 20 / np.arange(24, 120)
    assert_allclose(field[300, 324:420, 0], 1 + ratio**2 / 2 + 3 * ratio**4 / 2, rtol=0.03)
    assert_allclose(field.mean(axis=(0, 1)), [1, 0, 0], atol=1e-3)
    assert not field[300, 300].any()


def test_refuses_what_it_cannot_solve():
    with pytest.raises(InputError, match="2-D"):
        quadtree.stiffness(cell_of(np.zeros((3, 3, 3))))
    with pytest.raises(InputError, match="three finite numbers"):
        quadtree.stress_field(cell_of(np.zeros((3, 3))), (1, np.nan, 0))
