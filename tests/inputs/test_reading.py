"""Bad settings are refused with the key at fault and what is allowed."""

from typing import Literal

import pytest

from rvefactory.config.loading import Loading
from rvefactory.config.microstructure import Microstructure
from rvefactory.config.reading import read_settings, read_yaml, validate
from rvefactory.errors import InputError
from rvefactory.settings import InputPath, Settings


class Scatter(Settings):
    mean: float
    kappa: float = 0


class Stored(Settings):
    file: InputPath


class Material(Settings):
    young: float | Scatter | Stored
    plane: Literal["stress", "strain"] = "stress"


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (Material, {}, "a.young: is required"),
        (
            Material,
            {"yung": 1},
            "a: unknown key 'yung'. Did you mean 'young'? Allowed: young, plane",
        ),
        (Material, {"young": "x"}, "a.young: should be a number or a block of keys, not 'x'."),
        (Material, {"young": float("nan")}, "a.young: should be a finite number, not nan"),
        (Material, {"young": {"mean": 1, "kapa": 2}}, "a.young: unknown key 'kapa'. Did you mean"),
        (Material, {"young": {"kappa": 2}}, "a.young.mean: is required"),
        (Material, {"young": {"file": "/no.npy"}}, "a.young.file: /no.npy does not exist"),
        (Material, {"young": 1, "plane": "strian"}, "a.plane: should be 'stress' or 'strain', not"),
        (
            Microstructure,
            {"generator": "cirles"},
            "a: 'cirles' is unknown. Did you mean 'circles'?",
        ),
        (Microstructure, {"fiel": "a.png"}, "a: unknown key 'fiel' here. Did you mean 'file'?"),
        (Microstructure, {"shape": [4, 0]}, "a.shape.1: should be greater than 0, not 0"),
        (Microstructure, {"shape": [4]}, "a.shape: should have at least 2 items"),
        (Microstructure, {"shape": [2000] * 3}, "a.shape: 8,000,000,000 voxels are past the limit"),
        (Microstructure, {"generator": "circles", "radius": [5, 2]}, "a.radius: a range is"),
        (Loading, {"limit": 5}, "a.limit: a strain of 5 looks like a percentage; write 0.05"),
        (Loading, {"limit": {"xz": 0.1}, "components": "normal"}, "a: limit has no value for xx"),
        (Loading, {"limit": {"yx": 0.1}}, "a.limit.yx: should be 'xx', 'yy', 'zz', 'xy', 'xz' or"),
        (Loading, [{}, {"type": "creep"}], "a.1.stress: is required"),
        (Loading, {"type": "cyclic", "cycles": 9999, "increments": 99}, "a: cycles and increments"),
    ],
)
def test_one_message_names_the_key(model, data, message):
    with pytest.raises(InputError) as caught:
        validate(model, data, where="a")
    assert str(caught.value).startswith(message)
    assert "\n" not in str(caught.value)


def test_every_fault_is_listed():
    with pytest.raises(InputError, match=r"young: is required\nplane: should be"):
        validate(Material, {"plane": 3})


def test_paths_are_relative_to_the_file(tmp_path):
    folder = tmp_path / "my cells"
    folder.mkdir()
    (folder / "young.npy").touch()
    (folder / "cell.yaml").write_text("\ufeffyoung: {file: young.npy}\r\n")
    assert read_settings(Material, folder / "cell.yaml").young.file == folder / "young.npy"


def test_numbers_mean_what_they_say(tmp_path):
    (tmp_path / "a.yaml").write_text("a: 1e-3\nb: 010\nc: 2.5E3\nd: &d {e: 1}\nf: {<<: *d, e: 2}")
    expected = {"a": 0.001, "b": 10, "c": 2500, "d": {"e": 1}, "f": {"e": 2}}
    assert read_yaml(tmp_path / "a.yaml") == expected


@pytest.mark.parametrize(
    "name", ["1.10", "no", "On", "true", "null", "010", "1e3", "1_0", "0x1F", "2024-01-05", "1:30"]
)
def test_a_key_is_the_name_that_was_typed(tmp_path, name):
    (tmp_path / "a.yaml").write_text(f"{name}: 1\n1.1: 2\n10: 3")
    assert read_yaml(tmp_path / "a.yaml") == {name: 1, "1.1": 2, 10: 3}


@pytest.mark.parametrize("text", ["no", "yes", "off", "1:30", "2024-01-05", "="])
def test_a_word_is_text_and_never_a_number(tmp_path, text):
    (tmp_path / "a.yaml").write_text(f"young: {text}")
    assert read_yaml(tmp_path / "a.yaml") == {"young": text}
    with pytest.raises(InputError, match=f"young: should be a number .*not '{text}'"):
        read_settings(Material, tmp_path / "a.yaml")


def test_a_switch_takes_yes_and_no(tmp_path):
    (tmp_path / "a.yaml").write_text("a: yes\nb: No\nc: true\nd: off")
    expected = {"a": True, "b": False, "c": True, "d": False}
    assert read_settings(dict[str, bool], tmp_path / "a.yaml") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("young: 1\nplane: stress\nyoung: 2", r"(?s)'young' appears twice.*line 3"),
        ("young: [1", "not valid YAML"),
        ("", "should hold 'key: value' lines"),
    ],
)
def test_broken_yaml(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_settings(Material, tmp_path / "a.yaml")
