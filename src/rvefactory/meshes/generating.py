"""Meshes of a generator's exact particles: the same ones that a seed draws as voxels."""

import itertools
import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from rvefactory.config import generators
from rvefactory.errors import InputError
from rvefactory.meshes.cad import KIND, MeshingError, triangulate
from rvefactory.meshes.kinds import KINDS
from rvefactory.meshes.mesh import Mesh, in_use
from rvefactory.meshes.topology import ON_FACE, matching_nodes, on_faces, periodic_nodes
from rvefactory.microstructure import particles
from rvefactory.microstructure.shapes import Ball, Ellipse, Layout

MESHED = generators.Circles | generators.Ellipses | generators.Fibres | generators.Spheres
MAX_ELEMENTS = 20_000_000
ATTEMPTS = 6
GRAZE = 2e-3
"""Of a radius: faces keep this far from touching a particle, where a NUDGE can see to it."""
NUDGE = 0.01
"""Of the smallest radius: how far all particles together may move along each axis."""
DISTORTION = 0.05
"""The least ratio of an element's smallest Jacobian determinant to its largest."""


def require_meshable(settings: generators.Source, size: float, order: int) -> None:
    """Refuse what `mesh_particles` would, from the settings alone."""
    if isinstance(settings, generators.Mix):
        for member in settings.mix:
            require_meshable(member, size, order)
        return
    if not isinstance(settings, MESHED | generators.Block):
        name = f"generator: {settings.generator}" if hasattr(settings, "generator") else "a file"
        raise InputError(
            f"{name} has no exact shapes to mesh. Leave out `mesh`, or use circles, ellipses, "
            "fibres or spheres"
        )
    if getattr(settings, "gap", None) == 0:
        raise InputError("particles that may touch cannot be meshed: give a gap above 0")
    if order not in (1, 2) or not size > 0:
        raise InputError(f"a mesh needs a size above 0 and order 1 or 2, not {size} and {order}")
    dimension = len(settings.shape)
    if settings.spacing and len(settings.spacing) != dimension:
        raise InputError(
            f"spacing has {len(settings.spacing)} edges, but the cell is {dimension}-D"
        )
    count = math.factorial(dimension) * math.prod(math.ceil(n / size) for n in settings.shape)
    if count > MAX_ELEMENTS:
        raise InputError(
            f"a mesh of size {size:g} has about {count:.1e} elements, past the limit of "
            f"{MAX_ELEMENTS:,}. The size is in voxels: raise it"
        )


def mesh_particles(
    settings: generators.Source,
    rng: np.random.Generator,
    size: float,
    order: int = 2,
    periodic: bool = True,
    voids: Collection[int] = (),
) -> Mesh:
    """Triangles or tetrahedra, labelled 1 in the particles and 0 in the matrix.

    `size` is the length of elements in voxels, where curves and necks ask for nothing finer. With
    `periodic`, opposite faces match. Labels in `voids` get no elements.
    """
    require_meshable(settings, size, order)
    if isinstance(settings, generators.Mix):
        member = settings.mix[rng.integers(len(settings.mix))]
        settings = member.model_copy(update={"spacing": settings.spacing or member.spacing})
        return mesh_particles(settings, rng, size, order, periodic, voids)
    if isinstance(settings, generators.Block):
        layout = Layout(settings.shape, np.empty((0, len(settings.shape))), [])
    else:
        assert isinstance(settings, MESHED)
        layout = particles.place(settings, rng)
    if 0 in voids and (1 in voids or not layout.shapes):
        raise InputError("the cell has no solid to mesh: all of it is void")

    mesh = mesh_layout(layout, size, order, periodic, voids)
    if isinstance(settings, generators.Fibres):
        axis = "xyz".index(settings.axis)
        mesh = _extruded(mesh, axis, settings.shape[axis], math.ceil(settings.shape[axis] / size))
    spacing = np.array(settings.spacing or 1.0)
    box = tuple(np.multiply(mesh.size, spacing).tolist())
    return replace(mesh, points=mesh.points * spacing, size=box)


def mesh_layout(
    layout: Layout, size: float, order: int, periodic: bool, voids: Collection[int] = ()
) -> Mesh:
    """A valid mesh. Gmsh's cuts can fail by chance, so a failure is tried again with new seams."""
    if len(layout.box) == 2:  # so that no triangle has a node and its own image
        size = min(size, min(layout.box) / 3)
    for attempt in range(ATTEMPTS):
        rng = np.random.default_rng(attempt)
        moved = _with_images(_clear_of_faces(layout, rng, stay=attempt < 2))
        try:
            mesh = _valid(_on_its_faces(triangulate(moved, size, order, periodic, voids, rng)))
            if periodic:
                periodic_nodes(mesh)
            return mesh
        except (MeshingError, InputError) as error:
            cause = error
    raise InputError(f"Gmsh could not mesh these particles ({cause}). Try another size or seed")


def _clear_of_faces(layout: Layout, rng: np.random.Generator, stay: bool) -> Layout:
    """The same particles, moved together by a hair if one grazes a face, an edge or a corner."""
    if not layout.shapes:
        return layout
    box, dimension = np.array(layout.box), len(layout.box)
    radii = np.array([shape.inner for shape in layout.shapes])
    extents = np.array([np.broadcast_to(shape.extent, dimension) for shape in layout.shapes])

    def clearance(shift: np.ndarray) -> float:
        offsets = (layout.centres + shift + box / 2) % box - box / 2
        misses = [*(np.abs(offsets) - extents).T, *(box - np.abs(offsets) - extents).T]
        if isinstance(layout.shapes[0], Ball):
            squares = np.square(offsets).sum(axis=1)
            misses += [np.sqrt(squares) - radii, *(np.sqrt(abs(squares - offsets.T**2)) - radii)]
        else:
            misses.append(np.array(list(map(_from_edge, layout.shapes, offsets))))
        return min(np.abs(np.array(misses) / radii).min(), GRAZE)

    if stay and clearance(np.zeros(dimension)) == GRAZE:
        return layout
    shifts = NUDGE * radii.min() * rng.uniform(-1, 1, (64, dimension))
    return replace(layout, centres=layout.centres + max(shifts, key=clearance))


def _from_edge(shape: object, offset: np.ndarray) -> float:
    """About how far a point is from an ellipse's edge."""
    assert isinstance(shape, Ellipse)
    return shape.inner * (math.hypot(*shape.axes @ offset / (shape.outer, shape.inner)) - 1)


def _with_images(layout: Layout) -> Layout:
    """The particles and their periodic images, as far as they are near the box."""
    shifts = np.array(list(itertools.product((0, -1, 1), repeat=len(layout.box)))) * layout.box
    centres = layout.centres[:, None] + shifts
    reach = 2 * np.array([shape.outer for shape in layout.shapes]).reshape(-1, 1, 1)
    near = ((centres > -reach) & (centres < layout.box + reach)).all(axis=2)
    return Layout(layout.box, centres[near], [layout.shapes[i] for i in np.nonzero(near)[0]])


def _on_its_faces(mesh: Mesh) -> Mesh:
    """With the nodes on faces exactly there, and exactly opposite their images."""
    low, high = on_faces(mesh)
    points = np.where(low, 0, np.where(high, mesh.size, mesh.points))
    images = np.where(high, points, points[matching_nodes(mesh)])
    close = np.abs(images - points).max(axis=1, keepdims=True) < ON_FACE * max(mesh.size)
    return replace(mesh, points=np.where(close, images, points))


def _valid(mesh: Mesh) -> Mesh:
    """With positive Jacobians: the rare sliver that its curved edges fold is made straighter."""
    mesh = _turned_positive(mesh)
    kind, points = KINDS[mesh.kind], mesh.points.copy()
    corners, representative = len(kind.corners), matching_nodes(mesh)
    straight = points.copy()
    for node, ends in enumerate(kind.between, corners):
        straight[mesh.elements[:, node]] = points[mesh.elements[:, ends]].mean(axis=1)
    suspects = mesh.elements
    for _ in range(60):
        _, least, greatest = kind.measure(points, suspects)
        folded = suspects[least <= DISTORTION * np.abs(greatest)]
        if not len(folded):
            return replace(mesh, points=points)
        moved = np.isin(representative, representative[folded[:, corners:]])
        points[moved] += 0.2 * (straight - points)[moved]
        suspects = np.concatenate([folded[:1], mesh.elements[moved[mesh.elements].any(axis=1)]])
    raise MeshingError("an element is flat")


def _turned_positive(mesh: Mesh) -> Mesh:
    kind = KINDS[mesh.kind]
    corners = mesh.points[mesh.elements[:, : len(kind.corners)]]
    backwards = np.linalg.det(corners[:, 1:] - corners[:, :1])[:, None] < 0
    return replace(
        mesh, elements=np.where(backwards, mesh.elements[:, kind.mirrored], mesh.elements)
    )


def _extruded(section: Mesh, axis: int, length: float, layers: int) -> Mesh:
    """Three tetrahedra for each triangle and layer.

    The diagonal of each side face rises towards the lower node number. Numbering periodic images
    alike makes opposite faces match.
    """
    plane, count = KINDS[section.kind], len(section.points)
    kind = KIND[3, plane.order]
    # For corners a and b of a triangle, the node midway between them; a itself if they are one.
    midway = np.diag(np.arange(3))
    for node, (a, b) in enumerate(plane.between, 3):
        midway[a, b] = midway[b, a] = node
    rank = np.argsort(matching_nodes(section)[section.elements[:, :3]], axis=1)
    corner = rank[:, [[0, 1, 2, 0], [1, 2, 0, 1], [2, 0, 1, 2]]]
    level = np.array([[0, 0, 0, 1], [0, 0, 1, 1], [0, 1, 1, 1]])
    a, b = np.array([*([i, i] for i in range(4)), *KINDS[kind].between]).T
    rows = np.arange(len(rank))[:, None, None]
    below = section.elements[rows, midway[corner[..., a], corner[..., b]]]
    # Heights count half layers.
    heights = level[:, a] + level[:, b] + 2 * np.arange(layers)[:, None, None, None]
    elements = (heights * count + below).reshape(-1, len(a))

    along = np.repeat(np.linspace(0, length, 2 * layers + 1), count)
    points = np.insert(np.tile(section.points, (2 * layers + 1, 1)), axis, along, axis=1)
    labels = np.tile(np.repeat(section.labels, 3), layers)
    box = (*section.size[:axis], float(length), *section.size[axis:])
    return _turned_positive(Mesh(*in_use(points, elements), kind, labels, {}, box))
