"""Unstructured meshes of a cell: read from the user's files, or made from a generator's shapes."""

from rvefactory.meshes.deriving import from_voxels, quadratic, with_mirror_images
from rvefactory.meshes.generating import mesh_particles, require_meshable
from rvefactory.meshes.mesh import NO_ELEMENT, Mesh
from rvefactory.meshes.reading import is_mesh, mesh_files, read_mesh
from rvefactory.meshes.topology import drop_islands, matching_nodes, periodic_nodes

__all__ = [
    "NO_ELEMENT",
    "Mesh",
    "drop_islands",
    "from_voxels",
    "is_mesh",
    "matching_nodes",
    "mesh_files",
    "mesh_particles",
    "periodic_nodes",
    "quadratic",
    "read_mesh",
    "require_meshable",
    "with_mirror_images",
]
