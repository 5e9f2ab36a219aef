"""Voxels from generators and from the user's files. Arrays are indexed [x, y] or [x, y, z]."""

from rvefactory.microstructure.collections import Member, members, window
from rvefactory.microstructure.files import input_files
from rvefactory.microstructure.readers import read_field
from rvefactory.microstructure.segmentation import require_phases
from rvefactory.microstructure.sources import Voxels, build

__all__ = [
    "Member",
    "Voxels",
    "build",
    "input_files",
    "members",
    "read_field",
    "require_phases",
    "window",
]
