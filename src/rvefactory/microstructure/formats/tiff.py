"""Every page of a TIFF, in its stored values.

Pages are decoded one by one, each by its own tags. tifffile's series would group them by likeness,
which drops or reorders the pages of a stack that was written in parts.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from rvefactory.errors import InputError
from rvefactory.microstructure.formats.colours import from_samples
from rvefactory.microstructure.formats.image import Image, SizeCheck
from rvefactory.microstructure.formats.stacks import stack
from rvefactory.microstructure.formats.tiff_layout import (
    Layout,
    is_unnamed_planar,
    layout_of,
    planes_behind,
)

GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE)
JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
MOST_CHANNELS = 4
"""tifffile calls a plain stack's pages channels. More than this many are taken for slices."""


def read_tiff(
    file: Path, check: SizeCheck, as_stack: bool = False, in_folder: bool = False
) -> Image:
    """[y, x] or [z, y, x]. `as_stack` is the user's word that what looks like channels is z.

    A plane `in_folder` is one slice of a stack, and keeps the voxel's depth in its spacing.
    """
    with _logged_errors_raised(), TiffFile(file) as tiff:
        pages = _without_thumbnails([page.aspage() for page in tiff.pages])
        counts = [planes_behind(page, alone=len(pages) == 1) for page in pages]
        check((sum(counts), pages[0].imagedepth, pages[0].imagelength, pages[0].imagewidth))
        names = [
            f"page {page.index + 1}"
            for page, count in zip(pages, counts, strict=True)
            for _ in range(count * page.imagedepth)
        ]
        layout = layout_of(tiff, pages[0], file)
        _require_slices(file, layout, as_stack)
        if len(names) < layout.planes and not in_folder:
            raise InputError(
                f"{file} holds {len(names)} of the {layout.planes} planes that it describes. "
                "It is cut short, or one of several files: then name their folder"
            )
        _require_one_meaning(file, pages)
        planes = (
            plane
            for page, count in zip(pages, counts, strict=True)
            for plane in _planes(file, page, count)
        )
        image = stack(file, names, planes)
        if (image.coloured or as_stack) and len(names) == 1 and is_unnamed_planar(pages[0]):
            if not as_stack:
                raise InputError(
                    f"{file} holds colour planes, which is also how tifffile saves 3 or 4 slices. "
                    "If they are slices, say so with axes: zyx; if not, save it in grey values"
                )
            image = Image(pages[0].asarray())
    spacing = layout.spacing
    if spacing and _orientation(pages[0]) > 4:
        spacing = (spacing[0], spacing[2], spacing[1])
    if len(image.values) == 1 and (in_folder or not layout.thin):
        image = replace(image, values=image.values[0])
        spacing = spacing if in_folder or not spacing else spacing[1:]
    return replace(image, spacing=spacing)


def _without_thumbnails(pages: list[TiffPage]) -> list[TiffPage]:
    """Those marked as reduced copies, or one unmarked at either end of at most half the size."""
    pages = [page for page in pages if not page.is_reduced] or pages
    for end, others in ((pages[-1], pages[:-1]), (pages[0], pages[1:])):
        if others and all(
            2 * end.imagewidth <= page.imagewidth and 2 * end.imagelength <= page.imagelength
            for page in others
        ):
            return others
    return pages


def _require_slices(file: Path, layout: Layout, as_stack: bool) -> None:
    axes = {"channels": layout.channels, "times": layout.times, "slices": layout.slices}
    found = [f"{count} {name}" for name, count in axes.items() if count > 1]
    if len(found) > 1:
        raise InputError(f"{file} has {' and '.join(found)}; save the stack of one alone")
    may_be_slices = layout.channels > MOST_CHANNELS and not layout.composite
    if layout.channels > 1 and not (as_stack or may_be_slices):
        raise InputError(
            f"{file} has {layout.channels} channels; save the segmented one alone. "
            "If they are really the slices of a stack, say so with axes: zyx"
        )


def _require_one_meaning(file: Path, pages: list[TiffPage]) -> None:
    """Stored values can be compared only where every page means the same by them."""
    if len({page.photometric == PHOTOMETRIC.MINISWHITE for page in pages}) > 1:
        raise InputError(f"{file} mixes pages on which 0 is white with pages on which it is black")
    if len({page.bitspersample for page in pages}) > 1:
        raise InputError(f"{file} mixes pages with different numbers of bits for a value")


def _planes(file: Path, page: TiffPage, count: int) -> Iterator[Image]:
    if not page.dataoffsets or page.dtype is None or page.dtype.kind not in "biuf":
        raise InputError(f"{file} has a page that holds no real numbers")
    if count == 1:
        blocks = [page.asarray(squeeze=False)]
    else:
        stored = page.dtype.newbyteorder(page.parent.byteorder)
        mapped = np.memmap(file, stored, "r", page.dataoffsets[0], (count, *page.shaped))
        blocks = (block.astype(page.dtype) for block in mapped)  # type: ignore[assignment]
    table = None if page.colormap is None else page.colormap.astype(np.uint16).tobytes()
    for block in blocks:  # [separate samples, depth, y, x, interleaved samples]
        for samples in np.moveaxis(block, 0, -1):
            samples = samples.reshape(*samples.shape[:2], -1)
            _require_picture(file, page, samples)
            plane = from_samples(_upright(samples, _orientation(page)))
            yield replace(plane, lossy=page.compression in JPEG, table=table)


def _require_picture(file: Path, page: TiffPage, samples: np.ndarray) -> None:
    """Samples are grey or RGB, with at most an alpha beside them."""
    decoded_as_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression in JPEG
    if page.photometric not in (*GREY, PHOTOMETRIC.RGB) and not decoded_as_rgb:
        name = getattr(page.photometric, "name", page.photometric)
        raise InputError(f"{file} has a page of {name} colours: save it in grey values or RGB")
    extra = samples.shape[-1] - (1 if page.photometric in GREY else 3)
    constant = extra == 1 and samples[..., -1].min() == samples[..., -1].max()
    if extra > 1 or (extra == 1 and not (any(page.extrasamples) or constant)):
        raise InputError(
            f"{file} has {samples.shape[-1]} channels; save the segmented one alone. "
            "If they are really slices, save them as pages"
        )


def _orientation(page: TiffPage) -> int:
    return int(page.tags.valueof("Orientation", 1))


def _upright(samples: np.ndarray, orientation: int) -> np.ndarray:
    """TIFF 6.0's orientations 1 to 8 say in which corner, and along which side, the data start."""
    if orientation > 4:
        samples = samples.swapaxes(0, 1)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return samples[::down, ::across]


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
