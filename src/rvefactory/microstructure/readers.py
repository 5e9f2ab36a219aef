"""The part of a file that the settings ask for, turned to [x, y] or [x, y, z]."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from rvefactory.config.generators import MAX_VOXELS
from rvefactory.config.microstructure import MAX_FILE_VOXELS, File, OneImage, Raw
from rvefactory.errors import InputError
from rvefactory.microstructure import files
from rvefactory.microstructure.files import image_files
from rvefactory.microstructure.formats import arrays, colours, pictures, scans, stacks
from rvefactory.microstructure.formats.image import Image, SizeCheck


@dataclass(frozen=True)
class _Request:
    """The settings that decide what is decoded. Crops and slices of one file share them."""

    dataset: str | None
    raw: Raw | None
    pattern: str | None
    as_stack: bool
    deep: bool
    """Keep a 16-bit picture at 16 bits."""
    limit: int


def read_field(file: Path) -> np.ndarray:
    """A parameter's value in each voxel."""
    image = _turned(_read(file, _Request(None, None, None, False, True, MAX_VOXELS)), None)
    values = np.array(colours.grey(image, file, thresholded=False), float, order="C")
    if not np.isfinite(values).all():
        raise InputError(f"{file} holds NaN or infinite values")
    return values


def read_cropped(file: Path, settings: OneImage) -> tuple[np.ndarray, tuple[float, ...] | None]:
    """The values within `crop` and `slice` (not to be changed), and the file's own voxel size."""
    image = selection(file, settings)
    return colours.grey(image, file, settings.threshold is not None), image.spacing


def selection(file: Path, settings: OneImage) -> Image:
    """A view of what `crop` and `slice` leave, whose colours have not been looked at."""
    planes = settings.slice if isinstance(settings, File) else {}
    whole = isinstance(settings, File) and not (settings.crop or planes or settings.coarsen > 1)
    request = _Request(
        settings.dataset,
        settings.raw,
        settings.pattern,
        as_stack=settings.axes in ("xyz", "zyx"),
        deep=bool(np.max(settings.threshold or 0) > 255),
        limit=MAX_VOXELS if whole else MAX_FILE_VOXELS,
    )
    image = _turned(_read(file, request), settings.axes)
    for name, (start, stop) in settings.crop.items():
        axis, shape = "xyz".index(name), list(image.shape)
        if axis >= len(shape) or not start < stop <= shape[axis]:
            raise InputError(f"crop.{name}: [{start}, {stop}] is outside {file}, of shape {shape}")
        image = replace(image, values=image.values[(slice(None),) * axis + (slice(start, stop),)])
    for name, index in planes.items():
        axis = "xyz".index(name)
        if len(image.shape) != 3 or index >= image.shape[axis]:
            raise InputError(f"{file} has no slice {name}: {index}; it is {image.shape}")
        spacing = image.spacing and image.spacing[:axis] + image.spacing[axis + 1 :]
        image = replace(image, values=np.moveaxis(image.values, axis, 0)[index], spacing=spacing)
    return image


def check_size(file: Path, shape: tuple[int, ...], limit: int) -> None:
    if math.prod(shape) > limit:
        raise InputError(
            f"{file} has {math.prod(shape):,} voxels, past the limit of {limit:,}. A cell may have "
            f"{MAX_VOXELS:,}, taken with `crop` or `coarsen` from up to {MAX_FILE_VOXELS:,}"
        )


def _turned(image: Image, axes: str | None) -> Image:
    if axes.startswith("x") if axes else image.x_first:
        return image
    values = image.values.swapaxes(0, len(image.shape) - 1)
    return replace(image, values=values, spacing=image.spacing and image.spacing[::-1])


def _read(file: Path, request: _Request) -> Image:
    try:
        image = _remembered(file, request, files.version(file))
    except (InputError, ImportError):
        raise
    except Exception as error:  # On a damaged file, decoders raise every kind.
        raise InputError(f"cannot read {file}: {error}") from None
    values = image.values
    if len(image.shape) not in (2, 3) or not values.size or values.dtype.kind not in "biuf":
        raise InputError(
            f"{file} holds {values.dtype} of shape {image.shape}, not 2-D or 3-D numbers"
        )
    return image


@lru_cache(maxsize=1)
def _remembered(file: Path, request: _Request, version: object) -> Image:
    """Thousands of crops or slices may come from one file."""
    check = partial(check_size, file, limit=request.limit)
    name = file.name.lower()
    if request.raw or name.endswith(".raw"):
        return arrays.read_raw(file, request.raw, check)
    if file.is_dir() or name.endswith(files.PICTURES + files.TIFF):
        if file.is_dir():
            image = _read_folder(file, request.pattern, check)
        else:
            image = _read_picture(file, check, as_stack=request.as_stack)
        return image if request.deep else replace(image, values=colours.eight_bit(image.values))
    if name.endswith(files.HDF5):
        return arrays.read_hdf5(file, request.dataset, check)
    if name.endswith(files.VTK):
        from rvefactory.microstructure.formats.vtk import read_vtk

        return read_vtk(file, request.dataset, check)
    if name.endswith(files.SCANS):
        return scans.read_scan(file, check)
    if name.endswith(".npz"):
        return arrays.read_npz(file, request.dataset, check)
    if name.endswith(".npy"):
        return arrays.read_npy(file, check)
    raise InputError(f"{file} is of no known format. Allowed: {', '.join(files.SUFFIXES)}")


def _read_picture(file: Path, check: SizeCheck, **for_tiff: bool) -> Image:
    if file.suffix.lower() not in files.TIFF:
        return pictures.read_picture(file, check)
    from rvefactory.microstructure.formats.tiff import read_tiff

    return read_tiff(file, check, **for_tiff)


def _read_folder(folder: Path, pattern: str | None, check: SizeCheck) -> Image:
    """A picture for each z."""
    slices = image_files(folder, pattern or "*", files.PICTURES + files.TIFF)
    if pattern != "*":
        stacks.require_one_series(folder, slices)

    def plane(file: Path) -> Image:
        try:
            image = _read_picture(file, lambda shape: check((len(slices), *shape)), in_folder=True)
        except (InputError, ImportError):
            raise
        except Exception as error:
            raise OSError(f"{file.name}: {error}") from None
        if len(image.shape) != 2:
            raise InputError(f"{file} is itself a stack: name it, and not its folder")
        return image

    return stacks.stack(folder, [file.name for file in slices], map(plane, slices))
