"""NRRD, MetaImage and NIfTI, through SimpleITK."""

import gzip
import io
import math
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from rvefactory.errors import InputError
from rvefactory.microstructure.formats.image import Image, SizeCheck

NRRD = (".nrrd", ".nhdr")
METAIMAGE = (".mha", ".mhd")
NIFTI = (".nii", ".nii.gz")
READERS = {NRRD: "NrrdImageIO", METAIMAGE: "MetaImageIO", NIFTI: "NiftiImageIO"}


def read_scan(file: Path, check: SizeCheck) -> Image:
    """x, y and z are the array's own axes, however the scanner was turned."""
    import SimpleITK

    name = file.name.lower()
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO(next(kind for ends, kind in READERS.items() if name.endswith(ends)))
    reader.SetFileName(str(file))
    try:
        reader.ReadImageInformation()
        check(reader.GetSize())
        _require_voxels(file, reader)
        if name.endswith(NIFTI):
            _require_whole_nifti(file, reader)
        values = SimpleITK.GetArrayFromImage(reader.Execute())
    except RuntimeError as error:  # The first lines give a place in ITK's source.
        raise OSError(str(error).strip().splitlines()[-1]) from None
    return Image(values.reshape(values.shape[-3:]), spacing=reader.GetSpacing()[:3][::-1])


def _require_voxels(file: Path, reader: Any) -> None:
    count = reader.GetNumberOfComponents() * math.prod(reader.GetSize()[3:])
    if count > 1:
        raise InputError(f"{file} has {count} channels or times; save the segmented one alone")
    axes = np.reshape(reader.GetDirection(), (reader.GetDimension(), -1))
    if not np.allclose(axes.T @ axes, np.eye(len(axes)), atol=1e-3):
        raise InputError(f"{file} has axes that are not at right angles: resample it")


def _require_whole_nifti(file: Path, reader: Any) -> None:
    """ITK fills in what a short file lacks."""
    start, bits = (float(reader.GetMetaData(key)) for key in ("vox_offset", "bitpix"))
    with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
        if stream.seek(0, io.SEEK_END) < start + math.prod(reader.GetSize()) * bits / 8:
            raise InputError(f"{file} is cut short")


def data_files(file: Path) -> list[Path]:
    """Where a NRRD or MetaImage header says that its voxels are, if not in the file itself."""
    suffix = file.suffix.lower()
    if suffix not in NRRD + METAIMAGE:
        return []
    with file.open("rb") as stream:
        lines = (line.decode(errors="surrogateescape").strip() for line in stream)
        if suffix in NRRD:  # An empty line ends the header.
            names = _named(takewhile(bool, lines), r"(?i)data ?file: *(.*)")
        else:
            names = _named(lines, r"ElementDataFile\s*[=:]\s*(.*)")
    files = [file.parent / name for name in names]
    for data in files:
        if not data.is_file():
            raise InputError(f"{file} keeps its voxels in {data}, which does not exist")
    return files


def _named(header: Iterator[str], field: str) -> list[str]:
    """Both formats give one name, a printf format with a range, or LIST and then a name a line."""
    value = next((match[1] for line in header if (match := re.fullmatch(field, line))), "LOCAL")
    if value in ("LOCAL", "Local", "local"):
        return []
    if value.split()[:1] == ["LIST"]:
        return [line for line in header if line]
    if series := re.fullmatch(r"(.*%\d*d\S*)\s+(-?\d+)\s+(-?\d+)\s+(-?[1-9]\d*)(\s+\d+)?", value):
        first, last, step = map(int, series.group(2, 3, 4))
        return [series[1] % number for number in range(first, last + np.sign(step), step)]
    return [value]
