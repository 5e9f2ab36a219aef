"""Gmsh, XDMF and Medit files, decoded by meshio.

Each format's own reader is called, since meshio.read ends the process when a file is damaged.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np

from rvefactory.errors import InputError
from rvefactory.meshes.contents import UNTAGGED, Contents, Group, only_kind
from rvefactory.meshes.kinds import KINDS

if TYPE_CHECKING:
    import meshio


@dataclass(frozen=True)
class _Body:
    """The elements of the highest dimension, with their fields and the names of their tags."""

    points: np.ndarray
    kind: str
    rows: np.ndarray
    fields: dict[str, np.ndarray]
    names: dict[int, str]


def read_gmsh(file: Path) -> Contents:
    import meshio

    try:
        body = _body(meshio.gmsh.read(str(file)))
    except ValueError as error:
        if "gmsh:physical" not in str(error):
            raise
        raise InputError(
            "some of its elements are in no physical group. Save it without Mesh.SaveAll"
        ) from None
    entities, physical = body.fields["gmsh:geometrical"], body.fields.get("gmsh:physical")
    if physical is None or not physical.any():
        return _contents(body, _members(entities), {}, entities)
    members = _members(physical)
    of_entity, further = _members(entities), _further_groups(file, KINDS[body.kind].dimension)
    for entity, tag in further:
        if entity in of_entity:
            members[tag] = np.union1d(members.get(tag, of_entity[entity]), of_entity[entity])
    return _contents(body, members, body.names, entities)


def read_xdmf(file: Path) -> Contents:
    """The first grid is the mesh. Later ones may tag its elements, as DOLFINx's do."""
    from meshio.xdmf.main import XdmfReader

    root = ElementTree.parse(file).getroot()
    grids = [grid for grid in root.findall("Domain/Grid") if grid.find("Topology") is not None]
    if not grids:
        raise InputError("it has no grid of elements. A series in time is not read")
    reader, geometry = XdmfReader(file), grids[0].findall("Geometry")
    read = reader.read_xdmf2 if root.get("Version", "3")[0] == "2" else reader.read_xdmf3

    def alone(grid: ElementTree.Element) -> "meshio.Mesh":
        single = ElementTree.fromstring("<Xdmf><Domain><Grid/></Domain></Xdmf>")
        parts = [part for part in grid if part.tag in ("Topology", "Attribute", "Information")]
        single[0][0].extend(geometry + parts)
        return read(single)

    if any(grid.find("Geometry/DataItem") is not None for grid in grids[1:]):
        raise InputError("it holds several meshes. Save the cell alone")
    body = _body(alone(grids[0]))
    for data in (alone(grid) for grid in grids[1:] if _topology(grid) == _topology(grids[0])):
        both = np.sort(np.concatenate([body.rows, data.cells[0].data]))
        which = np.unique(both, axis=0, return_inverse=True)[1].ravel()
        for name, (values,) in data.cell_data.items():
            tags = np.full(len(both), UNTAGGED, values.dtype)
            tags[which[len(body.rows) :]] = values.ravel()
            body.fields[name] = tags[which[: len(body.rows)]]

    whole = [name for name, values in body.fields.items() if (values == np.round(values)).all()]
    if "gmsh:physical" in whole:
        whole = ["gmsh:physical"]
    if len(whole) > 1:
        raise InputError(f"any of {', '.join(whole)} could be its phases. Keep one of these fields")
    tags = body.fields[whole[0]].astype(int) if whole else np.full(len(body.rows), UNTAGGED)
    return _contents(body, _members(tags), body.names, body.fields.get("gmsh:geometrical", tags))


def read_medit(file: Path) -> Contents:
    import meshio

    body = _body(meshio.medit.read(str(file)))
    return _contents(body, _members(body.fields["medit:ref"]), {}, body.fields["medit:ref"])


def _topology(grid: ElementTree.Element) -> list[str | None]:
    return [part.get("TopologyType", part.get("Type")) for part in grid.findall("Topology")]


def _body(data: "meshio.Mesh") -> _Body:
    dimension = max([2, *(block.dim for block in data.cells if len(block))])
    blocks = [i for i, block in enumerate(data.cells) if block.dim == dimension and len(block)]
    kind = only_kind({data.cells[i].type for i in blocks})
    rows = np.concatenate([data.cells[i].data for i in blocks]).astype(int)
    fields = {name: np.concatenate([v[i] for i in blocks]) for name, v in data.cell_data.items()}
    scalars = {name: values.ravel() for name, values in fields.items() if values.size == len(rows)}
    names = {int(tag): name for name, (tag, d) in data.field_data.items() if d == dimension}
    return _Body(data.points, kind, rows, scalars, names)


def _members(tags: np.ndarray) -> dict[int, np.ndarray]:
    """The rows that have each tag."""
    if tags.min() < 0:
        raise InputError(f"it has the tag {tags.min()}, and tags must not be negative")
    order = np.argsort(tags, kind="stable")
    values, starts = np.unique(tags[order], return_index=True)
    return dict(zip(values.tolist(), np.split(order, starts[1:]), strict=True))


def _further_groups(file: Path, dimension: int) -> list[tuple[int, int]]:
    """(entity, tag) for physical groups after an entity's first, which meshio reads and drops."""
    from meshio.gmsh import _gmsh41, main

    with file.open("rb") as stream:
        next(line for line in stream if line.startswith(b"$MeshFormat"))
        version, data_size, is_ascii = main._read_header(stream)
        if version != "4.1":
            return []
        next(line for line in stream if line.startswith(b"$Entities"))
        groups = _gmsh41._read_entities(stream, is_ascii, data_size)[0][dimension]
    return [(int(entity), int(tag)) for entity, tags in groups.items() for tag in tags[1:]]


def _contents(
    body: _Body, members: dict[int, np.ndarray], names: dict[int, str], regions: np.ndarray
) -> Contents:
    # Gmsh's format 2 repeats an element for each physical group that it is in.
    _, first, which = np.unique(body.rows, axis=0, return_index=True, return_inverse=True)
    kept = np.sort(first)
    place = np.searchsorted(kept, first)[which.ravel()]
    groups = [Group(tag, names.get(tag), np.unique(place[rows])) for tag, rows in members.items()]
    return Contents(body.points, body.kind, body.rows[kept], groups, kept + 1, regions[kept])
