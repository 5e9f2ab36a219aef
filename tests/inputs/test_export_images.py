"""Image models give the same answer in onnxruntime."""

import json

import numpy as np
import onnxruntime
import pytest
import torch

from rvefactory import surrogates
from rvefactory.config.models import ModelSettings
from rvefactory.config.reading import validate
from rvefactory.errors import InputError
from rvefactory.export.files import write
from rvefactory.store.datasets import REST, ImageSet
from rvefactory.surrogates.flags import passed
from rvefactory.surrogates.images import predict_labels


@pytest.mark.parametrize(
    ("settings", "shape", "pore"),
    [
        ({"type": "stiffness", "layers": 1}, (20, 16), 255),
        ({"type": "stiffness", "layers": 1}, (6, 6, 6), 255),
        ({"type": "paper_cnn"}, (20, 16), 255),
        ({"type": "paper_cnn"}, (20, 16), REST),
    ],
)
def test_onnx_takes_the_users_grey_values(tmp_path, settings, shape, pore):
    rng, size = np.random.default_rng(0), 3 * (len(shape) - 1)
    labels = np.uint8([rng.random(shape) < share for share in np.linspace(0.05, 0.3, 12)])
    porosity = labels.reshape(12, -1).mean(axis=1)
    solid = 10 * np.eye(size) + np.pad(np.full((len(shape),) * 2, 3), (0, size - len(shape)))
    stiffness = (solid + porosity[:, None, None] * np.eye(size)) * (1 - 2 * porosity[:, None, None])
    plane = "stress" if len(shape) == 2 else None
    data = ImageSet(
        labels, stiffness, porosity, np.array([solid, 0 * solid]), (0, pore), plane=plane
    )
    model = surrogates.train(
        validate(ModelSettings, settings | {"epochs": 2}), data, tmp_path, "cpu"
    )

    session = onnxruntime.InferenceSession(write(tmp_path, "onnx", tmp_path)[0])
    for count in (1, 3):
        result, _ = session.run(None, {"labels": 255 * np.int32(labels[:count])})
        expected = model.network(torch.as_tensor(labels[:count])).detach().numpy()
        assert result == pytest.approx(expected, rel=1e-4, abs=1e-4)
    stripes = np.indices(shape)[0] % 2
    images = np.uint8([labels[5], stripes, 0 * stripes])
    (used,) = session.run(["range_used"], {"labels": 255 * np.int32(images)})
    bounds = json.loads(session.get_modelmeta().custom_metadata_map["bounds"])
    causes = predict_labels(model, images).unlike
    assert passed(used, bounds) == causes
    assert not causes[0] and "alignment" in causes[1] and "fraction of phase 0" in causes[2]
    other_grey, _ = session.run(None, {"labels": np.int32(labels[:3])})
    np.testing.assert_array_equal(other_grey, result if pore == REST else np.nan)
    with pytest.raises(InputError, match="--to onnx"):
        write(tmp_path, "umat", tmp_path)
