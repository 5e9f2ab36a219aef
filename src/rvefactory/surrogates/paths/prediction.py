"""Running a trained model on a user's path."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from rvefactory.components import NAMES
from rvefactory.errors import InputError, UserError
from rvefactory.loading import LoadPath, path_table, read_path, refine
from rvefactory.loading.path import turned
from rvefactory.surrogates.paths.facts import Facts, extent
from rvefactory.surrogates.paths.network import Ensemble, PathNetwork, shown_if_long
from rvefactory.surrogates.paths.walks import increments
from rvefactory.surrogates.storage import Surrogate

NEWTON_ITERATIONS = 60


def predict(model: Surrogate, inputs: Sequence[Path]) -> pd.DataFrame:
    """The table of each path file; a `path` column tells several apart."""
    tables = [predict_path(model, read_path(file), str(file)) for file in inputs]
    if len(tables) == 1:
        return tables[0]
    table = pd.concat(tables, keys=list(map(str, inputs)), names=["path", None])
    return table.reset_index("path").reset_index(drop=True)


def predict_path(model: Surrogate, path: LoadPath, name: str = "The path") -> pd.DataFrame:
    """The table that `simulate` gives, with an ensemble's `spread_*` and `outside_range`."""
    network, facts = model.network, model.facts
    assert isinstance(network, Ensemble)
    _refuse_unlearned(path, facts, name)
    strained = path if path.stress is None else _meet_stresses(network, facts, path, name)
    stresses = np.array([member.predict([strained])[0] for member in network.members])
    if path.gradient is not None:
        stresses = turned(stresses, path.gradient)
    dissipation = _dissipation(network, facts, strained)
    table = path_table(path.time, strained.strain, stresses.mean(axis=0), dissipation)
    if len(stresses) > 1:
        table[[f"spread_{component}" for component in NAMES]] = stresses.std(axis=0, ddof=1)
    remembers = not model.settings.type.endswith("hyperelastic")
    return table.assign(outside_range=outside_range(facts, strained, remembers).astype(int))


def outside_range(facts: Facts, path: LoadPath, remembers: bool) -> np.ndarray:
    """Rows past the training walks' strains or, where they matter, path length or strain rates."""
    bounds, measured = facts["range"], extent(path)
    slack = 1e-6 * bounds["strain_norm_max"]
    beyond = np.maximum(path.strain - bounds["strain_max"], bounds["strain_min"] - path.strain)
    outside = (beyond > slack).any(axis=1)
    outside |= measured["strain_norm"] > bounds["strain_norm_max"] + slack
    if remembers:
        outside |= measured["path_length"] > bounds["path_length_max"] + slack
    if facts["rate_dependent"]:
        outside |= measured["rate"] > bounds["rate_max"] * (1 + 1e-6)
        slow = measured["rate"] < bounds["rate_min"] * (1 - 1e-6)
        outside |= slow & (increments(path.time) > 0) & (measured["path_length"] > 0)
    return outside


def _refuse_unlearned(path: LoadPath, facts: Facts, name: str) -> None:
    loaded = np.abs(path.strain).max(axis=0) > 1e-6 * facts["range"]["strain_norm_max"]
    if path.stress is not None:
        # Holding a stress at zero asks nothing of a model that leaves that component alone.
        loaded |= np.nan_to_num(path.stress).any(axis=0)
        loaded[facts["modelled"]] |= ~np.isnan(path.stress[:, facts["modelled"]]).all(axis=0)
    if unknown := [NAMES[i] for i in np.flatnonzero(loaded) if i not in facts["components"]]:
        learned = ", ".join(NAMES[i] for i in facts["components"])
        wider = "plane" if facts["plane"] else "all"
        raise InputError(
            f"{name} loads {', '.join(unknown)}, but the model was trained on {learned} only. "
            f"Train one on paths that load those too, such as `loading: {{components: {wider}}}`."
        )


def _meet_stresses(network: PathNetwork, facts: Facts, path: LoadPath, name: str) -> LoadPath:
    """Find the strains of the stress-controlled components, by a damped Newton method."""
    assert path.stress is not None
    strain, state = path.strain.copy(), torch.zeros(1, network.state_size, dtype=torch.float64)
    reach = facts["range"]["strain_norm_max"]
    tolerance = 1e-9 * math.sqrt(facts["energy_mean"] * facts["young_mean"])
    learned = np.isin(range(6), facts["components"])
    for row, time_step in enumerate(shown_if_long(increments(path.time), len(strain), 300)):
        free = ~np.isnan(path.stress[row]) & learned
        start = state[0, :6].numpy()
        increment = np.where(free, 0.0, path.strain[row] - start)
        correction, smallest = np.zeros(free.sum()), np.inf
        for _ in range(NEWTON_ITERATIONS):
            stress, tangent, new = network.update(increment[None], time_step, state)
            residual = (path.stress[row] - stress[0].numpy())[free]
            size = float(np.linalg.norm(residual))
            if size <= tolerance:
                break
            if size < smallest:
                smallest = size
                correction = np.linalg.lstsq(tangent[0].numpy()[np.ix_(free, free)], residual)[0]
                correction *= reach / max(reach, np.linalg.norm(correction))
                increment[free] += correction
            else:
                correction /= 2
                increment[free] -= correction
        else:
            raise UserError(
                f"{name}, row {row + 1}: the model finds no strain that gives the prescribed "
                "stress. The load may be more than the material can carry."
            )
        strain[row], state = start + increment, new
    return LoadPath(path.time, strain)


def _dissipation(network: PathNetwork, facts: Facts, path: LoadPath) -> np.ndarray:
    """Unlike the stress it is summed by quadrature, so large increments are cut up first."""
    share = np.abs(increments(path.strain)).max() / facts["range"]["strain_norm_max"]
    parts = max(1, min(math.ceil(50 * share), 2000 // len(path.time)))
    (dissipation,) = network.dissipation([refine(LoadPath(path.time, path.strain), parts)])
    return dissipation[parts - 1 :: parts]
