"""Meshes from Gmsh, XDMF, Abaqus and Medit files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from rvefactory.config.microstructure import MESH_FORMATS
from rvefactory.errors import InputError
from rvefactory.meshes import abaqus, checks, formats
from rvefactory.meshes.contents import phases
from rvefactory.meshes.kinds import KINDS
from rvefactory.meshes.mesh import Mesh, in_use
from rvefactory.meshes.topology import ON_FACE
from rvefactory.settings import choices

READERS = {
    "gmsh": formats.read_gmsh,
    "xdmf": formats.read_xdmf,
    "abaqus": abaqus.read,
    "medit": formats.read_medit,
}


def is_mesh(file: Path | str) -> bool:
    return Path(file).suffix.lower() in MESH_FORMATS


def mesh_files(file: Path | str) -> list[Path]:
    """Every file that the mesh is read from, starting with this one."""
    file = Path(file)
    with _naming(file):
        if _format(file) == "abaqus":
            return abaqus.files(file)
        if _format(file) != "xdmf":
            return [file]
        items = ElementTree.parse(file).iter("DataItem")
        heavy = [item.text or "" for item in items if item.get("Format") in ("HDF", "Binary")]
        names = {text.strip().partition(":")[0] for text in heavy}
        return [file, *(file.resolve().parent / name for name in sorted(names))]


def read_mesh(file: Path | str) -> Mesh:
    """The elements of the highest dimension, checked, in the box that their nodes span."""
    file = Path(file)
    with _naming(file):
        contents = READERS[_format(file)](file)
        if contents.elements.min() < 0:
            raise InputError("its elements use a node that it does not define")
        labels, names = phases(contents.groups, len(contents.elements))
        points, elements = in_use(contents.points.astype(float), contents.elements)
        kind = KINDS[contents.kind]
        if not np.isfinite(points).all():
            raise InputError("some coordinates are not finite")
        size = np.ptp(points, axis=0)
        if size[kind.dimension :].sum() > ON_FACE * size.max():
            raise InputError(
                "it has only 2-D elements, and they do not lie in a plane of constant z. "
                "If it is a solid, mesh its volumes too, and put them in physical groups"
            )
        points = points[:, : kind.dimension]
        regions = np.column_stack([contents.regions, labels])
        elements = checks.oriented(kind, points, elements, regions, contents.numbers)
        checks.require_no_overlap(kind, points, elements, contents.numbers)
        checks.require_joined(points)
    box = tuple(size[: kind.dimension].tolist())
    return Mesh(points - points.min(axis=0), elements, contents.kind, labels, names, box)


def _format(file: Path) -> str:
    if not is_mesh(file):
        raise InputError(f"that is not the suffix of a mesh. {choices(file.suffix, MESH_FORMATS)}")
    return MESH_FORMATS[file.suffix.lower()]


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    """Say which file a failure is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    except Exception as error:  # meshio lets any error of a damaged file through
        cause = str(error) or "it is not laid out as that format is"
        raise InputError(f"{file} cannot be read as a mesh: {cause}") from error
