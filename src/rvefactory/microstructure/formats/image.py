"""What every reader returns, and what readers share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rvefactory.errors import InputError
from rvefactory.settings import choices

type SizeCheck = Callable[[tuple[int, ...]], None]
"""Refuses a shape that is too large, before it is allocated."""


@dataclass(frozen=True)
class Image:
    values: np.ndarray
    x_first: bool = False
    """Most formats store z, y, x."""
    spacing: tuple[float, ...] | None = None
    """A voxel's edge along each axis of `values`; NaN where the file leaves one in doubt."""
    coloured: bool = False
    """If so, `values` has one more axis at the end: red, green, blue and alpha."""
    lossy: bool = False
    """Compressed as JPEG, which blurs labels."""
    table: bytes | None = None
    """A TIFF's colour table, which is not applied: 16-bit reds, then greens, then blues."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[:-1] if self.coloured else self.values.shape


def choose(file: Path, dataset: str | None, names: Iterable[str]) -> str:
    """The array that the user named, by its whole path or its end, or else the only one."""
    names = list(names)
    wanted = f"/{(dataset or '').strip('/')}"
    if wanted[1:] in names:
        return wanted[1:]
    found = [name for name in names if dataset is None or f"/{name}".endswith(wanted)]
    if len(found) == 1:
        return found[0]
    if not names:
        raise InputError(f"{file} holds no 2-D or 3-D array")
    raise InputError(
        f"{file}: name one of its arrays with `dataset`. {choices(dataset, (found or names)[:50])}"
    )
