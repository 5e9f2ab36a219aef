"""Other groups' files load with the right axes and fractions."""

import base64
import re
import zlib

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from rvefactory import loading, microstructure
from rvefactory.config.microstructure import Microstructure
from rvefactory.config.reading import validate
from rvefactory.laws.orientation import OrientationFile, axes_on_voxels


@pytest.fixture
def read(reference):
    def voxels(file, **settings):
        settings = validate(Microstructure, {"file": file, **settings}, reference)
        return microstructure.build(settings, np.random.default_rng(0))

    return voxels


@pytest.mark.parametrize(
    ("file", "porosity"), [("berea_slice200.png", 0.21346), ("berea_64.tif", 0.18187)]
)
def test_rock(read, reference, file, porosity):
    labels = read(f"rock/{file}").labels
    assert np.unique(labels).tolist() == [0, 255]
    assert (labels == 255).mean() == pytest.approx(porosity, abs=5e-6)
    with Image.open(reference / "rock" / file) as picture:
        row = [picture.convert("L").getpixel((x, 40)) for x in range(picture.width)]
    assert np.atleast_3d(labels)[:, 40, 0].tolist() == row


def test_chfem(read, reference):
    labels = read("chfem/100x100.raw", raw={"shape": [100, 100]}).labels
    assert labels.tobytes(order="F") == (reference / "chfem/100x100.raw").read_bytes()
    assert np.unique(labels).tolist() == [0, 255]


def test_crate(read, reference):
    labels = read("crate/example_7_60_60_60.npy").labels
    assert np.array_equal(labels, np.load(reference / "crate/example_7_60_60_60.npy"))
    for history in (reference / "crate").glob("*.out"):
        published = np.genfromtxt(history, names=True)[0]
        assert (labels == 2).mean() == pytest.approx(published["GrpVolFr_2"], abs=1e-9)


def test_fans(read, reference):
    labels = read("fans/sphere32.h5").labels
    assert labels.sum() == 8744
    with h5py.File(reference / "fans/sphere32.h5") as root:
        assert np.array_equal(labels.T, root["sphere/32x32x32/ms"])


def test_damask(read, reference):
    voxels = read("damask/20grains16x16x16.vti")
    assert voxels.spacing == (0.0625,) * 3
    text = (reference / "damask/20grains16x16x16.vti").read_text()
    block = re.search(r'Name="material".*?==(\S+)', text, re.DOTALL)[1]
    x_fastest = np.frombuffer(zlib.decompress(base64.b64decode(block)), "<i8")
    assert np.array_equal(voxels.labels, x_fastest.reshape(16, 16, 16, order="F"))


def test_dream3d(read, reference):
    """The grains' Euler angles give the axes that DREAM.3D's own quaternions do."""
    file = reference / "damask/dream3d/2phase_irregularGrid_v8.dream3d"
    voxels = read(file, dataset="FeatureIds")
    assert voxels.labels.shape == (13, 8, 10)
    assert voxels.spacing == pytest.approx((0.8,) * 3)
    labels = voxels.labels.ravel()
    with h5py.File(file) as root:
        quaternions = root["DataStructure/SyntheticVolumeDataContainer/Grain Data/AvgQuats"][()]
    # Its quaternions are passive: they turn the sample's axes into the crystal's.
    expected = Rotation.from_quat(quaternions[labels]).inv().as_matrix().reshape(-1, 9).T
    for dataset in (None, "CellData/EulerAngles"):
        axes = axes_on_voxels(OrientationFile(file=file, dataset=dataset), labels, 0)
        assert np.allclose(axes, expected, atol=1e-5)


def test_puma(read, reference):
    stored = (reference / "puma/artifib.vtk").read_bytes().partition(b"default\n")[2]
    expected = np.frombuffer(stored, ">i2", 50**3).reshape(50, 50, 50, order="F")
    assert np.array_equal(read("puma/artifib.vtk").labels, expected)


def test_taufactor(read):
    labels = read("taufactor/electrode.tiff").labels
    assert labels.shape == (256, 256, 256)
    assert (labels == 0).mean() == pytest.approx(0.44992, abs=5e-6)


@pytest.mark.parametrize("case", ["j2_small", "j2_finite"])
def test_j2(reference, case):
    young, strains = reference / case / "young.npy", reference / case / "strains.csv"
    assert np.array_equal(microstructure.read_field(young), np.load(young))
    normal = np.loadtxt(strains, delimiter=",", skiprows=1)
    assert np.array_equal(loading.read_path(strains).strain[:, :3], normal)


def test_prnn(reference):
    columns = ["eps_xx", "eps_yy", "gamma_xy", "sig_xx", "sig_yy", "sig_xy"]
    walks = loading.read_measured(reference / "prnn/training_ps_gp_060.data", columns)
    assert [len(walk.time) for walk in walks] == [60] * 100
    assert walks[0].strain[0] == pytest.approx([-0.000856862, -0.00292643, 0, -0.00148894, 0, 0])
    assert walks[0].stress[0] == pytest.approx([-19.0781, -34.2086, 0, -10.658, 0, 0])
