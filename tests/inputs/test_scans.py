"""A scanner's output: a folder of slices, or a header with its data. None is read stale."""

import gzip
import os

import numpy as np
import pytest
import SimpleITK
import tifffile
from inputs.test_image_files import read
from PIL import Image

from rvefactory import microstructure
from rvefactory.config.microstructure import Microstructure
from rvefactory.config.reading import validate
from rvefactory.errors import InputError
from rvefactory.microstructure import files

STACK = np.random.default_rng(0).integers(0, 100, (5, 4, 3), np.uint8)  # z, y, x
NRRD = "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 3 4 5\nspacings: 1 2 3\nencoding: raw\n"
META = "NDims = 3\nDimSize = 3 4 5\nElementSpacing = 1 2 3\nElementType = MET_UCHAR\n"
PLANES = [f"z{number:02}.raw" for number in range(5)]
HEADERS = {
    "one.nhdr": (f"{NRRD}data file: all voxels.raw\n", ["all voxels.raw"]),
    "list.nhdr": (f"{NRRD}data file: LIST\n" + "\n".join(PLANES) + "\n", PLANES),
    "range.nhdr": (f"{NRRD}datafile: z%02d.raw 0 4 1\n", PLANES),
    "one.mhd": (f"{META}ElementDataFile = all voxels.raw\n", ["all voxels.raw"]),
    "list.mhd": (f"{META}ElementDataFile = LIST\n" + "\n".join(PLANES) + "\n", PLANES),
    "range.mhd": (f"{META}ElementDataFile = z%02d.raw 0 4 1\n", PLANES),
}


@pytest.fixture(params=[0, files.CLOCK_TICK_NS], ids=["old files", "new files"])
def any_age(request, monkeypatch):
    monkeypatch.setattr(files, "CLOCK_TICK_NS", request.param)


def rewrite(file, write):
    """With the same size and time of modification, as after a copy that keeps times."""
    before = file.stat()
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        write(file)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("name", HEADERS)
def test_detached_data(tmp_path, name, any_age):
    header, (text, names) = tmp_path / name, HEADERS[name]
    header.write_text(text)
    data = [tmp_path / name for name in names]
    for file, part in zip(data, np.split(STACK, len(data)), strict=True):
        part.tofile(file)
    voxels = read(header)
    assert np.array_equal(voxels.labels, STACK.T)
    assert voxels.spacing == (1, 2, 3)
    assert microstructure.input_files(header) == [header, *data]
    assert microstructure.input_files(tmp_path) == [header, *data]

    rewrite(data[-1], lambda file: file.write_bytes(bytes(file.stat().st_size)))
    assert not read(header).labels[..., -1].any()
    data[-1].write_bytes(bytes(7))
    with pytest.raises(InputError, match=name):
        read(header)
    data[-1].unlink()
    with pytest.raises(InputError, match="which does not exist"):
        read(header)


@pytest.mark.parametrize("suffix", ["nrrd", "mha", "nii", "nii.gz"])
@pytest.mark.parametrize("compressed", [False, True])
def test_scans_are_read_whole_or_refused(tmp_path, suffix, compressed):
    file, values = tmp_path / f"a.{suffix}", np.tile(STACK.astype(np.int16) * -300, (4, 4, 4))
    image = SimpleITK.GetImageFromArray(values)
    image.SetSpacing((0.5, 1, 2))
    SimpleITK.WriteImage(image, file, compressed)
    assert np.array_equal(read(file).labels, values.T)
    assert read(file).spacing == (0.5, 1, 2)
    assert microstructure.input_files(file) == [file]
    whole = file.read_bytes()
    short = gzip.compress(gzip.decompress(whole)[:-40]) if "gz" in suffix else whole[:-40]
    file.write_bytes(short)
    with pytest.raises(InputError, match=file.name):
        read(file)


def test_a_scan_of_vectors_is_refused(tmp_path):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(STACK, isVector=True), tmp_path / "a.nrrd")
    with pytest.raises(InputError, match="3 channels"):
        read(tmp_path / "a.nrrd")


def test_nifti_as_its_standard_lays_it_out(tmp_path):
    header = bytearray(352)
    header[0:4] = np.array(348, ">i4").tobytes()
    header[40:56] = np.array([3, 3, 4, 5, 1, 1, 1, 1], ">i2").tobytes()
    header[70:74] = np.array([4, 16], ">i2").tobytes()  # int16
    header[76:112] = np.array([1, 1, 2, 3, 0, 0, 0, 0, 352], ">f4").tobytes()
    header[344:348] = b"n+1\0"
    (tmp_path / "a.nii").write_bytes(header + STACK.astype(">i2").tobytes())
    voxels = read(tmp_path / "a.nii")
    assert np.array_equal(voxels.labels, STACK.T)
    assert voxels.spacing == (1, 2, 3)


@pytest.fixture
def folder(tmp_path):
    for number, plane in enumerate(STACK):
        Image.fromarray(plane).save(tmp_path / f"rec{number:04}.bmp")
    return tmp_path


@pytest.mark.parametrize("stray", ["rec_preview.bmp", "a.png", "rec9999.bmp"])
def test_a_stray_picture_is_named_and_can_be_left_out(folder, stray):
    Image.fromarray(STACK.max(0)).save(folder / stray)
    with pytest.raises(InputError, match=f"{stray}.*`pattern`"):
        read(folder)
    assert np.array_equal(read(folder, pattern="rec0*").labels, STACK.T)
    assert read(folder, pattern="*").labels.shape == (3, 4, 6)
    slices = validate(Microstructure, {"file": folder, "pattern": "rec0*", "slices": "x"})
    last = microstructure.build(microstructure.members(slices)[-1].source, None)
    assert np.array_equal(last.labels, STACK.T[-1])


def test_a_missing_slice_is_named(folder):
    (folder / "rec0002.bmp").unlink()
    with pytest.raises(InputError, match=r"from rec0001\.bmp to rec0003\.bmp"):
        read(folder)


def test_an_odd_slice_is_named(folder):
    Image.fromarray(STACK[0].T).save(folder / "rec0002.bmp")
    with pytest.raises(InputError, match=r"rec0002\.bmp has 4 x 3 pixels"):
        read(folder)
    (folder / "rec0002.bmp").write_bytes(b"BM")
    with pytest.raises(InputError, match=r"rec0002\.bmp"):
        read(folder)


def test_a_slice_that_was_edited_is_read_again(folder, any_age):
    assert np.array_equal(read(folder).labels, STACK.T)
    rewrite(folder / "rec0002.bmp", Image.fromarray(STACK[0]).save)
    assert np.array_equal(read(folder).labels, STACK[[0, 1, 0, 3, 4]].T)


def test_slices_bring_their_voxel_size(tmp_path):
    header = {"spacing": 3.0, "unit": "um"}
    for number, plane in enumerate(STACK):
        file = tmp_path / f"{number}.tif"
        tifffile.imwrite(file, plane, imagej=True, resolution=(2, 2), metadata=header)
    assert read(tmp_path).spacing == (0.5, 0.5, 3)


def test_a_folder_of_headers_lists_each_scan_once(tmp_path):
    for number, values in enumerate([STACK, STACK + 1, STACK + 2, STACK]):
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(values), tmp_path / f"{number}.mhd")
    settings = {"folder": tmp_path, "test_share": 0.5, "buffer": 0}
    members = microstructure.members(validate(Microstructure, settings))
    assert [member.split for member in members] == ["train", "train", "test", "buffer"]
