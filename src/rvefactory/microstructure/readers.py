"""Arrays from files, turned to [x, y] or [x, y, z]."""

import math
import re
import zipfile
from collections.abc import Iterable
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rvefactory.config.generators import MAX_VOXELS
from rvefactory.config.microstructure import MAX_FILE_VOXELS, File, Raw, Stored
from rvefactory.errors import InputError
from rvefactory.microstructure.pictures import SizeCheck, eight_bit, read_picture, read_tiff
from rvefactory.settings import choices

PICTURES = (".png", ".bmp", ".gif", ".pgm", ".pbm", ".jpg", ".jpeg")
TIFF = (".tif", ".tiff")
HDF5 = (".h5", ".hdf5", ".dream3d")
VTK = (".vti", ".vtk")
SUFFIXES = (*PICTURES, *TIFF, ".npy", ".npz", ".raw", *HDF5, *VTK)


class Array(NamedTuple):
    values: np.ndarray
    """As stored."""
    x_first: bool = False
    """Most formats store z, y, x."""
    spacing: tuple[float, ...] | None = None
    """Along x, y, z."""


def read_field(file: Path) -> np.ndarray:
    """A parameter's value in each voxel."""
    values = np.array(read_cropped(file, Stored())[0], float, order="C")
    if not np.isfinite(values).all():
        raise InputError(f"{file} holds NaN or infinite values")
    return values


def read_cropped(file: Path, settings: Stored) -> tuple[np.ndarray, tuple[float, ...] | None]:
    """The values within `crop` (a view, not to be changed), and the file's own voxel size."""
    whole = type(settings) is Stored or (
        isinstance(settings, File) and not (settings.crop or settings.slice or settings.coarsen > 1)
    )
    try:
        status = file.stat()
        version = (status.st_mtime_ns, status.st_size)
        limit = MAX_VOXELS if whole else MAX_FILE_VOXELS
        deep = bool(np.max(settings.threshold or 0) > 255)
        values, x_first, spacing = _read(file, settings.dataset, settings.raw, deep, limit, version)
    except (InputError, ImportError):
        raise
    except Exception as error:  # On a damaged file, decoders raise every kind.
        raise InputError(f"cannot read {file}: {error}") from None
    if values.ndim not in (2, 3) or not values.size or values.dtype.kind not in "biuf":
        raise InputError(
            f"{file} holds {values.dtype} of shape {values.shape}, not 2-D or 3-D numbers"
        )
    if not (settings.axes.startswith("x") if settings.axes else x_first):
        values = values.T
    for name, (start, stop) in settings.crop.items():
        axis = "xyz".index(name)
        if axis >= values.ndim or not start < stop <= values.shape[axis]:
            raise InputError(
                f"crop.{name}: [{start}, {stop}] is outside {file}, of shape {list(values.shape)}"
            )
        values = values[(slice(None),) * axis + (slice(start, stop),)]
    return values, spacing and spacing[: values.ndim]


def image_files(folder: Path, pattern: str = "*", any_suffix: bool = False) -> list[Path]:
    """In natural order (slice2 before slice10), without hidden files and other formats."""

    def natural(file: Path) -> tuple[str, Path]:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), str(file).lower()), file

    files = [
        file
        for file in folder.glob(pattern)
        if (any_suffix or file.suffix.lower() in SUFFIXES)
        and not file.name.startswith(".")
        and file.is_file()
    ]
    if not files:
        raise InputError(
            f"{folder} holds no image that matches '{pattern}'. Formats: {', '.join(SUFFIXES)}"
        )
    return sorted(files, key=natural)


def check_size(file: Path, shape: tuple[int, ...], limit: int) -> None:
    if math.prod(shape) > limit:
        raise InputError(
            f"{file} has {math.prod(shape):,} voxels, past the limit of {limit:,}. A cell may have "
            f"{MAX_VOXELS:,}, taken with `crop` or `coarsen` from up to {MAX_FILE_VOXELS:,}"
        )


@lru_cache(maxsize=1)
def _read(
    file: Path, dataset: str | None, raw: Raw | None, deep: bool, limit: int, version: tuple
) -> Array:
    """Remembered, since thousands of crops or slices may come from one file.

    `deep` keeps a picture at 16 bits, for a threshold that is given at 16 bits.
    """
    check = partial(check_size, file, limit=limit)
    suffix = file.suffix.lower()
    if raw or suffix == ".raw":
        return _read_raw(file, raw, check)
    if file.is_dir() or suffix in PICTURES + TIFF:
        values = _read_pictures(file, check)
        return Array(values if deep else eight_bit(values))
    if suffix in HDF5:
        return _read_hdf5(file, dataset, check)
    if suffix in VTK:
        return _read_vtk(file, dataset, check)
    if suffix == ".npz":
        return _read_npz(file, dataset, check)
    if suffix == ".npy":
        values = np.lib.format.open_memmap(file, "r")
        check(values.shape)
        return Array(np.asarray(values), x_first=True)
    raise InputError(f"{file} is of no known format. Allowed: {', '.join(SUFFIXES)}")


def _choose(file: Path, dataset: str | None, names: Iterable[str]) -> str:
    """The array that the user named, by its whole path or its end, or else the only one."""
    names = list(names)
    wanted = f"/{(dataset or '').strip('/')}"
    found = [name for name in names if dataset is None or f"/{name}".endswith(wanted)]
    if len(found) == 1:
        return found[0]
    if not names:
        raise InputError(f"{file} holds no 2-D or 3-D array")
    raise InputError(
        f"{file}: name one of its arrays with `dataset`. {choices(dataset, names[:50])}"
    )


def _read_pictures(file: Path, check: SizeCheck) -> np.ndarray:
    """A folder is a stack with a picture for each z."""
    if not file.is_dir():
        return (read_tiff if file.suffix.lower() in TIFF else read_picture)(file, check)
    pages = image_files(file)
    return np.stack(
        [_read_pictures(page, lambda shape: check((len(pages), *shape))) for page in pages]
    )


def _read_raw(file: Path, raw: Raw | None, check: SizeCheck) -> Array:
    size = file.stat().st_size
    if raw is None:
        raise InputError(
            f"{file} ({size:,} bytes) has no header: add raw: {{shape: [X, Y, Z], dtype: uint8}}"
        )
    dtype = np.dtype(raw.dtype).newbyteorder(raw.byte_order)
    if size != (needed := math.prod(raw.shape) * dtype.itemsize):
        raise InputError(
            f"{file} has {size:,} bytes, but {list(raw.shape)} of {raw.dtype} takes {needed:,}"
        )
    check(raw.shape)
    return Array(np.asarray(np.memmap(file, dtype, "r", shape=raw.shape[::-1])))


def _read_npz(file: Path, dataset: str | None, check: SizeCheck) -> Array:
    with zipfile.ZipFile(file) as archive:
        name = _choose(file, dataset, (name.removesuffix(".npy") for name in archive.namelist()))
        with archive.open(f"{name}.npy") as stream:
            np.lib.format.read_magic(stream)
            check(np.lib.format.read_array_header_1_0(stream)[0])
            stream.seek(0)
            return Array(np.lib.format.read_array(stream), x_first=True)


def _read_hdf5(file: Path, dataset: str | None, check: SizeCheck) -> Array:
    """FANS and DREAM.3D both store z, y, x; DREAM.3D adds an axis for a voxel's components."""
    import h5py

    with h5py.File(file, "r", locking=False) as root:
        names: list[str] = []
        root.visit(names.append)
        arrays = (name for name in names if getattr(root[name], "ndim", 0) >= 2)
        array = root[_choose(file, dataset, arrays)]
        check(array.shape)
        values = array[..., 0] if array.shape[3:] == (1,) else array[()]
        geometry = array.parent.parent
        spacing = geometry.get("_SIMPL_GEOMETRY/SPACING", geometry.attrs.get("_SPACING"))
        x_first = array.attrs.get("permute_order") in ("xyz", b"xyz")
        return Array(values, x_first, None if spacing is None else tuple(spacing[()].tolist()))


def _read_vtk(file: Path, dataset: str | None, check: SizeCheck) -> Array:
    """A cell array (as DAMASK writes), or a point array (as scanners' software does)."""
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline
    from vtkmodules.vtkIOLegacy import vtkStructuredPointsReader
    from vtkmodules.vtkIOXML import vtkXMLImageDataReader

    reader = (
        vtkXMLImageDataReader() if file.suffix.lower() == ".vti" else vtkStructuredPointsReader()
    )
    faults = []
    for source in (reader, reader.GetExecutive()):
        source.AddObserver("ErrorEvent", lambda *event: faults.append(event))  # type: ignore[arg-type]
    reader.SetFileName(str(file))
    reader.UpdateInformation()
    extent = reader.GetOutputInformation(0).Get(vtkStreamingDemandDrivenPipeline.WHOLE_EXTENT())
    if not faults and extent:
        check(tuple(max(b - a, 1) for a, b in zip(extent[::2], extent[1::2], strict=True)))
        reader.Update()
    if faults or not extent:
        raise InputError(f"{file} is not a complete VTK image")
    image = reader.GetOutput()
    arrays = {
        data.GetArrayName(index): (data, fewer)
        for data, fewer in ((image.GetPointData(), 0), (image.GetCellData(), 1))
        for index in range(data.GetNumberOfArrays())
        if data.GetArray(index) and data.GetArray(index).GetNumberOfComponents() == 1
    }
    name = _choose(file, dataset, arrays)
    data, fewer = arrays[name]
    axes = [axis for axis, points in enumerate(image.GetDimensions()) if points > 1]
    shape = [image.GetDimensions()[axis] - fewer for axis in axes]
    values = vtk_to_numpy(data.GetArray(name)).reshape(shape[::-1]).copy()
    return Array(values, spacing=tuple(image.GetSpacing()[axis] for axis in axes))
