"""Every format gives the same voxels, with x along a picture's row."""

import h5py
import imagecodecs
import numpy as np
import pytest
import SimpleITK
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from rvefactory import microstructure
from rvefactory.config.microstructure import Microstructure
from rvefactory.config.reading import validate
from rvefactory.errors import InputError
from rvefactory.microstructure.segmentation import coarsen

VOLUME = np.random.default_rng(0).integers(0, 3, (6, 5, 2), dtype=np.uint8)
PICTURE = (VOLUME[..., 0].T > 0) * np.uint8(255)


def read(file, **settings):
    settings = validate(Microstructure, {"file": file, **settings})
    return microstructure.build(settings, np.random.default_rng(0))


def palette_picture():
    picture = Image.fromarray((PICTURE == 0).astype(np.uint8))
    picture.putpalette([255, 255, 255, 0, 0, 0])
    return picture


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "16", "reversed palette"])
def test_pictures_of_any_mode(tmp_path, mode, suffix):
    special = {
        "16": Image.fromarray(PICTURE * np.uint16(257)),
        "reversed palette": palette_picture(),
    }
    (special.get(mode) or Image.fromarray(PICTURE).convert(mode)).save(tmp_path / f"a{suffix}")
    stored = (mode, suffix) == ("reversed palette", ".TIF")  # a TIFF's table is for display
    expected = PICTURE == 0 if stored else PICTURE
    assert np.array_equal(read(tmp_path / f"a{suffix}").labels, expected.T)


def write_lzw(file):
    first, *others = map(Image.fromarray, VOLUME.T)
    first.save(file, save_all=True, append_images=others, compression="tiff_lzw")


def write_pages(file):
    for page in VOLUME.T:
        tifffile.imwrite(file, page, append=True)


def write_fans(file, order="zyx"):
    with h5py.File(file, "w") as root:
        root["cell/ms"] = VOLUME.T if order == "zyx" else VOLUME
        root["cell/ms"].attrs["permute_order"] = order


def write_legacy_vtk(file):
    file.write_text(
        "# vtk DataFile Version 3.0\n\nASCII\nDATASET STRUCTURED_POINTS\nDIMENSIONS 6 5 2\n"
        "SPACING 1 1 1\nORIGIN 0 0 0\nPOINT_DATA 60\nSCALARS phase int\nLOOKUP_TABLE default\n"
        + " ".join(map(str, VOLUME.T.ravel()))
        + "\n"
    )


def write_scan(file):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(VOLUME.T), file)


WRITERS = {
    "a.npy": lambda file: np.save(file, VOLUME),
    "floats.npy": lambda file: np.save(file, np.asfortranarray(VOLUME, float)),
    "a.npz": lambda file: np.savez_compressed(file, phases=VOLUME),
    "a.tif": lambda file: tifffile.imwrite(file, VOLUME.T.astype(np.int64), compression="zlib"),
    "imagej.tif": lambda file: tifffile.imwrite(
        file, VOLUME.T, imagej=True, metadata={"axes": "ZYX"}
    ),
    "lzw.tiff": write_lzw,
    "pages.tif": write_pages,
    "fans.h5": write_fans,
    "permuted.h5": lambda file: write_fans(file, "xyz"),
    "legacy.vtk": write_legacy_vtk,
    **{f"a.{end}": write_scan for end in ("nrrd", "nhdr", "mha", "mhd", "nii", "nii.gz")},
}


@pytest.mark.parametrize("name", WRITERS)
def test_volumes_in_any_format(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert np.array_equal(read(tmp_path / name).labels, VOLUME)


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_gets_a_message(tmp_path, name):
    file = tmp_path / name
    WRITERS[name](file)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=name):
        read(file)


def test_a_folder_of_pictures_is_a_stack(tmp_path):
    for number, page in zip((9, 10), VOLUME.T, strict=True):
        Image.fromarray(page).save(tmp_path / f"slice{number}.png")
    assert np.array_equal(read(tmp_path).labels, VOLUME)


def test_a_threshold_is_at_the_depth_that_it_suggests(tmp_path):
    Image.fromarray(PICTURE * np.uint16(257)).save(tmp_path / "16.png")
    Image.fromarray(PICTURE).save(tmp_path / "8.png")
    for threshold in (128, 30000):
        assert np.array_equal(read(tmp_path / "16.png", threshold=threshold).labels, PICTURE.T > 0)
    with pytest.raises(InputError, match="from 0 to 255"):
        read(tmp_path / "8.png", threshold=30000)


def test_raw(tmp_path):
    VOLUME.T.astype(">u2").tofile(tmp_path / "a.raw")
    layout = {"shape": [6, 5, 2], "dtype": "uint16", "byte_order": "big"}
    assert np.array_equal(read(tmp_path / "a.raw", raw=layout).labels, VOLUME)
    with pytest.raises(InputError, match=r"120 bytes, but \[6, 5, 2\] of uint8 takes 60"):
        read(tmp_path / "a.raw", raw={"shape": [6, 5, 2]})
    with pytest.raises(InputError, match="has no header"):
        read(tmp_path / "a.raw")


def test_raw_after_a_header(tmp_path):
    (tmp_path / "a.vol").write_bytes(b"a header" + VOLUME.T.tobytes())
    with pytest.raises(InputError, match="set offset: 8"):
        read(tmp_path / "a.vol", raw={"shape": [6, 5, 2]})
    voxels = read(tmp_path / "a.vol", raw={"shape": [6, 5, 2], "offset": 8})
    assert np.array_equal(voxels.labels, VOLUME)


@pytest.mark.parametrize("mode", ["r", "r+"])
@pytest.mark.parametrize("locking", [True, False])
def test_hdf5_that_the_caller_holds_open(tmp_path, mode, locking):
    write_fans(tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5", mode, locking=locking):
        assert np.array_equal(read(tmp_path / "a.h5").labels, VOLUME)


def test_hdf5_whose_values_lie_in_another_file_is_refused(tmp_path):
    write_fans(tmp_path / "data.h5")
    layout = h5py.VirtualLayout(VOLUME.T.shape, np.uint8)
    layout[:] = h5py.VirtualSource(tmp_path / "data.h5", "cell/ms", VOLUME.T.shape)
    with h5py.File(tmp_path / "a.h5", "w") as root:
        root.create_virtual_dataset("ms", layout)
    with pytest.raises(InputError, match="in other files"):
        read(tmp_path / "a.h5")


def test_dream3d(tmp_path):
    with h5py.File(tmp_path / "a.dream3d", "w") as root:
        volume = root.create_group("DataContainers/Volume")
        volume["CellData/FeatureIds"] = VOLUME.T[..., None]
        volume["CellData/Phases"] = np.ones((2, 5, 6, 1))
        volume["_SIMPL_GEOMETRY/SPACING"] = [0.5, 0.5, 2]
    voxels = read(tmp_path / "a.dream3d", dataset="FeatureIds")
    assert np.array_equal(voxels.labels, VOLUME)
    assert voxels.spacing == (0.5, 0.5, 2)
    with pytest.raises(InputError, match=r"name one of its arrays.*FeatureIds, .*Phases"):
        read(tmp_path / "a.dream3d")


def test_vtk_cells(tmp_path):
    (tmp_path / "a.vti").write_text(
        '<VTKFile type="ImageData"><ImageData WholeExtent="0 6 0 5 0 2" Spacing="1 2 3">'
        '<Piece Extent="0 6 0 5 0 2"><CellData><DataArray type="Int32" Name="m" format="ascii">'
        + " ".join(map(str, VOLUME.T.ravel()))
        + "</DataArray></CellData></Piece></ImageData></VTKFile>"
    )
    assert np.array_equal(read(tmp_path / "a.vti").labels, VOLUME)
    plane = read(tmp_path / "a.vti", slice={"y": 3}, crop={"x": [1, 4]})
    assert np.array_equal(plane.labels, VOLUME[1:4, 3])
    assert plane.spacing == (1, 3)


def legacy_grid(file, x="0 .5 1 1.5 2 2.5 3"):
    arrays = {"Grains": VOLUME + 7, "Phases": VOLUME}
    file.write_text(
        "# vtk DataFile Version 2.0\n\nASCII\nDATASET RECTILINEAR_GRID\nDIMENSIONS 7 6 3\n"
        f"X_COORDINATES 7 float\n{x}\nY_COORDINATES 6 float\n0 1 2 3 4 5\n"
        "Z_COORDINATES 3 float\n4 6 8\nCELL_DATA 60\n"
        + "".join(
            f"SCALARS {name} int 1\nLOOKUP_TABLE default\n{' '.join(map(str, array.T.ravel()))}\n"
            for name, array in arrays.items()
        )
    )
    return file


def test_legacy_vtk_grids_with_several_arrays(tmp_path):
    voxels = read(legacy_grid(tmp_path / "a.vtk"), dataset="Phases")
    assert np.array_equal(voxels.labels, VOLUME)
    assert voxels.spacing == (0.5, 1, 2)
    with pytest.raises(InputError, match=r"name one of its arrays.*Grains, Phases"):
        read(tmp_path / "a.vtk")
    with pytest.raises(InputError, match="not evenly spaced along x"):
        read(legacy_grid(tmp_path / "b.vtk", x="0 1 2 3 4 5 9"), dataset="Phases")


def test_binary_vtk_is_read_whole_or_refused(tmp_path):
    whole = (
        b"# vtk DataFile Version 3.0\n\nBINARY\nDATASET STRUCTURED_POINTS\nDIMENSIONS 6 5 2\n"
        b"SPACING 1 1 1\nORIGIN 0 0 0\nPOINT_DATA 60\nSCALARS a short\nLOOKUP_TABLE default\n"
    ) + VOLUME.T.astype(">i2").tobytes()
    (tmp_path / "a.vtk").write_bytes(whole + b"\n")
    assert np.array_equal(read(tmp_path / "a.vtk").labels, VOLUME)
    (tmp_path / "a.vtk").write_bytes(whole[:-10])
    with pytest.raises(InputError, match="not a complete VTK image"):
        read(tmp_path / "a.vtk")


def test_an_edited_file_is_read_again(tmp_path):
    for labels in (VOLUME, VOLUME[:3]):
        np.savez(tmp_path / "a.npz", labels)
        assert np.array_equal(read(tmp_path / "a.npz").labels, labels)


def test_unsegmented_pictures_point_to_threshold(tmp_path):
    grey = np.arange(0, 240, 10, dtype=np.uint8).reshape(4, 6)
    Image.fromarray(grey).save(tmp_path / "a.png")
    Image.fromarray(grey).save(tmp_path / "a.jpg")
    np.save(tmp_path / "a.npy", grey / 255)
    with pytest.raises(InputError, match=r"0, 10, 20.* 230 \(24 in all\).*`threshold`"):
        microstructure.require_phases(np.unique(read(tmp_path / "a.png").labels), [0, 255])
    for name, cause in (("a.jpg", "JPEG"), ("a.npy", "not segmented")):
        with pytest.raises(InputError, match=f"{cause}.*Its values are.*`threshold`"):
            read(tmp_path / name)
    assert np.array_equal(read(tmp_path / "a.png", threshold=100).labels, grey.T >= 100)
    assert np.bincount(read(tmp_path / "a.png", threshold=[50, 200]).labels.ravel()).tolist() == [
        5,
        15,
        4,
    ]


def test_ambiguous_pictures_are_refused(tmp_path):
    Image.fromarray(np.stack([0 * PICTURE, PICTURE], -1)).save(tmp_path / "alpha.png")
    Image.fromarray(np.array([[[255, 0, 0], [76, 76, 76]]], np.uint8)).save(tmp_path / "red.png")
    with pytest.raises(InputError, match="partly transparent"):
        read(tmp_path / "alpha.png")
    with pytest.raises(InputError, match="colours of the same grey"):
        read(tmp_path / "red.png")


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_colours_outside_the_crop_do_not_matter(tmp_path, name):
    picture = np.full((8, 6, 4), 255, np.uint8)
    picture[:5, :, :3] = 76 * VOLUME[..., 0].T[..., None]
    picture[6, 0], picture[7, 0] = (255, 0, 0, 255), (0, 0, 0, 0)
    Image.fromarray(picture).save(tmp_path / name)
    assert np.array_equal(read(tmp_path / name, crop={"y": [0, 5]}).labels, 76 * VOLUME[..., 0])
    with pytest.raises(InputError, match="colours of the same grey"):
        read(tmp_path / name, crop={"y": [0, 7]}, threshold=100)


def test_many_colours_need_a_threshold_and_become_their_luminance(tmp_path):
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8))
    picture.save(tmp_path / "a.png")
    with pytest.raises(InputError, match="colours of the same grey"):
        read(tmp_path / "a.png")
    labels = read(tmp_path / "a.png", threshold=list(range(1, 256))).labels
    assert np.array_equal(labels.T, picture.convert("L"))


def test_16_bit_colour_keeps_its_low_byte(tmp_path):
    grey = VOLUME[..., 0].T.astype(np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(np.stack([grey] * 3, -1).copy()))
    assert np.array_equal(read(tmp_path / "a.png").labels, grey.T)


def test_a_parameter_keeps_its_16_bits(tmp_path):
    tifffile.imwrite(tmp_path / "young.tif", np.full((2, 2), 2570, np.uint16))
    assert (microstructure.read_field(tmp_path / "young.tif") == 2570).all()


def test_a_huge_array_is_refused_unread_but_can_be_cropped(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (600, 600, 600))
    with pytest.raises(InputError, match="216,000,000 voxels, past the limit"):
        read(tmp_path / "a.npy")
    assert read(tmp_path / "a.npy", crop={"x": [0, 2], "y": [5, 8]}).labels.shape == (2, 3, 600)
    with h5py.File(tmp_path / "a.h5", "w") as root:
        root.create_dataset("ms", (10**5,) * 3, np.uint8, chunks=(8, 8, 8))
    with pytest.raises(InputError, match="past the limit"):
        read(tmp_path / "a.h5", coarsen=2)


@given(st.integers(0, 2**32), st.sampled_from([(48, 36), (12, 24, 12)]), st.integers(2, 4))
def test_coarsening_keeps_fractions_and_shapes(seed, shape, factor):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    labels = np.digitize(field, np.quantile(field, [0.07, 0.6]))
    coarse = coarsen(labels, factor)
    due = np.bincount(labels.ravel()) / factor**labels.ndim
    assert np.bincount(coarse.ravel(), minlength=3) == pytest.approx(due, abs=2.5)
    enlarged = np.kron(coarse, np.ones((factor,) * labels.ndim, int))
    assert (enlarged == labels).mean() > 0.6
    assert np.array_equal(coarsen(enlarged, factor), coarse)
