"""Meshes that Gmsh, meshio and other people wrote, against the areas and volumes they enclose."""

import gmsh
import meshio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rvefactory import connectivity, meshes
from rvefactory.errors import InputError

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0.5, 0.5]])
FAN = np.array([[0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4]])


@pytest.fixture
def model():
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    gmsh.option.setNumber("General.Terminal", 0)
    yield gmsh.model
    gmsh.finalize()


def save(file, **options):
    for name, value in options.items():
        gmsh.option.setNumber(f"Mesh.{name}", value)
    gmsh.write(str(file))
    return file


def plate(model):
    """4 x 3, off the origin, with a disc of radius 1."""
    parts = [(2, model.occ.addRectangle(-2, -1, 5, 4, 3)), (2, model.occ.addDisk(0, 0.5, 5, 1, 1))]
    model.occ.fragment(parts[:1], parts[1:])
    model.occ.synchronize()
    model.addPhysicalGroup(2, [2], 7, "fibre")
    model.addPhysicalGroup(2, [3], 3, "resin")
    model.addPhysicalGroup(1, [model.getEntities(1)[0][1]], 7, "rim")
    gmsh.option.setNumber("Mesh.MeshSizeMax", 0.25)
    model.mesh.generate(2)
    model.mesh.setOrder(2)


def written(folder, points, cells, **more):
    meshio.write_points_cells(folder / "a.xdmf", np.array(points, float), cells, **more)
    return folder / "a.xdmf"


def grid(solid):
    corners = np.argwhere(solid)[:, None] + [[0, 0], [1, 0], [1, 1], [0, 1]]
    points, elements = np.unique(corners.reshape(-1, 2), axis=0, return_inverse=True)
    labels = np.zeros(len(corners), int)
    return meshes.Mesh(points * 1.0, elements.reshape(-1, 4), "quad", labels, {}, solid.shape)


@pytest.mark.parametrize("everything", [False, True])
@pytest.mark.parametrize(
    ("name", "version", "binary"),
    [("a.msh", 2.2, 0), ("a.msh", 2.2, 1), ("a.msh", 4.1, 0), ("a.MSH", 4.1, 1), ("a.inp", 4.1, 0)],
)
def test_a_plate_reads_alike_from_each_format(tmp_path, model, name, version, binary, everything):
    plate(model)
    model.mesh.reverse([(2, 2)])
    if everything:
        model.addPhysicalGroup(2, [2, 3], 1, "all")
    file = save(tmp_path / name.lower(), MshFileVersion=version, Binary=binary)
    mesh = meshes.read_mesh(file.rename(tmp_path / name))
    assert (mesh.kind, sorted(mesh.names)) == ("triangle6", ["fibre", "resin"])
    assert mesh.size == pytest.approx((4, 3))
    assert mesh.volumes.sum() == pytest.approx(12, rel=1e-12)
    assert mesh.volumes[mesh.labels == mesh.names["fibre"]].sum() == pytest.approx(np.pi, rel=1e-4)

    x, y = (np.indices((40, 60)) + 0.5) * np.array([0.1, 0.05])[:, None, None]
    disc = np.hypot(x - 2, y - 1.5) < 1
    holed = mesh.select(mesh.labels == mesh.names["resin"])
    assert (holed.picture((40, 60)) == np.where(disc, meshes.NO_ELEMENT, mesh.names["resin"])).all()


@pytest.mark.parametrize(
    ("kind", "dimension", "recombine", "order", "incomplete"),
    [
        ("triangle", 2, False, 1, 0),
        ("quad", 2, True, 1, 0),
        ("quad8", 2, True, 2, 1),
        ("quad9", 2, True, 2, 0),
        ("tetra", 3, False, 1, 0),
        ("tetra10", 3, False, 2, 0),
        ("hexahedron", 3, True, 1, 0),
        ("hexahedron20", 3, True, 2, 1),
        ("hexahedron27", 3, True, 2, 0),
    ],
)
def test_every_kind_has_exact_volumes(
    tmp_path, model, kind, dimension, recombine, order, incomplete
):
    shape = [(0, model.geo.addPoint(0, 0, 0))]
    for step in np.eye(3)[:dimension]:
        shape = model.geo.extrude(shape, *step, [2], recombine=recombine)[1:2]
    model.geo.synchronize()
    model.addPhysicalGroup(dimension, [shape[0][1]], 4)
    gmsh.option.setNumber("Mesh.SecondOrderIncomplete", incomplete)
    model.mesh.generate(dimension)
    model.mesh.setOrder(order)
    mesh = meshes.read_mesh(save(tmp_path / "a.msh"))
    assert mesh.kind == kind
    assert (mesh.picture((7, 4, 5)[:dimension]) == 4).all()
    # Stretching x to x (1 + y) doubles one side of the unit box, and adds half to its volume.
    mesh.points[:, 0] *= 1 + mesh.points[:, 1]
    assert mesh.volumes.sum() == pytest.approx(1.5, rel=1e-12)


@pytest.mark.parametrize("name", ["a.xdmf", "a.mesh", "a.meshb"])
def test_tags_come_from_xdmf_and_medit(tmp_path, name):
    tags = {"tag": [np.array([9]), np.array([1, 1, 2, 5])]}
    cells = [("line", [[0, 1]]), ("triangle", FAN[:, ::-1])]
    meshio.write_points_cells(tmp_path / name, [*SQUARE, [9, 9]], cells, cell_data=tags)
    mesh = meshes.read_mesh(tmp_path / name)
    assert (mesh.labels.tolist(), mesh.size) == ([1, 1, 2, 5], (1, 1))
    assert mesh.volumes == pytest.approx(0.25)
    assert set(meshes.mesh_files(tmp_path / name)) == set(tmp_path.iterdir())


@pytest.mark.parametrize("order", [1, 2])
def test_tags_come_from_the_grids_that_dolfinx_adds(tmp_path, model, order):
    import dolfinx.io.gmsh
    from mpi4py import MPI

    plate(model)
    model.mesh.setOrder(order)
    data = dolfinx.io.gmsh.model_to_mesh(model, MPI.COMM_SELF, 0, gdim=2)
    with dolfinx.io.XDMFFile(MPI.COMM_SELF, tmp_path / "a.xdmf", "w") as file:
        file.write_mesh(data.mesh)
        for tags in (data.facet_tags, data.cell_tags):
            data.mesh.topology.create_connectivity(tags.dim, 2)
            file.write_meshtags(tags, data.mesh.geometry)
    mesh = meshes.read_mesh(tmp_path / "a.xdmf")
    areas = np.bincount(mesh.labels, mesh.volumes)[[3, 7]]
    assert areas == pytest.approx([12 - np.pi, np.pi], rel=0.02 if order == 1 else 1e-4)


@pytest.mark.parametrize("binary", [0, 1])
def test_a_group_without_a_name_is_not_hidden_by_an_earlier_one(tmp_path, model, binary):
    plate(model)
    model.removePhysicalGroups()
    model.addPhysicalGroup(2, [2, 3], 1)
    model.addPhysicalGroup(2, [2], 2)
    mesh = meshes.read_mesh(save(tmp_path / "a.msh", Binary=binary))
    assert np.bincount(mesh.labels, mesh.volumes) == pytest.approx([12 - np.pi, 0, np.pi], rel=1e-4)


def test_saving_everything_never_misplaces_a_name(tmp_path, model):
    plate(model)
    with pytest.raises(InputError, match="SaveAll"):
        meshes.read_mesh(save(tmp_path / "a.msh", SaveAll=1))
    mesh = meshes.read_mesh(save(tmp_path / "a.msh", MshFileVersion=2.2))
    assert (mesh.names, set(mesh.labels)) == ({}, {2, 3})


DECK = """*Heading
*Part, name=Cell
*Node
10, 0., 0.
20, 1., 0.
** more of the same block
30, 2., 0.
*Include, input=top.inp
*Element, type=CPE4R
7, 10, 20,
   50, 40
9, 20, 30, 60, 50
*Elset, elset=Both, generate
7, 9, 2
*Elset, elset=Left
7,
*Elset, elset="Right side"
9
"""


def test_an_abaqus_deck_is_read_with_its_includes(tmp_path):
    (tmp_path / "top.inp").write_text("*NODE\n40, 0, 1\n50, 1, 1\n60, 2, 1\n")
    (file := tmp_path / "a.inp").write_text(DECK, encoding="utf-8-sig", newline="\r\n")
    mesh = meshes.read_mesh(file)
    assert (mesh.names, mesh.labels.tolist()) == ({"Left": 1, "Right side": 2}, [1, 2])
    assert mesh.volumes == pytest.approx([1, 1])
    assert meshes.mesh_files(file) == [file, tmp_path / "top.inp"]

    file.write_text(DECK + "*Solid Section, elset=BOTH, material=steel\n")
    assert meshes.read_mesh(file).names == {"Both": 1}
    file.write_text(DECK + "*Instance, name=a\n*Instance, name=b\n")
    with pytest.raises(InputError, match="several instances"):
        meshes.read_mesh(file)


def test_overlapping_sets_are_refused(tmp_path):
    sets = {"a": [np.array([0, 1, 2])], "b": [np.array([2, 3])]}
    meshio.write_points_cells(tmp_path / "a.inp", SQUARE, [("triangle", FAN)], cell_sets=sets)
    (tmp_path / "a.inp").write_text((tmp_path / "a.inp").read_text().replace("R3D3", "CPS3"))
    with pytest.raises(InputError, match="both 'b' and 'a'"):
        meshes.read_mesh(tmp_path / "a.inp")


CURVED = [[0, 0], [1, 0], [0, 1], [0.5, 0.3], [0.5, 0.5], [0, 0.5]]


@pytest.mark.parametrize(
    ("points", "cells", "cause"),
    [
        ([*SQUARE[:4], [0.5, -0.1]], [("triangle", FAN)], "element 1 at .* is inverted"),
        ([*SQUARE[:4], [1, 0.5]], [("triangle", FAN)], "element 2 at .* is degenerate"),
        (CURVED, [("triangle6", [range(6)])], "element 1 at .* is inverted"),
        (SQUARE, [("triangle", [*FAN, [0, 1, 2]])], "overlap"),
        ([*SQUARE[:4], [0, 0], [1, 1]], [("triangle", [[0, 1, 2], [4, 5, 3]])], "not joined"),
        (SQUARE, [("triangle", FAN), ("quad", [[0, 1, 2, 3]])], "mixes quad and triangle"),
        (np.c_[SQUARE, [0, 0, 0, 0, 1]], [("triangle", FAN)], "plane of constant z"),
        (SQUARE, [("line", [[0, 1]])], "no 2-D or 3-D elements"),
    ],
)
def test_a_faulty_mesh_is_refused_with_the_cause(tmp_path, points, cells, cause):
    with pytest.raises(InputError, match=f"a.xdmf: .*{cause}"):
        meshes.read_mesh(written(tmp_path, points, cells))


@pytest.mark.parametrize("name", ["a.msh", "a.xdmf", "a.inp", "a.mesh"])
def test_a_file_that_is_no_mesh_is_refused(tmp_path, name):
    (tmp_path / name).write_text("not a mesh\n")
    with pytest.raises(InputError, match=name):
        meshes.read_mesh(tmp_path / name)


def test_opposite_nodes_are_paired_or_named(tmp_path):
    mesh = grid(np.ones((3, 2), bool))
    assert (mesh.points[meshes.periodic_nodes(mesh)] == mesh.points % (3, 2)).all()
    mesh.points[(mesh.points == (3, 1)).all(axis=1)] = 3, 1.01
    with pytest.raises(InputError, match=r"x = 0 and x = 3 .* node at \(0, 1\)"):
        meshes.periodic_nodes(mesh)


@given(st.integers(0, 2**32), st.floats(0.2, 0.6), st.booleans())
def test_islands_are_those_of_the_same_voxels(seed, share, periodic):
    solid = np.random.default_rng(seed).random((9, 12)) < share
    expected, islands = connectivity.drop_islands(solid, periodic)
    carrying, count = meshes.drop_islands(grid(solid), periodic)
    assert (carrying.tolist(), count) == (expected[solid].tolist(), islands)


@pytest.mark.parametrize(
    ("name", "phases", "volume"),
    [
        ("ferrite/periodic-rve-coarse.msh", "inclusions matrix", 1),
        ("ferrite/periodic-rve.msh", "inclusions matrix", 1),
        ("texgen/VoxelContinuumTest.inp", "Matrix Yarn0", 1),
        ("texgen/TetgenTestPeriodic.inp", "Matrix Yarn0 Yarn1 Yarn2 Yarn3", 0.88),
    ],
)
def test_other_peoples_meshes_are_periodic_as_saved(reference, name, phases, volume):
    mesh = meshes.read_mesh(reference / name)
    assert sorted(mesh.names) == phases.split()
    assert set(mesh.labels.tolist()) == set(mesh.names.values())
    assert mesh.volumes.sum() == pytest.approx(volume)
    assert (mesh.points[meshes.periodic_nodes(mesh)] < np.array(mesh.size) - 1e-4).all()
