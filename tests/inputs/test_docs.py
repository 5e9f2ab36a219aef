"""The examples of the pages on microstructures and loading run."""

import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
import yaml
from PIL import Image

from rvefactory import api, loading, microstructure
from rvefactory.config.loading import Loading
from rvefactory.config.microstructure import Folder, Microstructure, Slices
from rvefactory.config.reading import validate


def blocks(page, language):
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


def examples(page):
    return [example for block in blocks(page, "yaml") for example in yaml.safe_load_all(block)]


@pytest.fixture(autouse=True)
def users_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scan = np.random.default_rng(0).integers(0, 255, (40, 40, 40), np.uint8)
    tifffile.imwrite("scan.tif", scan)
    Path("slices").mkdir()
    Image.fromarray(scan[0]).save("slices/0.png")
    Path("path.csv").write_text(blocks("loading.md", "csv")[0])


@pytest.mark.parametrize("example", examples("microstructures.md"))
def test_microstructures(example):
    settings = validate(Microstructure, example["microstructure"])
    single = (
        microstructure.members(settings)[0].source
        if isinstance(settings, Folder | Slices)
        else settings
    )
    present = np.unique(microstructure.build(single, np.random.default_rng(0)).labels).tolist()
    assert present == list(settings.labels) if settings.labels else len(present) > 200


@pytest.mark.parametrize("example", examples("loading.md"))
def test_loadings(example):
    for seed in range(10):
        path = loading.build(validate(Loading, example["loading"]), np.random.default_rng(seed))
        assert path.strain.any() or np.nan_to_num(path.stress).any()


def test_the_dolfinx_page_solves_slots_plate():
    (cell,) = examples("dolfinx.md")
    assert api.stiffness(cell).constants()["young_x"] == pytest.approx(0.6168, rel=1e-3)


def test_python():
    names = {}
    exec(blocks("microstructures.md", "python")[0] + blocks("loading.md", "python")[0], names)
    assert names["labels"].mean() == pytest.approx(0.3, abs=0.005)
    assert names["mine"].strain[:, 3].tolist() == [0.001, 0.0005]
