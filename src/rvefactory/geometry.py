"""A cell's geometry, as voxels or as a mesh, and which of it carries load."""

import numpy as np

from rvefactory import connectivity, meshes, microstructure
from rvefactory.config.cell import CellSettings, MeshSettings
from rvefactory.config.microstructure import File, Microstructure
from rvefactory.errors import InputError
from rvefactory.laws.linear import elastic_matrix
from rvefactory.laws.tracing import typical
from rvefactory.meshes import Mesh
from rvefactory.meshes.kinds import KINDS
from rvefactory.microstructure import Voxels
from rvefactory.settings import choices

type Geometry = Voxels | Mesh
"""`labels` has one label for each voxel or element."""

ELEMENTS_ALONG = 10
"""The longest edge of a generator's cell, where `mesh.size` is not given."""
PICTURE_EDGE = {2: 256, 3: 64}
"""Voxels along the longest edge of the picture of a user's mesh."""


def draw(
    settings: CellSettings, source: Microstructure, rng: np.random.Generator, split: str = "train"
) -> Geometry:
    """One sample of the source, in the form that the settings ask for."""
    if not settings.meshed:
        return microstructure.build(source, rng, split)
    asked, periodic = settings.mesh or MeshSettings(), settings.boundary == "periodic"
    if isinstance(source, File) and meshes.is_mesh(source.file):
        return _of_order(meshes.read_mesh(source.file), asked.order, settings)
    voids = [label for label in (0, 1) if settings.phase_of(label) == "void"]
    return meshes.mesh_particles(source, rng, *meshing(settings), periodic, voids)


def meshing(settings: CellSettings) -> tuple[float, int]:
    """The size and order of the elements of a generator's mesh."""
    asked = settings.mesh or MeshSettings()
    longest = max(getattr(settings.microstructure, "shape", [1]))
    return asked.size or longest / ELEMENTS_ALONG, asked.order or 2


def _of_order(mesh: Mesh, order: int | None, settings: CellSettings) -> Mesh:
    """Linear triangles and tetrahedra cannot be kept from locking, so they are made quadratic."""
    kind = KINDS[mesh.kind]
    if order == 1 and kind.order == 2:
        raise InputError("mesh.order is 1, but the file's elements are quadratic. Leave it out")
    locks = kind.simplex and may_lock(settings, kind.dimension)
    return meshes.quadratic(mesh) if (order or max(kind.order, 1 + locks)) == 2 else mesh


def may_lock(settings: CellSettings, dimension: int) -> bool:
    """Does a phase flow, or is it nearly incompressible (Poisson's ratio above 0.45)?"""
    if dimension == 2 and settings.plane != "strain":
        return False
    if not all(law.elastic for law in settings.laws):
        return True
    matrices = (elastic_matrix(typical(law), None).reshape(6, 6) for law in settings.laws)
    return any(not each[:3, :3].mean() < 10 * each.diagonal()[3:].mean() for each in matrices)


def with_tags(settings: CellSettings, mesh: Mesh) -> CellSettings:
    """The phases by tag alone. Pores that have no elements get a void phase, if there is none."""
    tags = {name.casefold(): tag for name, tag in mesh.names.items()} | mesh.names
    phases = {}
    for key, phase in settings.phases.items():
        tag = (
            key
            if key == "rest" or isinstance(key, int)
            else tags.get(key, tags.get(key.casefold()))
        )
        if tag is None:
            advice = choices(key, [*mesh.names, *map(str, np.unique(mesh.labels))])
            raise InputError(f"phases: the mesh has no tag named '{key}'. {advice}")
        if tag in phases:
            raise InputError(f"phases: '{key}' is the mesh's tag {tag}, which appears twice")
        phases[tag] = phase
    if "rest" not in phases and (bare := set(np.unique(mesh.labels).tolist()) - set(phases)):
        name = "".join(f" ('{name}')" for name, tag in mesh.names.items() if tag == min(bare))
        raise InputError(
            f"phases: the mesh's tag {min(bare)}{name} has no material. Allowed: a law, or void"
        )
    if not _void_labels(phases):
        phases[max(int(mesh.labels.max()), *(t for t in phases if isinstance(t, int)), 0) + 1] = (
            "void"
        )
    return settings.model_copy(update={"phases": phases})


def _void_labels(phases: dict) -> list[int]:
    return [label for label, phase in phases.items() if phase == "void" and label != "rest"]


def picture(mesh: Mesh, settings: CellSettings) -> Voxels:
    """The mesh's labels on a grid: its generator's, if it has one. `settings` are `with_tags`."""
    edge = max(mesh.size) / PICTURE_EDGE[len(mesh.size)]
    own = tuple(max(1, round(length / edge)) for length in mesh.size)
    labels = mesh.picture(shape := getattr(settings.microstructure, "shape", own))
    labels[labels == meshes.NO_ELEMENT] = _void_labels(settings.phases)[0]
    return Voxels(labels, tuple(np.divide(mesh.size, shape).tolist()))


def carrying_load(geometry: Geometry, solid: np.ndarray, periodic: bool) -> tuple[np.ndarray, int]:
    """The solid without its floating pieces, and how many those are."""
    if isinstance(geometry, Voxels):
        return connectivity.drop_islands(solid, periodic)
    if periodic:
        meshes.periodic_nodes(geometry)  # refuses opposite faces that do not match
    loaded = solid.copy()
    loaded[solid], islands = meshes.drop_islands(geometry.select(solid), periodic)
    return loaded, islands


def share(geometry: Geometry, which: np.ndarray) -> float:
    """Of the cell's volume, for indices into the flattened labels."""
    if isinstance(geometry, Voxels):
        return which.size / geometry.labels.size
    return float(geometry.volumes[which].sum() / np.prod(geometry.size))


def with_mirror_images(geometry: Geometry) -> tuple[Geometry, np.ndarray]:
    """Twice as long on each axis; and for each of its voxels or elements, the original's index."""
    labels, origin = geometry.labels, np.arange(geometry.labels.size)
    if isinstance(geometry, Mesh):
        return meshes.with_mirror_images(geometry), np.tile(origin, 2 ** len(geometry.size))
    origin = np.pad(origin.reshape(labels.shape), [(0, n) for n in labels.shape], mode="symmetric")
    return Voxels(labels.flat[origin], geometry.spacing), origin
