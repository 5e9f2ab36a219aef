"""Pictures and stacks as the grey values that a viewer shows, however they were saved."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rvefactory.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

type SizeCheck = Callable[[tuple[int, ...]], None]
"""Refuses a shape that is too large, before it is allocated."""


def read_picture(file: Path, check: SizeCheck) -> np.ndarray:
    """[y, x], or [z, y, x] where the file has several pages."""
    from PIL import Image, ImageOps, ImageSequence

    try:
        picture = Image.open(file)
    except Image.DecompressionBombError as error:
        raise InputError(f"{file} is past the limit on pixels: {error}") from None
    with picture:
        check((getattr(picture, "n_frames", 1), *picture.size))
        pages = [
            _grey(ImageOps.exif_transpose(page), file) for page in ImageSequence.Iterator(picture)
        ]
    return pages[0] if len(pages) == 1 else np.stack(pages)


def read_tiff(file: Path, check: SizeCheck) -> np.ndarray:
    """tifffile reads any number type and huge stacks; Pillow reads colours and LZW."""
    import tifffile

    with _logged_errors_raised(), tifffile.TiffFile(file) as tiff:
        page, series = tiff.pages.first, tiff.series
        grey = page.photometric == tifffile.PHOTOMETRIC.MINISBLACK and page.samplesperpixel == 1
        decodable = page.compression in (
            tifffile.COMPRESSION.NONE,
            tifffile.COMPRESSION.ADOBE_DEFLATE,
        )
        if not (grey and decodable):
            return read_picture(file, check)
        if "C" in series[0].axes and len(series[0].shape) > 3:
            raise InputError(f"{file} has several channels; save the segmented one alone")
        # A stack that was written page by page holds one series for each page.
        parts = series if len({part.shape for part in series}) == 1 else series[:1]
        check((len(parts), *parts[0].shape))
        return parts[0].asarray() if len(parts) == 1 else np.stack([p.asarray() for p in parts])


@contextmanager
def _logged_errors_raised() -> Iterator[None]:
    """tifffile only logs that a stack is cut short, and returns its first pages."""
    logger, records = logging.getLogger("tifffile"), list[logging.LogRecord]()
    logger.addFilter(records.append)  # type: ignore[arg-type]
    try:
        yield
    finally:
        logger.removeFilter(records.append)  # type: ignore[arg-type]
    for record in records:
        if record.levelno >= logging.ERROR:
            raise OSError(record.getMessage())


def _grey(page: "Image", file: Path) -> np.ndarray:
    if page.mode in ("L", "F") or page.mode.startswith("I"):
        return np.asarray(page)
    page = page.convert("RGBA")
    if np.ptp(np.asarray(page.getchannel("A"))):
        raise InputError(
            f"{file} is partly transparent, which leaves its phases unclear: "
            "save it with a solid background"
        )
    grey = page.convert("L")
    colours = page.getcolors(256)
    if colours and len(colours) != np.count_nonzero(grey.histogram()):
        raise InputError(f"{file} has different colours of the same grey value: save it as labels")
    return np.asarray(grey)


def eight_bit(values: np.ndarray) -> np.ndarray:
    """White is 255 at 1 and 16 bits too. Other 16-bit values, such as a scan's, are kept."""
    if values.dtype == bool:
        return values * np.uint8(255)
    sixteen = values.dtype.kind == "u" and values.dtype.itemsize == 2
    if sixteen and not any((plane % 257).any() for plane in values):
        return (values // 257).astype(np.uint8)
    return values
