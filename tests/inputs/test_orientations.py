"""Radians are never taken for degrees."""

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from rvefactory.config.reading import validate
from rvefactory.errors import InputError
from rvefactory.laws.orientation import Orientation, axes_on_voxels


def axes(orientation, count=1):
    entries = axes_on_voxels(validate(Orientation, orientation), np.arange(count), 0)
    return np.transpose(entries).reshape(-1, 3, 3)


def bunge(radians):
    """The first material axis, from the first row of Bunge's matrix g."""
    (c1, c, c2), (s1, s, s2) = np.cos(radians).T, np.sin(radians).T
    return np.transpose([c1 * c2 - s1 * s2 * c, s1 * c2 + c1 * s2 * c, s2 * s])


def random_angles(count, seed=0):
    return Rotation.random(count, rng=seed).as_euler("ZXZ") % (2 * np.pi)


@given(st.integers(0, 999), st.integers(1, 60), st.sampled_from([1, 0.3, 0.03]), st.booleans())
def test_an_array_is_read_in_its_own_unit_or_refused(
    tmp_path_factory, seed, count, spread, degrees
):
    file, radians = tmp_path_factory.getbasetemp() / "a.npy", spread * random_angles(count, seed)
    np.save(file, np.degrees(radians) if degrees else radians)
    stated = axes({"file": file, "unit": "degrees" if degrees else "radians"}, count)
    assert stated[..., 0] == pytest.approx(bunge(radians))
    try:
        found = axes({"file": file}, count)
    except ValueError as error:
        assert "unit: radians or unit: degrees" in str(error)
    else:
        assert np.array_equal(found, stated)


@pytest.mark.parametrize("factor", [1, 180 / np.pi])
def test_an_untextured_polycrystal_needs_no_unit(tmp_path, factor):
    np.save(tmp_path / "a.npy", factor * random_angles(50))
    found = axes({"file": tmp_path / "a.npy"}, 50)
    assert found[..., 0] == pytest.approx(bunge(random_angles(50)))


def test_the_mark_of_a_lost_point_does_not_make_degrees(tmp_path):
    np.save(tmp_path / "a.npy", np.vstack([[4 * np.pi] * 3, random_angles(5)]))
    with pytest.raises(ValueError, match="could be radians or degrees"):
        axes({"file": tmp_path / "a.npy"}, 6)


def test_one_orientation():
    for orientation in ([90, 0, 0], {"angles": [np.pi / 2, 0, 0], "unit": "radians"}):
        assert axes(orientation)[0, :, 0] == pytest.approx([0, 1, 0])
    assert axes([2.5, 0, 0])[0, 1, 0] == pytest.approx(np.sin(np.radians(2.5)))
    with pytest.raises(InputError, match="looks like radians"):
        axes([1.57, 0, 0])


def test_dream3d(tmp_path):
    file, radians = tmp_path / "a.dream3d", 0.1 * random_angles(3)
    grains = np.array([1, 2, 2, 0]).reshape(1, 2, 2)
    with h5py.File(file, "w") as root:
        root["CellData/FeatureIds"] = grains[..., None]
        root["CellData/EulerAngles"] = radians[grains]
    assert axes({"file": file}, 3)[..., 0] == pytest.approx(bunge(radians))
    with pytest.raises(ValueError, match="each label from 0 to 3"):
        axes({"file": file}, 4)

    with h5py.File(file, "r+") as root:
        root["CellData/EulerAngles"][0, 0, 1] += 0.01
    with pytest.raises(ValueError, match="vary within a grain"):
        axes({"file": file}, 3)

    with h5py.File(file, "r+") as root:
        root["Grains/AvgEulerAngles"] = radians
        root["Grains/AxisEulerAngles"] = 2 * radians  # of the grains' shapes
        root["Grains/Centroids"] = np.ones((3, 3))
    assert axes({"file": file}, 3)[..., 0] == pytest.approx(bunge(radians))
