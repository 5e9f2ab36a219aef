"""PNG and its kin, as a viewer shows them: a palette there is only a way to compress."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rvefactory.errors import InputError
from rvefactory.microstructure.formats.colours import from_samples
from rvefactory.microstructure.formats.image import Image, SizeCheck
from rvefactory.microstructure.formats.stacks import stack

if TYPE_CHECKING:
    import PIL.Image


def read_picture(file: Path, check: SizeCheck) -> Image:
    """[y, x], or [z, y, x] where the file has several frames."""
    import PIL.Image
    from PIL import ImageSequence

    try:
        picture = PIL.Image.open(file)
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"{file} is past the limit on pixels: {error}") from None
    with picture:
        # A JPEG's further frames are previews.
        count = 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)
        check((count, *picture.size))
        if count > 1:
            names = [f"frame {number + 1}" for number in range(count)]
            return stack(file, names, map(_plane, ImageSequence.Iterator(picture)))
        if picture.format == "PNG" and picture.tile[0].args in ("LA;16B", "RGB;16B", "RGBA;16B"):
            import imagecodecs  # Pillow would drop the low byte of each sample

            return from_samples(imagecodecs.png_decode(file.read_bytes()))
        return replace(_plane(picture), lossy=picture.format in ("JPEG", "MPO"))


def _plane(frame: "PIL.Image.Image") -> Image:
    from PIL import ImageOps

    frame = ImageOps.exif_transpose(frame)
    if frame.mode in ("1", "L", "F") or frame.mode.startswith("I"):
        return from_samples(np.asarray(frame)[..., None])
    return from_samples(np.asarray(frame.convert("RGBA")))
