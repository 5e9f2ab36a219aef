"""RVE convergence: how the stiffness and its scatter settle as the cell grows."""

import math
import re
from collections import defaultdict

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rvefactory.report.sections import Plot, Section, Table, Variant
from rvefactory.store.datasets import ImageSet

SAME_MATERIAL = re.compile(
    r"models\..*|(.*\.)?(seed|shape|crops|crop(\.[xyz])?)|cell\.microstructure"
)
"""Swept keys that change the size or the realisation. Any other makes another material."""


def sections(variants: list[Variant[ImageSet]]) -> list[Section]:
    """One for each material that was solved at several sizes."""
    materials: dict[str, dict[float, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for variant in variants:
        others = [
            f"{key} = {value}"
            for key, value in variant.sweep.items()
            if not SAME_MATERIAL.fullmatch(key)
        ]
        for split in (variant.splits[name] for name in ("train", "test") if name in variant.splits):
            shape = split.labels.shape[1:]
            edge = round(math.prod(shape) ** (1 / len(shape)), 1)
            solved = split.stiffness[np.isfinite(split.stiffness).all(axis=(1, 2))]
            generator = (split.cell["microstructure"] or {}).get("generator", "")
            known = materials[", ".join([f"{len(shape)}-D {generator}".strip(), *others])][edge]
            # Variants that differ in their models alone share their samples.
            if len(solved) and not any(np.array_equal(solved, each) for each in known):
                known.append(solved)
    return [
        _section(name, {edge: np.concatenate(sizes[edge]) for edge in sorted(sizes) if sizes[edge]})
        for name, sizes in materials.items()
        if sum(map(bool, sizes.values())) > 1
    ]


def _section(material: str, sizes: dict[float, np.ndarray]) -> Section:
    last = next(iter(sizes.values())).shape[1] - 1
    entries = {"C11": (0, 0), "C12": (0, 1), "Shear xy": (min(last, 3),) * 2}
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    table = pd.DataFrame({"Edge (voxels)": list(sizes), "Realisations": map(len, sizes.values())})
    for axes, (name, (i, j)) in zip(figure.subplots(1, 3), entries.items(), strict=True):
        values = [pd.Series(matrices[:, i, j]) for matrices in sizes.values()]
        for edge, each in zip(sizes, values, strict=True):
            axes.plot([edge] * len(each), each, ".", color="0.7", markersize=4)
        means, errors = [each.mean() for each in values], [2 * each.sem() for each in values]
        axes.errorbar(list(sizes), means, errors, marker="o", capsize=4)
        axes.set(xlabel="Edge of the cell (voxels)", ylabel=name)
        table[f"{name}: mean"] = means
        table[f"{name}: scatter (%)"] = [
            100 * each.std() / abs(each.mean()) if each.any() else np.nan for each in values
        ]
    caption = "Each realisation in grey; their mean, with two standard errors, in blue."
    return Section(
        f"RVE convergence ({material})",
        [Plot(caption, figure), Table("Scatter is the standard deviation over the mean.", table)],
    )
