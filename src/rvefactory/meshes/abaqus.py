"""The nodes, elements and element sets of an Abaqus input file.

meshio's reader is not used: it loses the sets of included files and all but the last block of
nodes, ends a block at a comment, and knows few plane elements.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rvefactory.errors import InputError
from rvefactory.meshes.contents import Contents, Group, only_kind
from rvefactory.meshes.kinds import KINDS

SOLIDS = {4: "tetra", 8: "hexahedron", 10: "tetra10", 20: "hexahedron20"}
PLANES = {3: "triangle", 4: "quad", 6: "triangle6", 8: "quad8", 9: "quad9"}
TYPES = {3: r"D?C3D(\d+)", 2: r"(?:CPS|CPEG?|DC2D|M3D|S)(\d+)"}
"""By dimension. The number counts the nodes."""
NO_VOLUME = r"[TR][23]D|B[23]|SFM|CONN|MASS|SPRING|DASHPOT"
UNREAD = {"NGEN", "NFILL", "NCOPY", "NMAP", "ELGEN", "ELCOPY", "SYSTEM"}
"""Keywords that make or move nodes and elements, when lines of data follow."""


@dataclass
class Keyword:
    name: str
    options: dict[str, str]
    lines: list[str] = field(default_factory=list)

    @property
    def words(self) -> list[str]:
        return [word for raw in ",".join(self.lines).split(",") if (word := raw.strip(' \t"'))]


def read(file: Path) -> Contents:
    keywords = _keywords(file, [])
    _refuse_unread(keywords)
    nodes = [line.rstrip(", ").split(",") for k in keywords if k.name == "NODE" for line in k.lines]
    points = np.array([[float(x.strip() or 0) for x in [*row, "", ""][1:4]] for row in nodes])
    place = {int(row[0]): index for index, row in enumerate(nodes)}

    blocks = [(keyword, *_kind(keyword)) for keyword in keywords if keyword.name == "ELEMENT"]
    dimension = max([2, *(d for _, d, _ in blocks)])
    kind = only_kind({kind for _, d, kind in blocks if d == dimension})
    tables, by_block = [], {}
    for keyword, d, _ in blocks:
        if d == dimension:
            tables.append(np.array(keyword.words, int).reshape(-1, len(KINDS[kind].nodes) + 1))
            by_block[id(keyword)] = tables[-1][:, 0]
    table = np.concatenate(tables)
    numbers = table[:, 0]
    if len(place) < len(nodes) or np.unique(numbers).size < numbers.size:
        raise InputError("it uses a node or element number twice. Export one merged part")
    if missing := set(table[:, 1:].ravel().tolist()) - set(place):
        raise InputError(f"its elements use node {min(missing)}, which it does not define")
    elements = np.vectorize(place.get)(table[:, 1:])
    regions = np.repeat(np.arange(len(tables)), [len(block) for block in tables])
    return Contents(points, kind, elements, _groups(keywords, by_block, numbers), numbers, regions)


def files(file: Path) -> list[Path]:
    """The file, and those that hold a part of its mesh."""
    opened: list[Path] = []
    _keywords(file, opened)
    return opened


def _keywords(file: Path, opened: list[Path]) -> list[Keyword]:
    keywords = [Keyword("", {})]
    for line in _lines(file, opened):
        if line.startswith("*"):
            keywords.append(_keyword(line))
        else:
            keywords[-1].lines.append(line)
    return keywords


def _keyword(line: str) -> Keyword:
    name, *options = line[1:].split(",")
    pairs = (option.partition("=") for option in options)
    return Keyword(
        name.replace(" ", "").upper(),
        {key.strip().upper(): value.strip(' \t"') for key, _, value in pairs},
    )


def _lines(file: Path, opened: list[Path]) -> Iterator[str]:
    """Without comments, and with included files in their place."""
    if file in opened:
        raise InputError(f"it includes {file.name} twice")
    opened.append(file)
    for line in map(str.strip, file.read_text("utf-8-sig", errors="replace").splitlines()):
        if not line or line.startswith("**"):
            continue
        if not line.startswith("*"):
            yield line
            continue
        keyword = _keyword(line)
        if keyword.name != "INCLUDE":
            yield line
        if keyword.name in ("INCLUDE", "NODE", "ELEMENT") and "INPUT" in keyword.options:
            yield from _lines(opened[0].parent / keyword.options["INPUT"], opened)


def _refuse_unread(keywords: list[Keyword]) -> None:
    instances = [keyword for keyword in keywords if keyword.name == "INSTANCE"]
    # An instance's first line of data shifts it, which changes nothing. The second turns it.
    if len(instances) > 1 or any(len(instance.lines) > 1 for instance in instances):
        raise InputError(
            "it assembles several instances, or turns one. Merge them into one part, in place"
        )
    for keyword in keywords:
        if keyword.name in UNREAD and (keyword.lines or keyword.options):
            raise InputError(f"*{keyword.name} is not read. List every node and element")
        if keyword.name == "NODE" and keyword.options.get("SYSTEM", "R").upper() != "R":
            raise InputError("its nodes are not in Cartesian coordinates")


def _kind(keyword: Keyword) -> tuple[int, str]:
    """The dimension of a block's elements, and their kind."""
    name = keyword.options.get("TYPE", "").upper()
    for dimension, kinds in ((3, SOLIDS), (2, PLANES)):
        if match := re.match(TYPES[dimension], name):
            return dimension, kinds.get(int(match[1]), name)
    if re.match(NO_VOLUME, name):
        return 0, name
    raise InputError(f"its {name} elements are not supported: use plane or solid continuum ones")


def _groups(
    keywords: list[Keyword], by_block: dict[int, np.ndarray], numbers: np.ndarray
) -> list[Group]:
    """The sets that have a section; failing that, those of *ELSET, and then all of them."""
    sets: dict[str, list[np.ndarray]] = {}
    spelling: dict[str, str] = {}
    for keyword in keywords:
        if keyword.name in ("ELEMENT", "ELSET") and (name := keyword.options.get("ELSET")):
            spelling.setdefault(name.upper(), name)
            members = sets.setdefault(name.upper(), [numbers[:0]])
            if keyword.name == "ELEMENT":
                members.append(by_block.get(id(keyword), numbers[:0]))
            else:
                members += _listed(keyword, sets)
    places = {
        key: np.flatnonzero(np.isin(numbers, np.concatenate(members)))
        for key, members in sets.items()
    }

    def named_by(name: str) -> list[str]:
        given = {k.options.get("ELSET", "").upper() for k in keywords if k.name == name}
        return [key for key in places if key in given and places[key].size]

    chosen = named_by("SOLIDSECTION")
    if not chosen:
        parts = [key for key in named_by("ELSET") if places[key].size < numbers.size]
        whole = parts and np.unique(np.concatenate([places[k] for k in parts])).size == numbers.size
        chosen = parts if whole else [key for key in places if places[key].size]
    return [Group(tag, spelling[key], places[key]) for tag, key in enumerate(chosen, 1)]


def _listed(keyword: Keyword, sets: dict[str, list[np.ndarray]]) -> list[np.ndarray]:
    if "GENERATE" in keyword.options:
        ranges = ([*map(int, line.rstrip(", ").split(",")), 1] for line in keyword.lines)
        return [np.arange(first, last + 1, step) for first, last, step, *_ in ranges]
    words = [word.rpartition(".")[2].upper() for word in keyword.words]  # after an instance's name
    if unknown := [word for word in words if not word.isdigit() and word not in sets]:
        raise InputError(f"it uses the element set {unknown[0]} before defining it")
    listed = np.array([word for word in words if word.isdigit()], int)
    return [listed, *(part for word in words if not word.isdigit() for part in sets[word])]
