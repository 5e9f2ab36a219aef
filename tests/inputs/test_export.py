"""Exports against PyTorch, finite differences and scipy's polar decomposition."""

import functools
import json
import re
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from inputs.abaqus import PLANE_STRAIN, PLANE_STRESS, SOLID, Point, compile_umat
from scipy import linalg
from scipy.spatial.transform import Rotation

from rvefactory import api, loading, surrogates
from rvefactory.config.loading import RandomWalk
from rvefactory.config.models import ModelSettings
from rvefactory.config.reading import validate
from rvefactory.errors import InputError
from rvefactory.export.files import write
from rvefactory.results import Response
from rvefactory.store.datasets import PathSet
from rvefactory.surrogates import storage
from rvefactory.surrogates.paths.facts import describe
from rvefactory.tensors.components import AXES

MODELS = {
    "plastic": {"type": "plastic", "points": 3},
    "viscoelastic": {"type": "viscoelastic", "ensemble": 2},
    "hyperelastic": {"type": "hyperelastic"},
    "recurrent": {
        "type": "recurrent",
        "state": 8,
        "width": 8,
        "epochs": 150,
        "learning_rate": 0.03,
    },
}
SHEAR = np.array([1, 1, 1, 2, 2, 2])
FIBRES = {
    "microstructure": {"generator": "fibres", "shape": [1, 8, 8], "count": 1, "radius": 3},
    "phases": {
        0: {"law": "j2", "young": 3e3, "poisson": 0.35, "yield_stress": 50, "hardening": 500},
        1: {"law": "elastic", "young": 2e5, "poisson": 0.2},
    },
}
seeds = st.integers(0, 2**32)


def matrix(vector):
    return np.asarray(vector)[[[0, 3, 4], [3, 1, 5], [4, 5, 2]]]


def vector(tensor):
    return tensor[*np.transpose(AXES)]


def assert_close(actual, expected, tolerance):
    assert np.abs(actual - np.asarray(expected)).max() <= tolerance * np.abs(actual).max()


def paths(components, count):
    settings = RandomWalk(components=components, increments=2)
    return [loading.build(settings, np.random.default_rng(seed)) for seed in range(count)]


def save_random_model(folder, settings, components="all", **facts):
    """Anisotropic, and with every weight in play."""
    root = np.eye(6) + 0.2 * np.random.default_rng(0).random((6, 6))
    stiffness = 1000 * root @ root.T
    # A recurrent cell that has seen few directions is unstable, and has no state of plane stress.
    count = 64 if settings["type"] == "recurrent" else 8
    walks = [
        Response(path.time, path.strain, path.strain * SHEAR @ stiffness, *[0 * path.time] * 2)
        for path in paths(components, count)
    ]
    timed = settings["type"] in ("viscoelastic", "recurrent")
    data = PathSet(walks, stiffness, 1000, rate_dependent=timed, **facts, cell={"seed": 0})
    settings, facts = validate(ModelSettings, settings), describe(data)
    torch.manual_seed(0)
    network = surrogates.family(settings).build(settings, facts)
    if settings.type == "recurrent":  # the only one that is no stable material until it is trained
        network = surrogates.train(settings, data, folder, "cpu").network
    for weights in network.parameters():
        weights.data += 0.003 * torch.randn_like(weights)
    provenance = {"study": 'two\nlines /* "é"', "key": "0123abcd"}
    storage.save(storage.Surrogate(settings, network, facts, {}, provenance), folder)
    return folder


def export_umat(folder):
    """The network, and a function that makes integration points of its compiled UMAT."""
    source, card = write(folder, "umat", folder)
    depvar = int(card.read_text().split("*DEPVAR")[1])
    return surrogates.load(folder).network, functools.partial(Point, compile_umat(source), depvar)


@pytest.fixture(scope="module", params=MODELS)
def folder(request, tmp_path_factory):
    return save_random_model(tmp_path_factory.mktemp("a model"), MODELS[request.param])


@pytest.fixture(scope="module")
def umat(folder):
    return export_umat(folder)


@pytest.fixture(scope="module")
def fibres(tmp_path_factory):
    """Trained on a real cell, whose fibres run along x."""
    cell = api.load_cell(FIBRES)
    walks = [api.simulate(cell, path) for path in paths("all", 10)]
    data = PathSet(walks, api.stiffness(cell).matrix, cell.young_mean, cell=FIBRES)
    settings = validate(ModelSettings, {"type": "plastic", "points": 4, "epochs": 6})
    folder = tmp_path_factory.mktemp("fibres")
    surrogates.train(settings, data, folder, "cpu")
    return *export_umat(folder), data.stiffness


def increments(rng, components):
    """Loading, a hold, a turn and an unloading, as Abaqus's engineering strains."""
    first, second = rng.normal(0, 0.008, (2, len(components)))
    return [first, 0 * first, second, -0.5 * first]


def gradients(rng, components):
    """Stretches between large rotations, which the element can have."""
    for stretch in np.cumsum(increments(rng, components), axis=0):
        strain = np.zeros(6)
        strain[list(components)] = stretch
        turn = rng.normal(size=3) * (1 if components == SOLID else [0, 0, 1])
        yield Rotation.from_rotvec(turn).as_matrix() @ linalg.expm(matrix(strain / SHEAR))


@pytest.mark.parametrize("components", [SOLID, PLANE_STRAIN])
@given(seed=seeds)
def test_small_strain_matches_pytorch(umat, components, seed):
    network, make_point = umat
    point, state, at = make_point(components), np.zeros((1, network.state_size)), list(components)
    for dstran in increments(np.random.default_rng(seed), components):
        stress, tangent = point(dstran)
        expected, slope, state = network.update(dstran[None] @ np.eye(6)[at] / SHEAR, 0.3, state)
        assert_close(stress, expected[0, at], 1e-8)
        assert_close(tangent, (slope[0].numpy() / SHEAR)[np.ix_(at, at)], 1e-8)
        assert_close(point.state[:-1], state[0], 1e-8)


@given(seed=seeds)
def test_large_strain_is_the_network_turned_by_the_polar_rotation(umat, seed):
    network, make_point = umat
    rng = np.random.default_rng(seed)
    cell = Rotation.random(rng=rng).as_matrix()
    point, state = (
        make_point(axes=[*2 * cell[:, 0], *cell[:, :2].sum(1)]),
        np.zeros((1, network.state_size)),
    )
    for gradient in gradients(rng, SOLID):
        rotation, stretch = linalg.polar(gradient @ cell)
        increment = vector(linalg.logm(stretch)) - np.asarray(state)[:, :6]
        expected, _, state = network.update(increment, 0.3, state)
        stress, _ = point(gradient=gradient)
        assert_close(stress, vector(rotation @ matrix(expected[0]) @ rotation.T), 1e-8)


@pytest.mark.parametrize("components", [SOLID, PLANE_STRAIN, PLANE_STRESS])
@pytest.mark.parametrize("finite", [False, True])
def test_the_tangent_matches_finite_differences(umat, components, finite):
    """Under NLGEOM, by Miehe's perturbation of F: d(J stress) / J, without spin."""
    point, rng = umat[1](components, axes=[2, 1, 0.5, 0, 1, 0]), np.random.default_rng(1)
    loads = list((gradients if finite else increments)(rng, components))

    def kirchhoff(load, nudge):
        before = point.state
        if finite:
            spread = matrix(nudge @ np.eye(6)[list(components)] / SHEAR)
            stress = point(gradient=load + spread @ load)[0] * np.exp(point.state[:3].sum())
        else:
            stress = point(load + nudge)[0]
        point.state = before
        return stress

    for load in loads[::2]:
        nudges = 1e-7 * np.eye(len(components))
        slopes = np.transpose([kirchhoff(load, n) - kirchhoff(load, -n) for n in nudges]) / 2e-7
        _, tangent = point(gradient=load) if finite else point(load)
        assert_close(tangent * np.exp(finite * point.state[:3].sum()), slopes, 1e-6)


@given(seed=seeds)
def test_plane_stress_leaves_the_faces_free(fibres, seed):
    network, make_point, _ = fibres
    point, total = make_point(PLANE_STRESS), 0
    for dstran in increments(np.random.default_rng(seed), PLANE_STRESS):
        before, total = point.state[None, :-1], total + dstran
        stress, _ = point(dstran)
        expected = network.update(point.state[:6] - before[:, :6], 0.3, before)[0][0]
        assert point.pnewdt > 1
        assert_close(np.array([*stress[:2], 0, stress[2], 0, 0]), expected, 1e-8)
        assert point.state[[0, 1, 3]] * [1, 1, 2] == pytest.approx(total)


def test_a_composite_turned_by_90_degrees_stays_stiff_along_its_fibres(fibres):
    _, make_point, stiffness = fibres
    along, across = stiffness[0, 0], stiffness[1, 1]
    assert along > 5 * across
    point = make_point()
    for angle in (30, 60, 90):
        turn = Rotation.from_euler("z", angle, degrees=True).as_matrix()
        stress, tangent = point(gradient=turn)
        assert np.abs(stress).max() < 1e-9
    assert np.diag(tangent)[:2] == pytest.approx([across, along], rel=1e-6)
    stress, _ = point(gradient=np.diag([1, np.exp(1e-3), 1]) @ turn)
    assert stress[1] == pytest.approx(1e-3 * along, rel=0.01)
    stress, _ = make_point(axes=[0, 1, 0, -1, 0, 0])([0, 1e-3, 0, 0, 0, 0])
    assert stress[1] == pytest.approx(1e-3 * along, rel=0.01)


def test_extrapolation_is_recorded_and_an_inverted_element_cuts_the_step(fibres):
    point = fibres[1]()
    point([0, 0.01, 0, 0, 0, 0])
    assert 0 < point.state[-1] < 1
    point([0, 0.1, 0, 0, 0, 0])
    point([0, -0.1, 0, 0, 0, 0])
    assert point.state[-1] == point.state[-7:-1].max() > 1
    assert fibres[0].outside(point.state[None, :-1])[0].startswith("strain")
    point = fibres[1]()
    for cycle in range(200):
        point([0, 0.01 * (-1) ** cycle, 0, 0, 0, 0])
    assert point.state[-1] > 1
    assert fibres[0].outside(point.state[None, :-1]) == ["path length, turning"]
    point(gradient=np.diag([1, 1, -1]))
    assert point.pnewdt == 0.5


def test_the_source_is_fixed_form_and_carries_its_record(folder, umat):
    source, card = (next(folder.glob(pattern)).read_text() for pattern in ("*.f", "*.inp"))
    assert max(map(len, source.splitlines())) <= 72
    record = json.loads("".join(re.findall(r"^C     \|(.*)\|$", source, re.MULTILINE)))
    model = surrogates.load(folder)
    assert record["provenance"] == model.provenance
    assert record["facts"]["range"] == model.facts.range.model_dump()
    assert "*USER MATERIAL, CONSTANTS=6, UNSYMM\n" in card


def test_a_symmetric_tangent_needs_no_unsymmetric_solver(tmp_path):
    save_random_model(tmp_path, MODELS["hyperelastic"], kinematics="small")
    assert "*USER MATERIAL, CONSTANTS=6\n" in write(tmp_path, "umat", tmp_path)[1].read_text()


@pytest.mark.parametrize(
    ("plane", "fits", "misfit", "message"),
    [
        ("strain", PLANE_STRAIN, PLANE_STRESS, "has not learned"),
        ("stress", PLANE_STRESS, PLANE_STRAIN, "is for plane-stress elements"),
    ],
)
def test_a_plane_model_serves_its_own_elements_only(tmp_path, plane, fits, misfit, message):
    network, make_point = export_umat(
        save_random_model(tmp_path, MODELS["hyperelastic"], "plane", plane=plane)
    )
    increment = np.array([0.01, 0.02, 0, 0.01, 0, 0])
    expected = network.update(increment[None] / SHEAR, 1, np.zeros((1, network.state_size)))[0]
    assert_close(make_point(fits)(increment[list(fits)])[0], expected[0, list(fits)], 1e-8)
    library, depvar = make_point.args
    call = f"from abaqus import Point; Point({str(library)!r}, {depvar}, {misfit})(0.01)"
    folder = sys.modules[Point.__module__].__file__.removesuffix("abaqus.py")
    stopped = subprocess.run(
        [sys.executable, "-c", call], cwd=folder, capture_output=True, text=True
    )
    assert stopped.returncode == 1
    assert message in stopped.stdout


def test_onnx_matches_pytorch(folder):
    model = surrogates.load(folder)
    session = onnxruntime.InferenceSession(write(folder, "onnx", folder)[0])
    rng, state = np.random.default_rng(0), np.zeros((5, model.network.state_size))
    for scale, points in ((0.01, 5), (0, 5), (0.01, 1)):
        inputs = (rng.normal(0, scale, (points, 6)), rng.random(points), state[:points])
        results = session.run(
            None, dict(zip(("strain_increment", "time_step", "state"), inputs, strict=True))
        )
        stress, tangent, new = model.network.update(*inputs)
        for result, expected in zip(
            results, (stress, tangent, new, model.network.range_used(new)), strict=True
        ):
            assert_close(result, expected, 1e-10)
        state = results[2]
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["provenance"]) == model.provenance
    assert json.loads(metadata["facts"])["range"] == model.facts.range.model_dump()


def test_normal_strains_alone_are_refused_for_general_use(tmp_path, capsys):
    save_random_model(tmp_path, MODELS["hyperelastic"], "normal")
    with pytest.raises(InputError, match=r"xx, yy, zz only.*`components: all`"):
        write(tmp_path, "umat", tmp_path)
    session = onnxruntime.InferenceSession(write(tmp_path, "onnx", tmp_path)[0])
    assert session.get_inputs()[0].shape == ["points", 3]
    assert "`components: all`" in capsys.readouterr().err


def test_the_command_keeps_an_edited_card(tmp_path):
    save_random_model(tmp_path / "resin", MODELS["hyperelastic"])
    (tmp_path / "resin_material.inp").write_text("mine")
    command = [sys.executable, "-m", "rvefactory", "export", "resin", "--to", "umat"]
    refused = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (refused.returncode, "--force" in refused.stderr) == (1, True)
    assert (tmp_path / "resin_material.inp").read_text() == "mine"
    files = write(tmp_path / "resin", "umat", tmp_path, force=True)
    assert "*MATERIAL, NAME=RVE_RESIN\n" in files[1].read_text()
