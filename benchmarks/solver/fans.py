"""Run FANS on a cell. It is installed in an environment of its own on first use."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import h5py
import numpy as np

from rvefactory.cell import Cell

MANDEL = np.sqrt([1, 1, 1, 2, 2, 2])
MODELS = {
    "Elastic": "LinearElasticIsotropic",
    "J2": "J2PlasticityNew_LinearIsotropicHardening",
    "LogNeoHookean": "CompressibleNeoHookean",
}


def executable() -> Path:
    prefix = Path(os.environ["RVEFACTORY_CACHE"]) / "envs" / "fans"
    if not (prefix / "bin" / "FANS").exists():
        client = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))))
        command = [client, "create", "-qy", "-p", prefix, "-c", "conda-forge", "fans=0.6.2"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return prefix / "bin" / "FANS"


def describe(cell: Cell) -> tuple[np.ndarray, list[dict]]:
    """FANS has no fields, so a voxel of a random field is a phase. A void has zero moduli."""
    labels, groups, count = np.full(cell.labels.size, -1), {}, 0
    for material in cell.materials:
        law = material.law
        values = {"bulk_modulus": law.bulk, "shear_modulus": law.shear}
        if type(law).__name__ == "J2":
            values["yield_stress"] = law.yield_stress
            values["isotropic_hardening_parameter"] = law.hardening
        columns = np.broadcast_arrays(*map(np.atleast_1d, values.values()))
        phases = count + np.arange(len(columns[0]))
        labels[material.elements], count = phases, count + len(phases)
        _add(
            groups,
            MODELS[type(law).__name__],
            phases.tolist(),
            dict(zip(values, columns, strict=True)),
        )
    if labels.min() < 0:
        labels[labels < 0] = count
        _add(groups, MODELS["Elastic"], [count], {"bulk_modulus": [0.0], "shear_modulus": [0.0]})
    return labels.reshape(cell.labels.shape), list(groups.values())


def _add(groups: dict, model: str, phases: list[int], values: dict) -> None:
    group = groups.setdefault(model, {"matmodel": model, "phases": [], "material_properties": {}})
    group["phases"] += phases
    for name, column in values.items():
        group["material_properties"].setdefault(name, []).extend(map(float, column))


def run(cell: Cell, paths: list[np.ndarray], tolerance: float) -> tuple[list[np.ndarray], float]:
    """Cauchy stresses for each path of tensor strains, and the CPU seconds of FANS's iterations.

    FANS reports that time itself. It leaves out start-up, set-up and post-processing.
    """
    from rvefactory.fem.equilibrium import displacement_gradient

    finite = cell.settings.kinematics == "finite"
    labels, materials = describe(cell)
    if finite:
        gradients = [
            np.array([displacement_gradient(row, True) for row in path]) + np.eye(3)
            for path in paths
        ]
        loads = [gradient.reshape(-1, 9) for gradient in gradients]
    else:
        loads = [path * MANDEL for path in paths]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with h5py.File(folder / "cell.h5", "w") as file:
            file["cell/ms"] = labels.T.astype(np.uint16)
        settings = {
            "microstructure": {"filepath": "cell.h5", "datasetname": "/cell/ms", "L": labels.shape},
            "problem_type": "mechanical",
            "strain_type": "large" if finite else "small",
            "materials": materials,
            "FE_type": "BBAR" if cell.bbar else "HEX8",
            "method": "cg",
            "error_parameters": {"measure": "L2", "type": "relative", "tolerance": tolerance},
            "n_it": 2000,
            "extrapolate_displacement": True,
            "macroscale_loading": [load.tolist() for load in loads],
            "results": ["stress_average"],
        }
        (folder / "input.json").write_text(json.dumps(settings))
        environment = {
            "HOME": scratch,
            "PATH": f"{executable().parent}:/usr/bin:/bin",
            "OMP_NUM_THREADS": "1",
        }
        command = [executable(), "input.json", "output.h5"]
        log = subprocess.run(
            command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout
        with h5py.File(folder / "output.h5") as file:
            results = file["cell/ms_results"]
            means = [
                np.array(
                    [results[f"load{k}/time_step{i}/stress_average"] for i in range(len(path))]
                )
                for k, path in enumerate(paths)
            ]
    seconds = sum(map(float, re.findall(r"# Total Time \.+ +(\S+) sec", log)))
    if not finite:
        return [mean / MANDEL for mean in means], seconds
    cauchy = [
        piola.reshape(-1, 3, 3) @ gradient.mT / np.linalg.det(gradient)[:, None, None]
        for piola, gradient in zip(means, gradients, strict=True)
    ]
    return [stress[:, [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]] for stress in cauchy], seconds
