"""Meshes that follow from voxels, or from another mesh."""

from dataclasses import replace

import numpy as np

from rvefactory.meshes.kinds import KINDS
from rvefactory.meshes.mesh import Mesh, in_use
from rvefactory.meshes.topology import on_faces

QUADRATIC = {
    "triangle": "triangle6",
    "tetra": "tetra10",
    "quad": "quad9",
    "quad8": "quad9",
    "hexahedron": "hexahedron27",
    "hexahedron20": "hexahedron27",
}


def from_voxels(labels: np.ndarray, spacing: tuple[float, ...]) -> Mesh:
    """One element for each voxel, in the order of the flattened labels."""
    kind, d = "quad" if labels.ndim == 2 else "hexahedron", labels.ndim
    node_shape = np.add(labels.shape, 1)
    nodes = np.arange(node_shape.prod()).reshape(node_shape)
    corners = nodes[tuple((KINDS[kind].corners > 0).astype(int).T)]
    elements = nodes[(slice(-1),) * d].reshape(-1, 1) + corners
    points = np.indices(nodes.shape).reshape(d, -1).T * np.array(spacing, float)
    return Mesh(points, elements, kind, labels.ravel(), {}, tuple(points[-1].tolist()))


def quadratic(mesh: Mesh) -> Mesh:
    """The same shapes, with all the nodes of Lagrange elements of order 2."""
    if mesh.kind not in QUADRATIC:
        return mesh
    old, new = KINDS[mesh.kind], KINDS[QUADRATIC[mesh.kind]]
    added = range(len(old.nodes), len(new.nodes))
    positions = old.shape(new.nodes[added]) @ mesh.points[mesh.elements]
    # A new node is known by the corners that it lies between.
    keys = np.full((len(mesh.elements), len(added), len(old.corners)), -1)
    for place, corners in enumerate(new.between[-len(added) :]):
        keys[:, place, : len(corners)] = np.sort(mesh.elements[:, corners])
    _, first, numbers = np.unique(
        keys.reshape(-1, keys.shape[2]), axis=0, return_index=True, return_inverse=True
    )
    points = np.concatenate([mesh.points, positions.reshape(-1, old.dimension)[first]])
    elements = np.hstack([mesh.elements, len(mesh.points) + numbers.reshape(-1, len(added))])
    return replace(mesh, points=points, elements=elements, kind=QUADRATIC[mesh.kind])


def with_mirror_images(mesh: Mesh) -> Mesh:
    """Twice as long on each axis. Its elements are copies of the mesh's, one copy after another."""
    for axis in range(len(mesh.size)):
        images, nodes = mesh.points.copy(), np.arange(len(mesh.points))
        images[:, axis] = 2 * mesh.size[axis] - images[:, axis]
        numbers = np.where(on_faces(mesh)[1][:, axis], nodes, nodes + len(nodes))
        elements = [mesh.elements, numbers[mesh.elements[:, KINDS[mesh.kind].mirrored]]]
        points, joined = in_use(np.concatenate([mesh.points, images]), np.concatenate(elements))
        size = tuple(edge * (1 + (each == axis)) for each, edge in enumerate(mesh.size))
        mesh = Mesh(points, joined, mesh.kind, np.tile(mesh.labels, 2), mesh.names, size)
    return mesh
