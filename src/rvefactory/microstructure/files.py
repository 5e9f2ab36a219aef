"""Which files lie behind a path in the settings, and whether they have changed."""

import os
import re
import time
from pathlib import Path

from rvefactory.errors import InputError
from rvefactory.microstructure.formats.scans import METAIMAGE, NIFTI, NRRD, data_files

PICTURES = (".png", ".bmp", ".gif", ".pgm", ".pbm", ".jpg", ".jpeg")
TIFF = (".tif", ".tiff")
HDF5 = (".h5", ".hdf5", ".dream3d")
VTK = (".vti", ".vtr", ".vtk")
SCANS = (*NRRD, *METAIMAGE, *NIFTI)
SUFFIXES = (*PICTURES, *TIFF, ".npy", ".npz", ".raw", *HDF5, *VTK, *SCANS)

CLOCK_TICK_NS = 2 * 10**9
"""The coarsest that a file system keeps times."""


def input_files(path: Path) -> list[Path]:
    """Every file that reading `path` may open: itself or a folder's images, and detached data."""
    named = image_files(path) if path.is_dir() else [path]
    return [each for file in named for each in (file, *data_files(file))]


def image_files(folder: Path, pattern: str = "*", suffixes: tuple = SUFFIXES) -> list[Path]:
    """In natural order (slice2 before slice10), without hidden files or a header's data."""

    def natural(file: Path) -> tuple[str, Path]:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), str(file).lower()), file

    files = {
        file
        for file in folder.glob(pattern)
        if file.name.lower().endswith(suffixes) and not file.name.startswith(".") and file.is_file()
    }
    if not files:
        raise InputError(
            f"{folder} holds no image that matches '{pattern}'. "
            f"Formats: {', '.join(suffixes) or 'any'}"
        )
    return sorted(files - {data for file in files for data in data_files(file)}, key=natural)


def version(path: Path) -> object:
    """Equal to an earlier one only if no file behind `path` has changed since.

    A file that was written just now can change again within one tick of the clock, so its version
    equals no other.
    """
    if path.is_dir():  # Quicker than `input_files`, and this is asked for each slice of a stack.
        statuses = {entry.name: entry.stat() for entry in os.scandir(path) if entry.is_file()}
    else:
        statuses = {str(file): file.stat() for file in input_files(path)}
    now = time.time_ns()
    if any(abs(now - status.st_ctime_ns) < CLOCK_TICK_NS for status in statuses.values()):
        return object()
    return frozenset(
        (name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        for name, status in statuses.items()
    )
