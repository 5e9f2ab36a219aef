"""Circles, ellipses or spheres in a box, as straight-sided or curved simplices from Gmsh."""

import itertools
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from rvefactory.meshes.mesh import Mesh, in_use
from rvefactory.meshes.sizing import Sizes
from rvefactory.microstructure.shapes import Ellipse, Layout, Shape

OPTIONS = {
    "General.Terminal": 0,
    "General.NumThreads": 1,
    "Geometry.OCCParallel": 0,
    "Mesh.MeshSizeExtendFromBoundary": 0,
    "Mesh.MeshSizeFromPoints": 0,
    "Mesh.LcIntegrationPrecision": 1e-3,
    "Mesh.MinimumCirclePoints": 3,
}
KIND = {(2, 1): "triangle", (2, 2): "triangle6", (3, 1): "tetra", (3, 2): "tetra10"}
"""By dimension and order."""


class MeshingError(Exception):
    """This attempt failed. One with other seams may not."""


def triangulate(
    layout: Layout,
    size: float,
    order: int,
    periodic: bool,
    voids: Collection[int],
    seams: np.random.Generator,
) -> Mesh:
    """`layout` lists periodic images as particles of their own, and the box cuts them."""
    dimension = len(layout.box)
    sizes = Sizes(layout, size, order)
    with _session() as model:
        labels = _cut(model.occ, layout, voids, seams)
        if periodic:
            _match_faces(model, layout.box)
        model.mesh.setSizeCallback(lambda _dim, _tag, x, y, z, _size: sizes.at(x, y, z))
        model.mesh.generate(dimension)
        model.mesh.setOrder(order)
        tags, coordinates, _ = model.mesh.getNodes()
        code = model.mesh.getElementType("triangle" if dimension == 2 else "tetrahedron", order)
        blocks = [model.mesh.getElementsByType(code, entity) for entity in labels]

    counts = [len(numbers) for numbers, _ in blocks]
    if not all(counts):
        raise MeshingError("a region has no elements")
    points = np.zeros((int(tags.max()) + 1, dimension))
    points[tags] = coordinates.reshape(-1, 3)[:, :dimension]
    elements = np.concatenate([nodes for _, nodes in blocks]).astype(int).reshape(sum(counts), -1)
    if (dimension, order) == (3, 2):  # Gmsh and VTK differ in the last two edges
        elements = elements[:, [*range(8), 9, 8]]
    box = tuple(map(float, layout.box))
    tagged = np.repeat(list(labels.values()), counts)
    return Mesh(*in_use(points, elements), KIND[dimension, order], tagged, {}, box)


@contextmanager
def _session() -> Iterator[Any]:
    """An empty model. Gmsh's state is global, so a caller's own session is left as it was."""
    import gmsh

    if own := not gmsh.isInitialized():
        gmsh.initialize(readConfigFiles=False, interruptible=False)
    current = gmsh.model.getCurrent()
    before = {name: gmsh.option.getNumber(name) for name in OPTIONS}
    for name, value in OPTIONS.items():
        gmsh.option.setNumber(name, value)
    gmsh.model.add("rvefactory")
    try:
        yield gmsh.model
    except Exception as error:
        if type(error) is Exception:  # Gmsh has no class of its own
            raise MeshingError(str(error)) from error
        raise
    finally:
        if own:
            gmsh.finalize()
        else:
            gmsh.model.remove()
            gmsh.model.setCurrent(current)
            for name, value in before.items():
                gmsh.option.setNumber(name, value)


def _cut(
    occ: Any, layout: Layout, voids: Collection[int], seams: np.random.Generator
) -> dict[int, int]:
    """Divide the box among the phases. The label of each surface or volume that is left."""
    dimension = len(layout.box)
    box = (dimension, (occ.addRectangle if dimension == 2 else occ.addBox)(0, 0, 0, *layout.box))
    poles = seams.normal(size=(16, dimension))
    poles /= np.linalg.norm(poles, axis=1, keepdims=True)
    particles = [
        (dimension, _add(occ, centre, shape, layout.box, poles))
        for centre, shape in zip(layout.centres, layout.shapes, strict=True)
        if ((centre + shape.extent > 0) & (centre - shape.extent < layout.box)).all()
    ]
    pieces, origins = occ.fragment([box], particles) if particles else ([box], [[box]])
    filled = set(itertools.chain(*origins[1:]))
    labels = {piece[1]: int(piece in filled) for piece in origins[0]}
    labels = {entity: label for entity, label in sorted(labels.items()) if label not in voids}
    occ.remove([piece for piece in pieces if piece[1] not in labels], recursive=True)
    occ.synchronize()
    return labels


def _add(
    occ: Any, centre: np.ndarray, shape: Shape, box: tuple[int, ...], poles: np.ndarray
) -> int:
    """A particle whose poles, or first point, are clear of the faces, where they leave slivers."""
    if isinstance(shape, Ellipse) and shape.outer > shape.inner:
        along = [*shape.axes[0], 0]
        return occ.addDisk(*centre, 0, shape.outer, shape.inner, zAxis=[0, 0, 1], xAxis=along)
    # Periodic images choose alike, so that their seams meet opposite faces at the same places.
    ends = (centre + shape.outer * np.array([poles, -poles])) % box
    pole = poles[np.minimum(ends, box - ends).min(axis=(0, 2)).argmax()]
    if len(box) == 2:
        return occ.addDisk(*centre, 0, shape.outer, shape.outer, zAxis=[0, 0, 1], xAxis=[*pole, 0])
    sphere = occ.addSphere(*centre, shape.outer)
    occ.rotate([(3, sphere)], *centre, -pole[1], pole[0], 0, np.arccos(pole[2]))
    return sphere


def _match_faces(model: Any, box: tuple[int, ...]) -> None:
    """Mesh each piece of a high face as a copy of the opposite one, of equal centre and size."""
    from scipy.spatial import KDTree

    d = len(box) - 1
    flat = [tag for _, tag in model.getEntities(d) if model.getType(d, tag) in ("Line", "Plane")]
    marks = np.array(
        [[*model.occ.getCenterOfMass(d, tag), model.occ.getMass(d, tag) ** (1 / d)] for tag in flat]
    ).reshape(-1, 4)
    for axis, edge in enumerate(box):
        low, high = (np.flatnonzero(np.abs(marks[:, axis] - x) < 1e-8 * edge) for x in (0, edge))
        if len(low) != len(high):
            raise MeshingError("opposite faces were cut differently")
        move = np.eye(4)
        move[axis, 3] = edge
        opposite = low[KDTree(marks[low]).query(marks[high] - edge * np.eye(4)[axis])[1]]
        for copy, original in zip(high, opposite, strict=True):
            model.mesh.setPeriodic(d, [flat[copy]], [flat[original]], move.ravel())
