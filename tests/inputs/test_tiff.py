"""Every page of a TIFF is read in its stored values, or the file is refused by name."""

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from inputs.test_image_files import read
from PIL import Image, ImageOps

from rvefactory.errors import InputError

STACK = np.random.default_rng(0).integers(0, 100, (7, 10, 6), np.uint8)  # z, y, x
TABLE = np.random.default_rng(1).integers(0, 2**16, (3, 256), np.uint16)
TYPES = ["bool", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]

blocks = st.fixed_dictionaries(
    {
        "pages": st.integers(1, 4),
        "compression": st.sampled_from([None, "lzw", "zlib", "packbits", "zstd", "lzma"]),
        "layout": st.sampled_from([{}, {"tile": (16, 16)}, {"rowsperstrip": 3}]),
        "predictor": st.booleans(),
        "samples": st.sampled_from(["grey", "alpha", "rgb", "planar", "table"]),
        "described": st.booleans(),
        "thumbnail": st.booleans(),
    }
)


def write_block(writer, values, block, inverted):
    options = {"photometric": "miniswhite" if inverted else "minisblack", **block["layout"]}
    samples = "grey" if inverted or values.dtype == bool else block["samples"]
    if samples == "alpha":
        values = np.stack([values, np.ones_like(values)], -1)
        options |= {"extrasamples": ["unassalpha"], "planarconfig": "contig"}
    elif samples in ("rgb", "planar"):
        values = np.stack([values] * 3, -1 if samples == "rgb" else 1)
        planar = "contig" if samples == "rgb" else "separate"
        options |= {"photometric": "rgb", "planarconfig": planar}
    elif samples == "table" and values.dtype == np.uint8:
        options |= {"photometric": "palette", "colormap": TABLE}
    if block["compression"] in ("lzw", "zlib") and values.dtype.name in ("uint8", "int16"):
        options["predictor"] = block["predictor"]
    metadata = {} if block["described"] else None
    writer.write(values, compression=block["compression"], metadata=metadata, **options)
    if block["thumbnail"]:
        writer.write(np.zeros((4, 2, 3), np.uint8), photometric="rgb", subfiletype=1, metadata=None)


@settings(max_examples=150)
@given(
    st.lists(blocks, min_size=1, max_size=3),
    st.sampled_from(TYPES),
    st.sampled_from("<>"),
    st.booleans(),
    st.sampled_from([False, False, True]),
)
def test_any_mixture_of_pages(tmp_path_factory, blocks, dtype, order, big, inverted):
    file = tmp_path_factory.getbasetemp() / "mixed.tif"
    rng, written = np.random.default_rng(0), []
    with tifffile.TiffWriter(file, byteorder=order, bigtiff=big) as writer:
        for block in blocks:
            low, high = (0, 2) if dtype == "bool" else (0 if "u" in dtype else -100, 100)
            scale = 1 if dtype in ("bool", "u1", "i1") else 19  # to fill both bytes
            written.append((scale * rng.integers(low, high, (block["pages"], 10, 6))).astype(dtype))
            write_block(writer, written[-1], block, inverted)
    expected = np.concatenate(written) * (255 if dtype == "bool" else 1)
    assert np.array_equal(read(file).labels.squeeze(), expected.squeeze().T)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("imagej", [True, False])
@pytest.mark.parametrize("tags", [{}, {"photometric": "miniswhite"}, {"colormap": TABLE}])
def test_a_stack_that_describes_only_its_first_page(tmp_path, order, imagej, tags):
    file, values = tmp_path / "a.tif", STACK if "colormap" in tags else STACK * np.uint16(300)
    options = {"imagej": imagej, "byteorder": order, "metadata": {"axes": "ZYX"}}
    tifffile.imwrite(file, values, truncate=True, **options, **tags)
    assert np.array_equal(read(file).labels, values.T)
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"a\.tif"):
        read(file)


def write_pages(file, *pages):
    with tifffile.TiffWriter(file) as writer:
        for values, tags in pages:
            writer.write(values, metadata=None, **tags)
    return file


@pytest.mark.parametrize("step", [1, -1])
def test_an_unmarked_thumbnail_at_either_end(tmp_path, step):
    pages = [(STACK, {}), (STACK[0, ::2, ::3], {})][::step]
    assert np.array_equal(read(write_pages(tmp_path / "a.tif", *pages)).labels, STACK.T)


@pytest.mark.parametrize(
    ("other", "tags", "cause"),
    [
        (STACK[0, :9], {}, "page 8 has 6 x 9 pixels"),
        (STACK[0].astype(np.int8), {}, "page 8 has .* of int8"),
        (STACK[0].astype(np.uint16), {}, "numbers of bits"),
        (STACK[0], {"photometric": "miniswhite"}, "0 is white"),
        (STACK[0], {"colormap": TABLE[::-1]}, "another colour table"),
        (STACK[0], {"compression": "jpeg"}, "JPEG"),
        (np.dstack(STACK[:4]), {"photometric": "separated"}, "SEPARATED"),
        (np.dstack(STACK[:2]), {"planarconfig": "contig", "extrasamples": [0]}, "2 channels"),
    ],
)
def test_pages_that_do_not_belong_together(tmp_path, other, tags, cause):
    file = write_pages(tmp_path / "a.tif", (STACK, {"colormap": TABLE}), (other, tags))
    with pytest.raises(InputError, match=rf"a\.tif.*{cause}"):
        read(file)


@pytest.mark.parametrize("kind", [{"imagej": True}, {"ome": True}, {}])
@pytest.mark.parametrize("axes", ["CYX", "ZCYX", "TZYX"])
@pytest.mark.parametrize("compression", [None, "lzw"])
def test_channels_and_times_are_not_slices(tmp_path, kind, axes, compression):
    values = STACK[:2] if axes == "CYX" else STACK[:4].reshape(2, 2, 10, 6)
    file = tmp_path / "a.tif"
    tifffile.imwrite(file, values, metadata={"axes": axes}, compression=compression, **kind)
    with pytest.raises(InputError, match=r"a\.tif has 2 (channels|times)"):
        read(file)
    if axes == "CYX":
        assert np.array_equal(read(file, axes="zyx").labels, values.T)


@pytest.mark.parametrize("kind", [{"imagej": True}, {"ome": True}, {}])
def test_a_stack_saved_without_naming_its_axes(tmp_path, kind):
    tifffile.imwrite(tmp_path / "a.tif", STACK, **kind)
    assert np.array_equal(read(tmp_path / "a.tif").labels, STACK.T)


@pytest.mark.parametrize("values", [STACK[0], STACK[:1]])
def test_a_stack_of_one_slice_is_no_picture(tmp_path, values):
    tifffile.imwrite(tmp_path / "a.tif", values)
    assert np.array_equal(read(tmp_path / "a.tif").labels, values.T)


def test_three_slices_saved_as_colour_planes(tmp_path):
    file = tmp_path / "a.tif"
    tifffile.imwrite(file, STACK[:3], photometric="rgb", planarconfig="separate")
    with pytest.raises(InputError, match="axes: zyx"):
        read(file, threshold=50)
    assert np.array_equal(read(file, axes="zyx").labels, STACK[:3].T)


def test_a_threshold_needs_values_in_order_of_brightness(tmp_path):
    tifffile.imwrite(tmp_path / "shown.tif", STACK, colormap=TABLE)
    assert np.array_equal(read(tmp_path / "shown.tif", threshold=50).labels, STACK.T >= 50)
    Image.fromarray(STACK[0]).quantize(8).save(tmp_path / "indexed.tif")
    with pytest.raises(InputError, match="table of greys"):
        read(tmp_path / "indexed.tif", threshold=50)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_page_stands_as_pillow_shows_it(tmp_path, orientation):
    tifffile.imwrite(tmp_path / "a.tif", STACK[0], extratags=[(274, "H", 1, orientation)])
    picture = Image.fromarray(STACK[0])
    picture.getexif()[274] = orientation
    assert np.array_equal(read(tmp_path / "a.tif").labels.T, ImageOps.exif_transpose(picture))


def imagej(resolution=(2, 4), **header):
    return {"imagej": True, "resolution": resolution, "metadata": {"axes": "ZYX", **header}}


def ome(**sizes):
    named = {f"PhysicalSize{key}": value for key, value in sizes.items()}
    return {"ome": True, "metadata": {"axes": "ZYX", **named}}


@pytest.mark.parametrize(
    ("options", "spacing"),
    [
        (imagej(spacing=2.0, unit="um"), (0.5, 0.25, 2)),
        (imagej(spacing=200, unit="micron", zunit="nm"), (0.5, 0.25, 0.2)),
        (imagej(unit="um"), (0.5, 0.25, 1)),
        (imagej((300, 300)), (1 / 300,) * 3),
        (ome(X=0.5, Y=0.25, Z=2), (0.5, 0.25, 2)),
        (ome(X=500, XUnit="nm", Y=0.25, Z=0.002, ZUnit="mm"), (500, 250, 2000)),
        (ome(X=0.5, Y=0.5), (0.5, 0.5, 0.5)),
        ({"resolution": (300, 300)}, (1, 1, 1)),
    ],
)
def test_voxel_sizes(tmp_path, options, spacing):
    file = tmp_path / "a.tif"
    tifffile.imwrite(file, STACK, **options)
    assert read(file).spacing == pytest.approx(spacing)
    assert read(file, slice={"y": 0}).spacing == pytest.approx(spacing[::2])
    assert read(file, axes="xyz").spacing == pytest.approx(spacing[::-1])
    assert read(file, spacing=[1, 2, 3]).spacing == (1, 2, 3)


@pytest.mark.parametrize("options", [imagej((72, 72), unit="inch"), ome(X=1, Y=2)])
def test_a_depth_in_doubt_is_asked_for(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", STACK, **options)
    with pytest.raises(InputError, match=r"\?\]: set `spacing`"):
        read(tmp_path / "a.tif")
    assert read(tmp_path / "a.tif", slice={"z": 0}).labels.shape == (6, 10)
