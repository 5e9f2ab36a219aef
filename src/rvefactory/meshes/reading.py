"""Meshes from Gmsh, XDMF, Abaqus and Medit files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np

from rvefactory.errors import InputError
from rvefactory.meshes import abaqus, checks
from rvefactory.meshes.contents import Contents, Group, only_kind, phases
from rvefactory.meshes.kinds import KINDS
from rvefactory.meshes.mesh import Mesh, in_use
from rvefactory.meshes.topology import ON_FACE
from rvefactory.settings import choices

if TYPE_CHECKING:
    import meshio

FORMATS = {
    ".msh": "gmsh",
    ".xdmf": "xdmf",
    ".xmf": "xdmf",
    ".inp": "abaqus",
    ".mesh": "medit",
    ".meshb": "medit",
}


def is_mesh(file: Path | str) -> bool:
    return Path(file).suffix.lower() in FORMATS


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
        contents = abaqus.read(file) if _format(file) == "abaqus" else _from_meshio(file)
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
        raise InputError(f"that is not the suffix of a mesh. {choices(file.suffix, FORMATS)}")
    return FORMATS[file.suffix.lower()]


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    """Say which file a failure is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    except Exception as error:  # meshio lets any error of a damaged file through
        cause = str(error) or "it is not laid out as that format is"
        raise InputError(f"{file} cannot be read as a {_format(file)} mesh: {cause}") from error


def _from_meshio(file: Path) -> Contents:
    import meshio

    # Not meshio.read, which prints and ends the process when a file is damaged.
    data = getattr(meshio, _format(file)).read(str(file))
    dimension = max([2, *(block.dim for block in data.cells if len(block))])
    blocks = [i for i, block in enumerate(data.cells) if block.dim == dimension and len(block)]
    kind = only_kind({data.cells[i].type for i in blocks})
    rows = np.concatenate([data.cells[i].data for i in blocks]).astype(int)
    fields = {
        name: np.concatenate([values[i] for i in blocks]).reshape(len(rows), -1)
        for name, values in data.cell_data.items()
    }
    tags = _tags(fields, len(rows))

    # Gmsh's format 2 repeats an element for each physical group that it is in.
    _, first, which = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    kept = np.sort(first)
    place = np.searchsorted(kept, first)[which.ravel()]
    order = np.argsort(tags, kind="stable")
    values, starts = np.unique(tags[order], return_index=True)
    members = dict(zip(values.tolist(), np.split(order, starts[1:]), strict=True))
    names = {int(tag): name for name, (tag, d) in data.field_data.items() if d == dimension}
    # In format 4, meshio tags an element with its first group, and has the others as sets.
    members |= {
        tag: _set(data, name, blocks) for tag, name in names.items() if name in data.cell_sets
    }
    groups = [Group(tag, names.get(tag), np.unique(place[rows])) for tag, rows in members.items()]
    regions = fields.get("gmsh:geometrical", tags).ravel()[kept]
    return Contents(data.points, kind, rows[kept], groups, kept + 1, regions)


def _set(data: "meshio.Mesh", name: str, blocks: list[int]) -> np.ndarray:
    starts = np.cumsum([0, *(len(data.cells[i]) for i in blocks)])
    parts = [data.cell_sets[name][i].astype(int) + starts[k] for k, i in enumerate(blocks)]
    return np.concatenate(parts)


def _tags(fields: dict[str, np.ndarray], count: int) -> np.ndarray:
    """Gmsh's physical groups, or else the one field of whole numbers, or else zeros."""
    whole = [name for name, v in fields.items() if v.shape[1] == 1 and (v == np.round(v)).all()]
    if "gmsh:physical" in whole and fields["gmsh:physical"].any():
        whole = ["gmsh:physical"]
    elif "gmsh:geometrical" in whole:
        whole = ["gmsh:geometrical"]
    if len(whole) > 1:
        raise InputError(f"any of {', '.join(whole)} could be its phases. Keep one of these fields")
    tags = fields[whole[0]].ravel().astype(int) if whole else np.zeros(count, int)
    if tags.min() < 0:
        raise InputError(f"it has the tag {tags.min()}, and tags must not be negative")
    return tags
