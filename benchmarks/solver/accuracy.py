"""Long checks of convergence and of other people's results."""

import cases
import numpy as np
import pandas as pd

from rvefactory import api
from rvefactory.fem import CellSolver
from rvefactory.loading import LoadPath
from rvefactory.tensors.arrays import log_stretch


def robust() -> None:
    for law in cases.PAPER_LAWS:
        solver = CellSolver(cases.paper_cell(law, "finite"))
        rates = {"rate": [1e-3, 1]} if law == "prony" else {}
        responses = [solver.simulate(path) for path in cases.walks(120, **rates)]
        failed = sum(bool(response.failure) for response in responses)
        smallest = min(response.volume_ratio_min for response in responses)
        print(
            f"120 finite-strain walks, kappa 2, {law}: {failed} failed; smallest J {smallest:.2f}"
        )


def hard(size: int = 28) -> None:
    path = cases.load_and_turn(4, size=0.02)
    cells = {
        "contrast 1e4": cases.sphere_cell(size, inclusion={"young": 3e7}),
        "Poisson 0.499": cases.sphere_cell(size, cases.J2 | {"poisson": 0.499}),
        "no hardening": cases.sphere_cell(size, cases.J2 | {"hardening": 0}),
        "all three": cases.sphere_cell(
            size, cases.J2 | {"hardening": 0, "poisson": 0.499}, {"young": 3e7}
        ),
    }
    for name, cell in cells.items():
        default, tight = (
            api.simulate(cases.as_given(each), path)
            for each in (cell, cases.with_tolerance(cell, 1e-8))
        )
        error = cases.error([default.stress], [tight.stress])
        print(
            f"{name}, {len(cell.labels)}^3: error {error:.0e}, "
            f"{default.iterations / len(path.time):.0f} iterations an increment",
            flush=True,
        )


def crate() -> None:
    """Example 7 of bessagroup/CRATE, with our laws and with the same laws in Kirchhoff stress."""
    folder = cases.REFERENCE / "crate"
    plastic = np.append(0, np.geomspace(1e-3, 2, 9))
    matrix = {
        "young": 100,
        "poisson": 0.3,
        "yield_curve": np.c_[plastic, 5 + 0.3 * plastic**0.4].tolist(),
    }
    laws = {
        "Cauchy": ("j2", "elastic"),
        "Kirchhoff": [f"{cases.PEER_LAWS}:Kirchhoff{name}" for name in ("J2", "Elastic")],
    }
    for load in ("uniaxial_tension", "simple_shear"):
        table = pd.read_csv(folder / f"example_7_{load}.out", sep=r"\s+").iloc[10::10]
        gradient = table[[f"F_{i}{j}" for i in "xyz" for j in "xyz"]].to_numpy().reshape(-1, 3, 3)
        path = LoadPath(table["Time"].to_numpy(), log_stretch(gradient), gradient=gradient)
        expected = table[
            [f"sigma_{name}" for name in ("xx", "yy", "zz", "xy", "xz", "yz")]
        ].to_numpy()
        for measure, (first, second) in laws.items():
            phases = {1: matrix | {"law": first}, 2: {"law": second, "young": 500, "poisson": 0.19}}
            source = {"file": folder / "example_7_60_60_60.npy"}
            cell = {
                "microstructure": source,
                "phases": phases,
                "boundary": "periodic",
                "tolerance": 1e-3,
            }
            gap = cases.error([api.simulate(cell, path).stress], [expected])
            print(f"CRATE, {load}, laws in {measure} stress: within {gap:.1%} of the peak")
