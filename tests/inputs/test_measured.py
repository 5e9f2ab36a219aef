"""Test machines' files, and the initial stiffness of what they measured."""

import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rvefactory import surrogates
from rvefactory.commands.standalone import train_model
from rvefactory.config.data import Isotropic, MeasuredPaths
from rvefactory.errors import InputError
from rvefactory.loading import read_measured
from rvefactory.loading.measured import read_tests
from rvefactory.loading.stiffness import fit_stiffness, given_stiffness
from rvefactory.plan.existing import initial_stiffness, measured_splits
from rvefactory.results import Response

NAMED = {"eps_xx": "Axial strain", "sig_xx": "Axial stress"}
MACHINE = (
    "Specimen,A 7\nGauge length,50,mm\n\nTime,Load,Axial strain,Axial stress\n"
    "(s),(kN),(%),(MPa)\n0,0,0,0\n2,4,0.1,200\n5,7,1.5,350\n"
)
TWICE_SHEAR = np.array([1, 1, 1, 2, 2, 2])


@pytest.fixture
def save(tmp_path):
    def write(text, name="test.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def walk_of(strain, stress):
    """From the leading components."""
    rows = [np.reshape(each, (len(strain), -1)) for each in (strain, stress)]
    time = np.arange(1.0, len(strain) + 1)
    return Response(
        time, *(np.pad(r, ((0, 0), (0, 6 - r.shape[1]))) for r in rows), *[0 * time] * 2
    )


def steel(strain):
    return np.minimum(2e5 * strain, 350 + 3000 * (strain - 0.00175))


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (MACHINE, NAMED),
        (MACHINE, ["time", "", "eps_xx", "sig_xx"]),
        (MACHINE.replace("200\n", "200\n\n"), ["time", "", "eps_xx", "sig_xx"]),
        (MACHINE.replace(",", ";").replace(".", ","), NAMED),
        ("Summary\nAxial stress,Axial strain\n350,1.5\n" + MACHINE, NAMED),
        ("s,Axial  Strain (1) [%],axial stress / MPa\n2,0.1,200\n5,1.5,350", {
            "time": "s", "eps_xx": "axial strain (1)", "sig_xx": "Axial stress"}),
        ("Time[s],T,e,s,Note\n2,23,0.1,200,ok\n5,22,1.5,350,", {"eps_xx (%)": "e", "sig_xx": "s"}),
        ("t,strain (%),stress\n2,0.1,200\n5,1.5,350", ["time", "eps_xx", "sig_xx"]),
        ("t,strain,stress\ns,%,MPa\n2,0.1,200\n5,1.5,350", ["time", "eps_xx", "sig_xx"]),
    ],
)  # fmt: skip
def test_a_machines_file_reads_as_saved(save, text, columns):
    (walk,) = read_measured(save(text), columns)
    rows = np.c_[walk.time, walk.strain[:, 0], walk.stress[:, 0]]
    np.testing.assert_allclose(rows, [[2, 0.001, 200], [5, 0.015, 350]])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (NAMED | {"eps_xx": "Strain"}, "no columns 'Strain' for eps_xx. Line 4.*Axial strain"),
        ({"Axial strain": "eps_xx"}, "unknown name 'axial strain'"),
        (NAMED | {"sig_xx": "Load"}, "in kN, which is a force"),
        (NAMED | {"eps_yy": "Axial strain"}, "eps_xx and eps_yy are both"),
    ],
)
def test_wrong_columns_are_refused(save, columns, message):
    with pytest.raises(InputError, match=message):
        read_measured(save(MACHINE), columns)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("eps_xx,sig_xx (GPa)\n0.001,0.2", "in MPa, but sig_xx of .*b.csv is in GPa"),
        ("eps_yy,sig_yy (N/mm2)\n0.001,200", "b.csv has free sides and no eps_xx"),
    ],
)
def test_files_that_do_not_fit_together_are_refused(save, second, message):
    with pytest.raises(InputError, match=message):
        read_tests([save("eps_xx,sig_xx (MPa)\n0.001,200"), save(second, "b.csv")])


@pytest.mark.parametrize(
    ("text", "lengths"),
    [
        ("eps_xx,sig_xx\n0,0\n0.01,400\n0.02,410\n\n\n0,0\n0.01,400\n", [2, 1]),
        ("eps_xx,sig_xx\n0,0\n0.01,400\n0.02,410\n0,0\n0.01,400\n", [2, 1]),
        ("time,eps_xx,sig_xx\n1,0.01,400\n2,0.02,410\n\n1,0.01,400\n", [2, 1]),
        ("eps_xx,sig_xx\n0.01,4\n0.02,8\n\n0.01,4\n0,0\n-0.01,-4\n", [5]),
    ],
)
def test_tests_below_one_another_are_told_apart(save, text, lengths):
    assert [len(walk.time) for walk in read_measured(save(text))] == lengths


def test_a_faulty_first_row_is_not_taken_for_a_header(save):
    with pytest.raises(InputError, match=r"above line 2: .* mixes text and numbers"):
        read_measured(save("n/a,200\n0.002,350\n"), ["eps_xx", "sig_xx"])


def test_a_machine_that_idles_before_the_test_teaches_nothing(save):
    jitter = "".join(f"{row + 1},{1e-4 * (row % 2)},0.1\n" for row in range(20))
    file = save(f"time,eps_xx,sig_xx\n{jitter}22,0.001,200\n23,0.002,350\n")
    ((_, walk),) = measured_splits(MeasuredPaths(paths=file))["train"]
    assert (walk.time.tolist(), walk.stress[:, 0].tolist()) == ([2, 3], [200, 350])


def test_a_jump_after_a_blank_line_is_ambiguous(save):
    with pytest.raises(InputError, match="line 6: the strain jumps back"):
        read_measured(save("eps_xx,sig_xx\n0.01,400\n0.02,410\n0.03,420\n\n0.01,400\n"))


@given(st.integers(60, 3000))
def test_the_modulus_of_an_exact_curve_is_exact(rows):
    strain = np.linspace(0, 0.05, rows + 1)[1:]
    assert fit_stiffness([walk_of(strain, steel(strain))])[0, 0] == pytest.approx(2e5)


@given(st.integers(0, 2**32 - 1))
def test_noise_and_an_offset_hardly_move_the_modulus(seed):
    strain, noise = np.linspace(0, 0.05, 3000), np.random.default_rng(seed).normal(size=(2, 3000))
    walk = walk_of(strain + 1e-4 + 2e-5 * noise[0], steel(strain) + 0.5 * noise[1])
    assert fit_stiffness([walk])[0, 0] == pytest.approx(2e5, rel=0.02)


def test_an_anisotropic_stiffness_is_found_below_yield():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(6, 6)) + 3 * np.eye(6)
    stiffness, load = root @ root.T, np.linspace(0, 0.1, 101)[1:]
    walks = [
        walk_of(
            np.outer(load, way), np.outer(load.clip(max=0.004), stiffness @ (way * TWICE_SHEAR))
        )
        for way in rng.normal(size=(9, 6))
    ]
    np.testing.assert_allclose(fit_stiffness(walks), stiffness, atol=1e-9)
    with pytest.raises(InputError, match=r"too few directions.*stiffness: "):
        fit_stiffness(walks[:3])


def test_a_tensile_test_with_a_lateral_gauge_gives_hookes_law_in_plane_stress():
    strain = np.linspace(0, 0.02, 101)[1:]
    lateral = -0.5 * strain + 0.2 * steel(strain) / 2e5
    stiffness = fit_stiffness([walk_of(np.c_[strain, lateral], steel(strain))])
    np.testing.assert_allclose(stiffness[:2, :2], 2e5 / 0.91 * np.array([[1, 0.3], [0.3, 1]]))


@pytest.mark.parametrize(
    ("step", "sign", "message"), [(2e-4, -1, "not positive definite"), (3e-3, 1, "linear range")]
)
def test_an_impossible_or_unknown_stiffness_is_refused(step, sign, message):
    strain = step * np.arange(1, 30)
    with pytest.raises(InputError, match=message):
        fit_stiffness([walk_of(strain, sign * steel(strain))])


def test_a_given_stiffness_suits_the_kind_of_test():
    solid, ones = Isotropic(young=2e5, poisson=0.3), np.ones((1, 2))
    uniaxial, biaxial = [walk_of([1], [1])], [walk_of(ones, ones)]
    for stated in (solid, 2e5):
        assert given_stiffness(stated, uniaxial, None)[0, 0] == pytest.approx(2e5)
    assert given_stiffness(solid, biaxial, "stress")[0, 0] == pytest.approx(2e5 / 0.91)
    assert given_stiffness(solid, biaxial, "strain")[0, 0] == pytest.approx(2e5 * 0.7 / 0.52)
    assert given_stiffness(((5, 1), (1, 2)), biaxial, None)[:2, :2].tolist() == [[5, 1], [1, 2]]
    with pytest.raises(InputError, match="positive definite"):
        given_stiffness(((1, 2), (2, 1)), biaxial, None)
    with pytest.raises(InputError, match=r"move xx, yy.*2 x 2"):
        given_stiffness(2e5, biaxial, None)


def test_one_curve_trains_a_model_with_free_sides(save, tmp_path):
    rows = "".join(f"{strain},{steel(strain)}\n" for strain in np.linspace(0, 0.02, 41))
    train_model(save("eps_xx,sig_xx\n" + rows), "plastic", tmp_path / "model", 0)
    path = save("eps_xx,sig_yy,sig_zz\n0.0005,0,0\n0.015,0,0\n", "path.csv")
    table = surrogates.predict(surrogates.load(tmp_path / "model"), [path])
    np.testing.assert_allclose(table["sig_xx"], [100, 389.75], rtol=0.01)
    assert table[["eps_yy", "eps_zz"]].isna().all(axis=None)
    assert not table["outside_range"].any()
    with pytest.raises(InputError, match=r"prescribes eps_yy, but .* free of stress"):
        surrogates.predict(surrogates.load(tmp_path / "model"), [save("eps_xx,eps_yy\n0.01,0")])


@pytest.mark.parametrize(
    ("name", "modulus"),
    [
        ("resspylab/example_2.csv", 208e3),
        ("resspylab/example_3.csv", 204e3),
        ("wwfe/soden1998_eglass_MY750.csv", 5830),
        ("wwfe/soden1998_eglass_LY556.csv", 5830),
        ("wwfe/soden1998_as4_3501-6.csv", 6600),
    ],
)
def test_published_tests_give_their_published_moduli(reference, name, modulus):
    columns = {"eps_xx": "e_true", "sig_xx": "Sigma_true"}
    if name.startswith("wwfe"):
        columns = {"gamma_xy": "strain", "sig_xy": "stress"}
    data = MeasuredPaths(paths=reference / name, columns=columns)
    stiffness = initial_stiffness(data, measured_splits(data)["train"])
    assert stiffness.sum() == pytest.approx(modulus, rel=0.02)


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "measured.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", manual, re.DOTALL))
    monkeypatch.chdir(tmp_path)
    Path("tension.csv").write_text(blocks["csv"])
    data = MeasuredPaths(**yaml.safe_load(blocks["yaml"])["studies"]["steel"]["data"])
    names = {}
    exec(blocks["python"], names)
    found = initial_stiffness(data, measured_splits(data)["train"])[0, 0]
    assert names["young"] == found == pytest.approx(2e5)
