"""Training on a machine's files without the workflow."""

import numpy as np
import pytest
from typer.testing import CliRunner

from rvefactory import surrogates
from rvefactory.cli import app


def test_a_yaml_file_names_the_columns_of_one_curve(tmp_path):
    strain = np.linspace(0, 0.01, 41)
    rows = np.c_[strain, np.minimum(2e5 * strain, 350 + 2e3 * strain)]
    np.savetxt(tmp_path / "bar.csv", rows, delimiter=",", header="e,Load stress", comments="")
    (tmp_path / "data.yaml").write_text(
        "{paths: bar.csv, columns: {eps_xx: e, sig_xx: Load stress}}"
    )
    (tmp_path / "model.yaml").write_text("{type: plastic, epochs: 2, points: 2, iterations: 2}")
    names = [str(tmp_path / name) for name in ("data.yaml", "model.yaml", "model")]
    assert CliRunner().invoke(app, ["train", *names]).exit_code == 0
    assert surrogates.load(tmp_path / "model").facts.stiffness[0][0] == pytest.approx(2e5, rel=0.01)
