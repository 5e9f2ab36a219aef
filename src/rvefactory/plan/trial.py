"""Build a sample without solving it: bad input shows before any job, and so does the cost."""

import math
from dataclasses import dataclass

import numpy as np
from rich.console import Console
from rich.progress import track

from rvefactory import loading, microstructure
from rvefactory.config.generators import MAX_VOXELS
from rvefactory.config.microstructure import Crops
from rvefactory.config.stream import Stream
from rvefactory.errors import InputError
from rvefactory.microstructure import Member
from rvefactory.microstructure.readers import read_cropped
from rvefactory.microstructure.segmentation import segment

LARGEST_TRIAL = 128**3
"""A generated cell with more voxels is too much work for a login node."""
SECONDS_PER_VOXEL = {"quadtree": 2e-7, "2-D": 4e-6, "3-D": 3e-5, "small": 1e-6, "finite": 1.8e-6}
"""Core-seconds for a stiffness, or for one increment at small or finite strain."""


@dataclass(frozen=True)
class Cost:
    """Rough, and for one sample."""

    seconds: float
    bytes: int
    memory_mb: int
    """To solve it, beyond the libraries."""


def try_stream(stream: Stream, members: list[Member], one_shape: bool) -> Cost:
    shape = _try_files(stream, members, one_shape) if members else _try_cell(stream)
    voxels = math.prod(shape)
    memory = voxels * (1000 if len(shape) == 2 else 5000) // 2**20
    if stream.kind == "images":
        method = "quadtree" if stream.cell.solver == "quadtree" else f"{len(shape)}-D"
        return Cost(0.005 + voxels * SECONDS_PER_VOXEL[method], 500 + voxels // 30, memory)
    try:
        stream.cell.check_paths(len(shape))
    except ValueError as error:
        raise InputError(f"cell: {error}") from None
    assert stream.loading is not None
    rng = np.random.default_rng(0)
    rows = stream.refine * np.mean([len(loading.build(stream.loading, rng).time) for _ in range(8)])
    seconds = rows * (3e-4 + voxels * SECONDS_PER_VOXEL[stream.cell.kinematics])
    return Cost(float(seconds), int(120 * rows), memory)


def _try_cell(stream: Stream) -> tuple[int, ...]:
    from rvefactory.cell import build_cell  # imports scipy, which a finished plan does without

    source = stream.cell.microstructure
    if math.prod(shape := getattr(source, "shape", ())) > LARGEST_TRIAL:
        return shape
    if isinstance(source, Crops):  # any one window may miss a label
        values = read_cropped(source.file, source)[0]
        if values.size <= MAX_VOXELS:
            _require_phases(stream, segment(values, source.threshold, source.file))
    rng = np.random.default_rng(stream.cell.seed)
    split = stream.name if stream.kind == "images" else "train"
    voxels = microstructure.build(source, rng, split) if source else None
    return build_cell(stream.cell, voxels).labels.shape


def _require_phases(stream: Stream, labels: np.ndarray) -> None:
    listed = [label for label in stream.cell.phases if label != "rest"]
    if len(listed) == len(stream.cell.phases):
        microstructure.require_phases(np.unique(labels), listed)


def _try_files(stream: Stream, members: list[Member], one_shape: bool) -> tuple[int, ...]:
    """Read every image, and return the largest shape."""
    shapes = []
    console = Console(stderr=True)
    for member in track(members, "Reading images", console=console, disable=len(members) < 500):
        labels = microstructure.build(member.source, np.random.default_rng(0)).labels
        try:
            stream.cell.check_dimension(labels.ndim)
            _require_phases(stream, labels)
        except ValueError as error:
            raise InputError(f"{member.name}: {error}") from None
        shapes.append(labels.shape)
        if labels.ndim != len(shapes[0]) or (one_shape and labels.shape != shapes[0]):
            raise InputError(
                f"{member.name} has shape {labels.shape}, and {members[0].name} has {shapes[0]}. "
                "A study takes one dimension, and a model one shape: use crop, or pattern"
            )
    return max(shapes, key=math.prod)
