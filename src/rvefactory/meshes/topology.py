"""Which nodes are one under periodicity, and which elements can carry load."""

import numpy as np

from rvefactory.errors import InputError
from rvefactory.meshes.kinds import KINDS
from rvefactory.meshes.mesh import Mesh, position

ON_FACE = 1e-6
"""A node this close to a face lies on it; as a share of the longest edge of the box."""
MATCH = 1e-5
"""Opposite nodes may be this far from each other's image, which allows for six written digits."""


def periodic_nodes(mesh: Mesh) -> np.ndarray:
    """For each node, the one that stands for it: its image on the lowest faces, or itself.

    Opposite faces must match.
    """
    representative = matching_nodes(mesh)
    low, high = on_faces(mesh)
    for axis, name in enumerate("xyz"[: len(mesh.size)]):
        faces = f"the faces {name} = 0 and {name} = {mesh.size[axis]:.6g} of the mesh do not match"
        remedy = "Mesh opposite faces alike, or set boundary: confined"
        # Nodes along the box's edges have several images, told apart by their other faces.
        keys = 8 * representative + np.delete(high, axis, axis=1) @ 2 ** np.arange(low.shape[1] - 1)
        for here, there in ((low[:, axis], high[:, axis]), (high[:, axis], low[:, axis])):
            if (alone := np.flatnonzero(here)[~np.isin(keys[here], keys[there])]).size:
                node = position(mesh.points[alone[0]])
                raise InputError(f"{faces}: the node at {node} has none opposite. {remedy}")
        if mesh.kind == "tetra":  # other kinds have no choice of diagonal that their nodes hide
            near, far = (_triangles(mesh, side[:, axis]) for side in (low, high))
            triangles = np.concatenate([near, far])
            _, first, counts = np.unique(
                np.sort(keys[triangles]), axis=0, return_index=True, return_counts=True
            )
            if (counts == 1).any():
                node = position(mesh.points[triangles[first[counts == 1][0], 0]])
                raise InputError(f"{faces}: their triangles differ at the node {node}. {remedy}")
    return representative


def matching_nodes(mesh: Mesh) -> np.ndarray:
    """As `periodic_nodes`, for a selection of a periodic mesh: a node may face a void."""
    from scipy.spatial import KDTree

    low, high = on_faces(mesh)
    representative = np.arange(len(mesh.points))
    sides = high @ 2 ** np.arange(len(mesh.size))
    boundary, folded = (low | high).any(axis=1), mesh.points - high * mesh.size
    known = np.flatnonzero(boundary & (sides == 0))
    for side in range(1, 2 ** len(mesh.size)):
        nodes = np.flatnonzero(sides == side)
        distance, nearest = KDTree(folded[known]).query(folded[nodes])
        found = distance <= MATCH * max(mesh.size)
        representative[nodes[found]] = known[nearest[found]]
        known = np.concatenate([known, nodes[~found]])
    return representative


def on_faces(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """(n, d) twice: whether a node lies on the low, and on the high face of each axis."""
    tolerance = ON_FACE * max(mesh.size)
    return mesh.points <= tolerance, mesh.points >= np.subtract(mesh.size, tolerance)


def drop_islands(mesh: Mesh, periodic: bool) -> tuple[np.ndarray, int]:
    """The elements that span the cell in some direction, and the number of pieces that do not.

    Elements that share a node are joined. A piece spans a confined cell if it touches two
    opposite faces, and a periodic one if it is joined to one of its own copies.
    """
    if not len(mesh.elements):
        return np.zeros(0, bool), 0
    piece = pieces(mesh.elements, len(mesh.points))
    if periodic:
        spanning, islands = _joined_to_copies(mesh, piece)
    else:
        faces = zip(*(side.T for side in on_faces(mesh)), strict=True)
        spanning = list({p for low, high in faces for p in np.intersect1d(piece[low], piece[high])})
        islands = int(piece.max()) + 1 - len(spanning)
    return np.isin(piece[mesh.elements[:, 0]], spanning), islands


def pieces(elements: np.ndarray, nodes: int) -> np.ndarray:
    """For each node, the number of the connected piece that it belongs to."""
    from scipy.sparse import coo_array, csgraph

    first = np.repeat(elements[:, 0], elements.shape[1])
    links = coo_array((np.ones(first.size, bool), (first, elements.ravel())), (nodes, nodes))
    return csgraph.connected_components(links, directed=False)[1]


def _joined_to_copies(mesh: Mesh, piece: np.ndarray) -> tuple[list[int], int]:
    """Lay the pieces side by side along their links. One that is needed in two places spans."""
    representative = matching_nodes(mesh)
    shifts = np.rint((mesh.points - mesh.points[representative]) / mesh.size).astype(int)
    links = np.column_stack([piece, piece[representative], shifts])[shifts.any(axis=1)]
    links = np.unique(links, axis=0)
    body = np.arange(piece.max() + 1)
    place = np.zeros((len(body), len(mesh.size)), int)
    for a, b, *shift in links.tolist():
        if body[a] != body[b]:
            moved = body == body[b]
            place[moved] += place[a] + shift - place[b]
            body[moved] = body[a]
    torn = (place[links[:, 0]] + links[:, 2:] != place[links[:, 1]]).any(axis=1)
    spans = np.isin(body, body[links[torn, 0]])
    return np.flatnonzero(spans).tolist(), np.unique(body[~spans]).size


def _triangles(mesh: Mesh, on_face: np.ndarray) -> np.ndarray:
    facets = mesh.elements[on_face[mesh.elements].any(axis=1)][:, KINDS[mesh.kind].facets]
    return facets[on_face[facets].all(axis=2)]
