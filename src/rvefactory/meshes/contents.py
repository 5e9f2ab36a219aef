"""What a mesh file holds, before it is checked, and the phases that its sets of elements mean."""

from dataclasses import dataclass

import numpy as np

from rvefactory.errors import InputError
from rvefactory.meshes.kinds import KINDS

UNTAGGED = 0
"""The label of elements that belong to no set."""


@dataclass(frozen=True)
class Group:
    """A physical group, an element set, or the elements of one tag."""

    tag: int
    name: str | None
    members: np.ndarray
    """Places in `Contents.elements`, each once."""

    def __str__(self) -> str:
        return repr(self.name) if self.name else str(self.tag)


@dataclass(frozen=True)
class Contents:
    points: np.ndarray
    kind: str
    elements: np.ndarray
    """Those of the highest dimension."""
    groups: list[Group]
    numbers: np.ndarray
    """What a message calls each element."""
    regions: np.ndarray
    """Each element's surface or volume, where the file tells. Each may turn its own way."""


def only_kind(kinds: set[str]) -> str:
    """The one kind among the elements of the highest dimension."""
    if not kinds:
        raise InputError(
            "it has no 2-D or 3-D elements. Gmsh saves only those in physical groups, if any exist"
        )
    if len(kinds) > 1:
        raise InputError(f"it mixes {' and '.join(sorted(kinds))} elements. Mesh it with one kind")
    (kind,) = kinds
    if kind not in KINDS:
        raise InputError(f"its {kind} elements are not supported. Allowed: {', '.join(KINDS)}")
    return kind


def phases(groups: list[Group], count: int) -> tuple[np.ndarray, dict[str, int]]:
    """Labels and names. A group that only gathers others, or holds everything, is no phase."""
    labels, owner = np.full(count, UNTAGGED), np.full(count, -1)
    kept: list[Group] = []
    names = {}
    for group in sorted(groups, key=lambda group: len(group.members)):
        met = [kept[place] for place in np.unique(owner[group.members]) if place >= 0]
        if not met and len(group.members):
            labels[group.members], owner[group.members] = group.tag, len(kept)
            met = [group]
            kept.append(group)
        covered = (owner[group.members] >= 0).all()
        if not (covered and sum(len(other.members) for other in met) == len(group.members)):
            if len(group.members) == count:
                continue
            raise InputError(
                f"some elements belong to both {met[0]} and {group}, so their phase is ambiguous. "
                "Keep one set or physical group for each phase"
            )
        if len(met) == 1 and group.name:
            names[group.name] = met[0].tag
    return labels, names
