"""From a picture's samples to one grey value for each pixel."""

from pathlib import Path

import numpy as np

from rvefactory.errors import InputError
from rvefactory.microstructure.formats.image import Image

LUMINANCE = np.array([19595, 38470, 7471]) / 2**16
"""Of red, green and blue: ITU-R 601, as Pillow rounds it."""
MOST_PAINTED = 256
"""A picture with more colours is a photograph, and not a map of phases."""


def from_samples(samples: np.ndarray) -> Image:
    """[y, x, samples]: grey, grey and alpha, RGB or RGBA. Plain grey loses its last axis."""
    if samples.dtype == bool:
        samples = samples * np.uint8(255)
    count = samples.shape[-1]
    if count == 1:
        return Image(samples[..., 0])
    colour = samples[..., [0, 1, 2] if count > 2 else [0, 0, 0]]
    alpha = samples[..., -1:] if count in (2, 4) else _opaque(samples[..., :1])
    if _is_grey(colour) and alpha.min() == alpha.max():
        return Image(colour[..., 0].copy())
    return Image(np.concatenate([colour, alpha], axis=-1), coloured=True)


def rgba(image: Image) -> np.ndarray:
    if image.coloured:
        return image.values
    return np.stack([image.values] * 3 + [_opaque(image.values)], axis=-1)


def grey(image: Image, file: Path, thresholded: bool) -> np.ndarray:
    """The luminance. Give it only the part that is used: a data bar's colours do not matter."""
    if thresholded and image.table and _is_shuffled_grey(image.table):
        raise InputError(
            f"{file} stores places in a table of greys, which a threshold cannot tell apart. "
            "Save it in grey values, or leave out `threshold` and take the places as labels"
        )
    if image.lossy and not thresholded:
        raise InputError(
            f"{file} is compressed as JPEG, which blurs labels. Its values are "
            f"{image.values.min()} to {image.values.max()}: set `threshold` in microstructure"
        )
    if not image.coloured:
        return image.values
    colour, alpha = image.values[..., :3], image.values[..., 3]
    if alpha.min() != alpha.max():
        raise InputError(
            f"{file} is partly transparent, which leaves its phases unclear: "
            "crop that part away, or save it with a solid background"
        )
    if _is_grey(colour):
        return colour[..., 0]
    if _merges_colours(colour, thresholded):
        raise InputError(
            f"{file} has different colours of the same grey value. Crop away any coloured marks; "
            "give a photograph a `threshold`; save a map of phases or grains as labels"
        )
    return _luminance(colour)


def eight_bit(values: np.ndarray) -> np.ndarray:
    """White is 255 at 16 bits too. Other 16-bit values, such as a scan's, are kept."""
    if values.dtype.name == "uint16" and not any((plane % 257).any() for plane in values):
        return (values // 257).astype(np.uint8)
    return values


def _merges_colours(colour: np.ndarray, thresholded: bool) -> bool:
    """Would two colours become one label? In a photograph with a threshold, they are meant to."""
    pixels = np.ascontiguousarray(colour).view(f"V{3 * colour.itemsize}").ravel()
    for sample in (pixels[::101], pixels):  # A photograph shows in a few of its pixels.
        distinct = np.unique(sample).view(colour.dtype).reshape(-1, 3)
        if thresholded and len(distinct) > MOST_PAINTED:
            return False
    return len(np.unique(_luminance(distinct))) < len(distinct)


def _is_shuffled_grey(table: bytes) -> bool:
    """As in a picture that was saved with indexed colours. A table for display is a ramp."""
    colours = np.frombuffer(table, np.uint16).reshape(3, -1).T
    steps = np.diff(colours[:, 0].astype(int))
    return _is_grey(colours) and not ((steps > 0).all() or (steps < 0).all())


def _luminance(colour: np.ndarray) -> np.ndarray:
    exact = colour @ LUMINANCE
    return exact if colour.dtype.kind == "f" else np.floor(exact + 0.5).astype(colour.dtype)


def _is_grey(colour: np.ndarray) -> bool:
    return bool((colour[..., 1:] == colour[..., :1]).all())


def _opaque(like: np.ndarray) -> np.ndarray:
    return np.full_like(like, 1 if like.dtype.kind == "f" else np.iinfo(like.dtype).max)
