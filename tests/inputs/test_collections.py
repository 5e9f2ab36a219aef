"""Training and test images never share voxels, nor lie side by side."""

import numpy as np
import pytest
from PIL import Image

from rvefactory import microstructure
from rvefactory.config.microstructure import Microstructure
from rvefactory.config.reading import validate
from rvefactory.errors import InputError

RNG = np.random.default_rng(0)


def numbered(tmp_path, shape):
    """A file in which every voxel has a label of its own."""
    labels = np.arange(np.prod(shape)).reshape(shape)
    np.save(tmp_path / "scan.npy", labels)
    return tmp_path / "scan.npy", labels


@pytest.mark.parametrize(
    ("shape", "size"), [((30, 100), (10, 12)), ((20, 20, 40), (8, 8)), ((50, 9, 9), (8, 8, 8))]
)
def test_crops_of_the_two_splits_stay_apart(tmp_path, shape, size):
    file, _ = numbered(tmp_path, shape)
    settings = validate(Microstructure, {"file": file, "crops": size, "crop": {"x": [2, shape[0]]}})
    seen = {}
    for split in ("train", "test"):
        crops = [microstructure.build(settings, RNG, split).labels for _ in range(300)]
        assert {crop.shape for crop in crops} == {size}
        seen[split] = np.array(np.unravel_index(np.unique(crops), shape))
    assert seen["train"][0].min() == 2
    assert (seen["test"].min(axis=1) - seen["train"].max(axis=1)).max() > 2


def test_crops_without_room_are_refused(tmp_path):
    file, _ = numbered(tmp_path, (30, 30))
    with pytest.raises(InputError, match="no room to keep training and test"):
        microstructure.build(validate(Microstructure, {"file": file, "crops": [16, 16]}), RNG)


def test_slices_have_a_buffer(tmp_path):
    file, labels = numbered(tmp_path, (3, 50, 4))
    settings = {"file": file, "slices": "y", "crop": {"y": [10, 50]}}
    members = microstructure.members(validate(Microstructure, settings))
    assert [member.split for member in members] == ["train"] * 30 + ["buffer"] * 2 + ["test"] * 8
    assert members[7].name == "scan.npy:y=17"
    assert np.array_equal(microstructure.build(members[7].source, RNG).labels, labels[:, 17])


def test_a_folder_is_in_natural_order_and_copies_are_no_test(tmp_path):
    for index in range(1, 21):
        grey = 3 if index == 19 else index
        Image.new("L", (4, 4), grey).save(tmp_path / f"rock {index}.png")
    for name in ("notes.txt", "._rock 1.png"):
        (tmp_path / name).touch()
    members = microstructure.members(validate(Microstructure, {"folder": tmp_path}))
    assert [member.name for member in members] == [f"rock {index}.png" for index in range(1, 21)]
    assert [member.split for member in members[14:]] == [
        "train",
        "buffer",
        "test",
        "test",
        "buffer",
        "test",
    ]
    assert (microstructure.build(members[9].source, RNG).labels == 10).all()


def test_an_empty_folder(tmp_path):
    with pytest.raises(InputError, match="holds no image"):
        microstructure.members(validate(Microstructure, {"folder": tmp_path}))
