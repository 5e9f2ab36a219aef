"""Planes, from the pages of a file or the pictures of a folder, as one stack."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from rvefactory.errors import InputError
from rvefactory.microstructure.formats.colours import rgba
from rvefactory.microstructure.formats.image import Image


def stack(source: Path, names: Sequence[str], planes: Iterable[Image]) -> Image:
    """[z, y, x]. Planes are taken one at a time, so that the stack is held only once.

    It takes the spacing of the first plane, which must be along z, y, x if there is any.
    """
    planes = iter(planes)
    first = next(planes)
    values = np.empty((len(names), *first.values.shape), first.values.dtype)
    whole = replace(first, values=values)
    whole.values[0] = first.values
    for index, (name, plane) in enumerate(zip(names[1:], planes, strict=True), 1):
        if _described(plane) != _described(first):
            raise InputError(
                f"{source} is not one stack: {name} has {_described(plane)}, "
                f"but {names[0]} has {_described(first)}"
            )
        if plane.table and whole.table and plane.table != whole.table:
            raise InputError(
                f"{source} is not one stack: {name} has another colour table than those before. "
                "Save it in grey values"
            )
        whole = replace(whole, lossy=whole.lossy or plane.lossy, table=whole.table or plane.table)
        if plane.coloured and not whole.coloured:
            whole = replace(whole, values=rgba(whole), coloured=True)
        whole.values[index] = rgba(plane) if whole.coloured else plane.values
    return whole


def _described(plane: Image) -> str:
    text = f"{' x '.join(map(str, plane.shape[::-1]))} pixels of {plane.values.dtype.name}"
    height, width = plane.spacing[-2:] if plane.spacing else (1, 1)
    return text if height == width == 1 else f"{text}, each {width:.4g} by {height:.4g}"


def require_one_series(folder: Path, files: list[Path]) -> None:
    """Numbered slices have no preview among them, and none is missing."""
    forms = [re.sub(r"\d+", "#", file.name.lower()) for file in files]
    usual, count = Counter(forms).most_common(1)[0]
    if count == 1:
        return
    remedy = 'Name the slices with `pattern`; pattern: "*" takes every picture'
    if strays := [file.name for file, form in zip(files, forms, strict=True) if form != usual]:
        raise InputError(
            f"{folder}: {', '.join(strays[:5])} is not named like the {count} slices beside it, "
            f"such as {files[forms.index(usual)].name}. {remedy}"
        )
    numbers = np.array([[*map(int, re.findall(r"\d+", file.name))] for file in files], object)
    counters = [column for column in numbers.T if len(set(column)) > 1]
    if len(counters) != 1:
        return
    steps = np.diff(counters[0]).tolist()
    stride, count = Counter(steps).most_common(1)[0]
    for step, (before, after) in zip(steps, pairwise(files), strict=True):
        if step != stride and 2 * count > len(steps):
            raise InputError(
                f"{folder}: the slices' numbers jump from {before.name} to {after.name}, "
                f"so one is missing or does not belong. {remedy}"
            )
