"""Raw, NumPy and HDF5 arrays."""

import math
import zipfile
from pathlib import Path

import numpy as np

from rvefactory.config.microstructure import Raw
from rvefactory.errors import InputError
from rvefactory.microstructure.formats.image import Image, SizeCheck, choose


def read_raw(file: Path, raw: Raw | None, check: SizeCheck) -> Image:
    size = file.stat().st_size
    if raw is None:
        raise InputError(
            f"{file} ({size:,} bytes) has no header: add raw: {{shape: [X, Y, Z], dtype: uint8}}"
        )
    dtype = np.dtype(raw.dtype).newbyteorder(raw.byte_order)
    needed = math.prod(raw.shape) * dtype.itemsize
    if size != raw.offset + needed:
        after = f" after an offset of {raw.offset:,}" if raw.offset else ""
        hint = f". If a header comes first, set offset: {size - needed}" if size > needed else ""
        raise InputError(
            f"{file} has {size:,} bytes, but {list(raw.shape)} of {raw.dtype} takes "
            f"{needed:,}{after}{hint}"
        )
    check(raw.shape)
    return Image(np.asarray(np.memmap(file, dtype, "r", raw.offset, raw.shape[::-1])))


def read_npy(file: Path, check: SizeCheck) -> Image:
    values = np.lib.format.open_memmap(file, "r")
    check(values.shape)
    return Image(np.asarray(values), x_first=True)


def read_npz(file: Path, dataset: str | None, check: SizeCheck) -> Image:
    with zipfile.ZipFile(file) as archive:
        name = choose(file, dataset, (name.removesuffix(".npy") for name in archive.namelist()))
        with archive.open(f"{name}.npy") as stream:
            np.lib.format.read_magic(stream)
            check(np.lib.format.read_array_header_1_0(stream)[0])
            stream.seek(0)
            return Image(np.lib.format.read_array(stream), x_first=True)


def read_hdf5(file: Path, dataset: str | None, check: SizeCheck) -> Image:
    """FANS and DREAM.3D both store z, y, x; DREAM.3D adds an axis for a voxel's components."""
    import h5py

    # Through a stream HDF5 takes no lock, and shares nothing with a handle that the caller holds.
    with file.open("rb") as stream, h5py.File(stream, "r") as root:
        names: list[str] = []
        root.visit(names.append)
        arrays = (name for name in names if getattr(root[name], "ndim", 0) >= 2)
        array = root[choose(file, dataset, arrays)]
        if array.is_virtual or array.external:
            raise InputError(f"{file} keeps the values of {array.name} in other files: name those")
        check(array.shape)
        values = array[..., 0] if array.shape[3:] == (1,) else array[()]
        x_first = array.attrs.get("permute_order") in ("xyz", b"xyz")
        geometry = array.parent.parent
        dream3d = geometry.get("_SIMPL_GEOMETRY/SPACING", geometry.attrs.get("_SPACING"))
        if dream3d is not None:
            edges = dream3d[()].tolist()[: values.ndim][:: 1 if x_first else -1]
        else:
            edges = np.ravel(array.attrs.get("element_size_um", [])).tolist()[-values.ndim :]
        return Image(values, x_first, tuple(edges) or None)
