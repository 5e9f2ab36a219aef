"""Many images from the user's files, split so that no test image resembles a training one.

Neighbouring slices and overlapping crops are near copies. So the test images are one block at the
far end, and a buffer that belongs to neither split lies between that block and the training one.
"""

import hashlib
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from rvefactory.config.microstructure import (
    Collection,
    Crops,
    File,
    Folder,
    OneImage,
    Slices,
    Stored,
)
from rvefactory.errors import InputError
from rvefactory.microstructure.files import SUFFIXES, image_files, input_files
from rvefactory.microstructure.readers import selection

BUFFER_SHARE = 0.05
GROUPS = 10


@dataclass(frozen=True)
class Member:
    name: str
    """Its path within the folder, or the file and the place in it."""
    split: Literal["train", "buffer", "test"]
    source: File
    """The settings that build this image alone."""
    group: int
    """Which tenth of the collection it lies in: validate on whole groups."""


def members(settings: Folder | Slices) -> list[Member]:
    """Every image, in order."""
    if isinstance(settings, Folder):
        sources = {
            file.relative_to(settings.folder).as_posix(): _single(settings, file)
            for file in image_files(
                settings.folder, settings.pattern, ("",) if settings.raw else SUFFIXES
            )
        }
    else:
        shape = selection(settings.file, settings).shape
        if len(shape) != 3:
            raise InputError(f"slices: {settings.file} is one picture, not a stack")
        axis = settings.slices
        first = settings.crop.get(axis, (0, 0))[0]
        sources = {
            f"{settings.file.name}:{axis}={first + index}": _single(
                settings, settings.file, slice={axis: index}
            )
            for index in range(shape["xyz".index(axis)])
        }
    train, test = _blocks(settings, len(sources), 1)
    # Too few images to keep a test set apart can still be labelled.
    train, test = (train, test) if train else (range(len(sources)), range(0))
    found = [
        Member(
            name,
            "train" if index in train else "test" if index in test else "buffer",
            source,
            GROUPS * index // len(sources),
        )
        for index, (name, source) in enumerate(sources.items())
    ]
    return _without_copies(found) if isinstance(settings, Folder) else found


def window(settings: Crops, rng: np.random.Generator, split: str) -> Member:
    """A random crop, within the block of its split."""
    shape = selection(settings.file, settings).shape
    size = (*settings.crops, 1)[: len(shape)]
    if len(settings.crops) > len(shape) or np.greater(size, shape).any():
        raise InputError(
            f"crops: {list(settings.crops)} is larger than {settings.file}, of shape {list(shape)}"
        )
    axis = int(np.argmax(np.divide(shape, size)))
    train, test = _blocks(settings, shape[axis], size[axis])
    if len(train) < size[axis]:
        raise InputError(
            f"crops: {settings.file}, of shape {list(shape)}, has no room to keep training and "
            f"test windows of {list(settings.crops)} apart. Use smaller ones, or test_share: 0"
        )
    if split != "train" and not test:
        raise InputError("test_share: 0 leaves no room for test crops; raise it, or ask for none")
    regions = [range(edge) for edge in shape]
    regions[axis] = train if split == "train" else test
    crop = {}
    for name, region, edge in zip("xyz", regions, size, strict=False):
        start = int(rng.integers(region.start, region.stop - edge, endpoint=True))
        start += settings.crop.get(name, (0, 0))[0]  # type: ignore[call-overload]
        crop[name] = (start, start + edge)
    plane = {"z": 0} if len(settings.crops) < len(shape) else {}
    corner = ",".join(f"{name}={start}" for name, (start, _) in crop.items())
    return Member(
        f"{settings.file.name}:{corner}",
        "train" if split == "train" else "test",
        _single(settings, settings.file, crop=crop, slice=plane),
        GROUPS * (crop["xyz"[axis]][0] - settings.crop.get("xyz"[axis], (0, 0))[0]) // shape[axis],  # type: ignore[call-overload]
    )


def _blocks(settings: Collection, length: int, least: int) -> tuple[range, range]:
    """The training and the test block of `length` images or voxels."""
    if not settings.test_share:
        return range(length), range(0)
    test = max(round(settings.test_share * length), least)
    buffer = math.ceil(BUFFER_SHARE * length) if settings.buffer is None else settings.buffer
    return range(length - test - buffer), range(length - test, length)


def _single(settings: Collection, file: Path, **changes: dict) -> File:
    kind = OneImage if isinstance(settings, OneImage) else Stored
    shared: dict = {name: getattr(settings, name) for name in kind.model_fields}
    shared.update(changes, file=file)
    return File.model_construct(**shared)


def _voxel_digest(file: Path) -> bytes:
    """Copies of a header differ in the name of their data file, so only the data count."""
    header, *data = input_files(file)
    return b"".join(hashlib.sha256(each.read_bytes()).digest() for each in data or [header])


def _without_copies(found: list[Member]) -> list[Member]:
    """A copy of a training image is no test."""
    digests = [_voxel_digest(member.source.file) for member in found]
    pairs = list(zip(found, digests, strict=True))
    trained = {digest for member, digest in pairs if member.split == "train"}
    return [
        replace(member, split="buffer") if member.split == "test" and digest in trained else member
        for member, digest in pairs
    ]
