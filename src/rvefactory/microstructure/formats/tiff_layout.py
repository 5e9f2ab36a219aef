"""What ImageJ, OME and tifffile write about a TIFF's pages: their axes and the voxel's size."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from tifffile import TiffFile, TiffPage

from rvefactory.errors import InputError

METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "nm": 1e-9, "pm": 1e-12, "Å": 1e-10, "inch": 0.0254}
METRES |= dict.fromkeys(("um", "µm", "μm", r"\u00B5m", "micron", "microns"), 1e-6)


@dataclass(frozen=True)
class Layout:
    slices: int = 1
    channels: int = 1
    """Those that are pages of their own, not samples of a pixel."""
    times: int = 1
    composite: bool = False
    """The channels are shown in colours, so they are certainly no slices."""
    spacing: tuple[float, ...] | None = None
    """Along z, y, x."""
    thin: bool = False
    """Saved as a stack of one slice, which is a 3-D cell and no picture."""

    @property
    def planes(self) -> int:
        return self.slices * self.channels * self.times


def layout_of(tiff: TiffFile, page: TiffPage, file: Path) -> Layout:
    if tiff.ome_metadata:
        return _ome(tiff.ome_metadata, page, file)
    if tiff.imagej_metadata:
        return _imagej(tiff.imagej_metadata, page)
    across, down = page.resolution  # dots per inch are for printing; only their ratio counts
    oblong = across > 0 and down > 0 and not math.isclose(across, down, rel_tol=1e-4)
    spacing = _with_depth((across / down, 1.0)) if oblong else None
    if tiff.is_lsm or tiff.is_fluoview or tiff.is_stk:  # microscopes' own layouts
        sizes = tiff.series[0].sizes
        channels = sizes.get("channel", sizes.get("C", 1)) // page.samplesperpixel
        depth, times = sizes.get("depth", sizes.get("Z", 1)), sizes.get("time", sizes.get("T", 1))
        return Layout(depth, max(channels, 1), times, True, spacing)
    return _shaped(_description(page), page, spacing)


def planes_behind(page: TiffPage, alone: bool) -> int:
    """One, but for large stacks that describe only their first page; the data follow on from it."""
    tiff = page.parent
    if not page.is_final:
        return 1
    if _description(page).get("truncated"):
        return math.prod(_description(page)["shape"]) // page.size
    if alone and tiff.imagej_metadata:
        return tiff.imagej_metadata.get("images", 1) if page.shaped[0] == 1 else 1
    return tiff.series[0].size // page.size if alone and tiff.is_stk else 1


def is_unnamed_planar(page: TiffPage) -> bool:
    """Did tifffile make colour planes of an array's first axis, without being told its axes?"""
    description = _description(page)
    return (
        page.shaped[0] > 1 and len(description.get("shape", ())) == 3 and "axes" not in description
    )


def _description(page: TiffPage) -> dict[str, Any]:
    text = page.shaped_description
    return json.loads(text) if text and text.startswith("{") else {}


def _shaped(description: dict, page: TiffPage, spacing: tuple[float, ...] | None) -> Layout:
    """tifffile records the shape of the array that it was given, and its axes if it knows them."""
    shape = description.get("shape", ())
    names = description.get("axes") or "Q" * len(shape)
    long_axes = [(name, size) for name, size in zip(names, shape, strict=True) if size > 1]
    outer = long_axes[: len(long_axes) - sum(size > 1 for size in page.shape)]
    channels = math.prod(size for name, size in long_axes if name == "C")
    channels = max(channels // page.samplesperpixel, 1)
    thin = tuple(shape) == (1, page.imagelength, page.imagewidth) and names[0] in "QZ"
    *others, slices = [1] + [size for name, size in outer if name != "C"]
    return Layout(slices, channels, math.prod(others), True, spacing, thin)


def _imagej(header: dict[str, Any], page: TiffPage) -> Layout:
    channels = header.get("channels", 1)
    if channels == page.samplesperpixel:
        channels = 1
    times = header.get("frames", 1)
    unnamed = 1 if page.samplesperpixel > 1 else header.get("images", 1) // (channels * times)
    slices = header.get("slices", max(unnamed, 1))

    unit = header.get("unit")
    width, height = (1 / dots if dots else 1.0 for dots in page.resolution)
    height *= _ratio(header.get("yunit", unit), unit)
    to_width = _ratio(header.get("zunit", unit), unit)
    if "spacing" in header:
        spacing: tuple[float, ...] | None = (abs(header["spacing"]) * to_width, height, width)
    elif unit in (None, "pixel", "pixels"):
        spacing = _with_depth((height, width))
    else:
        # ImageJ leaves out a depth of 1, which is also what it holds when nobody set one.
        spacing = (to_width if 0.1 <= to_width / width <= 10 else math.nan, height, width)
    return Layout(slices, channels, times, header.get("mode") in ("composite", "color"), spacing)


def _ome(xml: str, page: TiffPage, file: Path) -> Layout:
    images = ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")
    if not images:
        raise InputError(f"{file} keeps its OME description in another file: save it as one")
    sizes = [int(images[0].get(f"Size{axis}", 1)) for axis in "XY"]
    alike = [each for each in images if [int(each.get(f"Size{a}", 1)) for a in "XY"] == sizes]
    if len(alike) > 1:
        raise InputError(f"{file} holds {len(alike)} separate OME images; save one alone")
    pixels = images[0]
    placed = [
        (int(data.get("IFD", 0)), int(data.get("FirstZ", 0)))
        for data in pixels.findall("{*}TiffData")
    ]
    slices, channels, times = (int(pixels.get(f"Size{axis}", 1)) for axis in "ZCT")
    channels = max(channels // page.samplesperpixel, 1)
    if channels == times == 1 and sorted(placed) != sorted(placed, key=lambda place: place[1]):
        raise InputError(f"{file} stores its slices out of order: save it again as a plain stack")

    unit = pixels.get("PhysicalSizeXUnit", "µm")
    edges = {
        axis: float(size) * _ratio(pixels.get(f"PhysicalSize{axis}Unit", "µm"), unit)
        for axis in "ZYX"
        if (size := pixels.get(f"PhysicalSize{axis}"))
    }
    spacing = tuple(edges.get(axis, math.nan) for axis in "ZYX") if edges else None
    return Layout(slices, channels, times, False, spacing if "Z" in edges else _with_depth(spacing))


def _with_depth(pixel: tuple[float, ...] | None) -> tuple[float, ...] | None:
    """The edges z, y, x where only y and x are stated. Square pixels make cubes."""
    if pixel is None:
        return None
    return (pixel[-1] if math.isclose(*pixel[-2:], rel_tol=1e-4) else math.nan, *pixel[-2:])


def _ratio(unit: str | None, base: str | None) -> float:
    """How many of `base` make one `unit`."""
    if unit == base:
        return 1.0
    return METRES[unit] / METRES[base] if unit in METRES and base in METRES else math.nan
