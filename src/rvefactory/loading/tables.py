"""Paths as tables: from the user's CSV, and to what `simulate` and `predict` print."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rvefactory.components import NAMES
from rvefactory.loading.path import LoadPath

if TYPE_CHECKING:
    import pandas as pd


def read_path(file: Path) -> LoadPath:
    table = np.genfromtxt(file, delimiter=",", names=True, ndmin=1)
    names = table.dtype.names
    strain = np.stack(
        [table[f"eps_{n}"] if f"eps_{n}" in names else np.zeros(len(table)) for n in NAMES], 1
    )
    return LoadPath(table["time"] if "time" in names else np.arange(1.0, len(table) + 1), strain)


def read_measured(file: Path) -> list:
    raise NotImplementedError


def path_table(
    time: np.ndarray, strain: np.ndarray, stress: np.ndarray, dissipation: np.ndarray | None = None
) -> "pd.DataFrame":
    """`time`, `eps_*`, `sig_*` and, where it is known, `dissipation`."""
    import pandas as pd

    columns = {"time": time}
    columns |= {f"eps_{name}": column for name, column in zip(NAMES, strain.T, strict=True)}
    columns |= {f"sig_{name}": column for name, column in zip(NAMES, stress.T, strict=True)}
    if dissipation is not None:
        columns["dissipation"] = dissipation
    return pd.DataFrame(columns)
