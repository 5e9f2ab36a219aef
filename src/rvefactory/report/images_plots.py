"""The figures of a stiffness study."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from rvefactory.report.sections import ModelResult
from rvefactory.results import apparent_constants
from rvefactory.store.datasets import ImageSet

COLUMNS = 6
GALLERY = 2 * COLUMNS
NAMES = {"young": "Modulus", "poisson": "Poisson's ratio"}
_LOSSES = {
    "young": "Modulus (standardised MSE)",
    "poisson": "Poisson's ratio (standardised MSE)",
    "coarse": "Stiffness, coarse grid",
    "fine": "Stiffness, fine grid",
}
_STRAIN = 1e-3


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(min(3.7 * count, 11), 3.3), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def _show(axes: Axes, split: ImageSet, row: int) -> None:
    """As in the paper, the stiffest phase is yellow and a pore purple. y runs downwards."""
    labels = split.labels[row]
    if split.shapes is not None:
        labels = labels[*map(slice, split.shapes[row])]
    plane = labels if labels.ndim == 2 else labels[..., labels.shape[2] // 2]
    order = np.argsort(np.argsort(np.trace(split.phases, axis1=1, axis2=2), kind="stable"))
    extent = (0, plane.shape[0], plane.shape[1], 0)
    axes.imshow(order[plane].T, vmin=0, vmax=max(len(order) - 1, 1), extent=extent)
    axes.set_axis_off()


def gallery(split: ImageSet, titles: dict[int, str]) -> Figure:
    rows = max(math.ceil(len(titles) / COLUMNS), 1)
    figure = Figure(figsize=(10, 0.4 + 1.9 * rows), layout="constrained")
    for place, (row, title) in enumerate(titles.items(), start=1):
        axes = figure.add_subplot(rows, COLUMNS, place)
        _show(axes, split, row)
        axes.set_title(title, fontsize=9)
    return figure


def solution(split: ImageSet, example: dict[str, np.ndarray]) -> Figure:
    figure, (image, supports, tree, stress) = _panels(4)
    width, height = example["stress"].shape[:2]
    for axes, title in ((image, "Microstructure"), (supports, f"Supports: {split.boundary}")):
        _show(axes, split, 0)
        axes.set_title(title)
    along, gap = np.linspace(0.1, 0.9, 5), 0.03 * max(width, height)
    marker = "ko" if split.boundary == "confined" else "kx"  # rollers, or tied to the far edge
    for x, y in ((along * width, -gap), (along * width, height + gap), (-gap, along * height)):
        supports.plot(*np.broadcast_arrays(x, y), marker, fillstyle="none")
    supports.plot(np.full(len(along), width + gap), along * height, "r>")

    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    squares = example["corner"][:, None] + example["size"][:, None, None] * corners
    tree.add_collection(PolyCollection(list(squares), facecolor="w", edgecolor="k", linewidth=0.2))
    tree.set(xlim=(0, width), ylim=(height, 0), aspect=1, title=f"{len(squares):,} elements")
    solid = split.phases.any(axis=(1, 2))[split.labels[0, :width, :height]]
    field = np.where(solid, _STRAIN * example["stress"][..., 0], np.nan)
    figure.colorbar(stress.imshow(field.T, cmap="turbo"), shrink=0.7)
    stress.set_title("Stress xx")
    tree.set_axis_off()
    stress.set_axis_off()
    return figure


def moduli(splits: dict[str, ImageSet]) -> Figure:
    figure, panels = _panels(2)
    porous = any(split.porosity.any() for split in splits.values())
    for name, split in splits.items():
        constants = apparent_constants(split.stiffness, split.plane)
        across = split.porosity if porous else np.arange(len(split.porosity))
        for axes, (key, title) in zip(panels, NAMES.items(), strict=True):
            axes.plot(across, constants[key], ".", markersize=3, label=name)
            axes.set(xlabel="Porosity" if porous else "Image", ylabel=title)
    panels[0].legend()
    return figure


def losses(models: dict[str, ModelResult]) -> Figure:
    histories = {name: model.description["training"]["histories"] for name, model in models.items()}
    networks = [key for key in _LOSSES if any(key in each for each in histories.values())]
    rows = math.ceil(len(networks) / 2)
    figure = Figure(figsize=(10, 3.2 * rows), layout="constrained")
    for place, key in enumerate(networks, start=1):
        axes = figure.add_subplot(rows, 2, place)
        for colour, (name, history) in enumerate(histories.items()):
            if key in history:
                values, settings = history[key]["validation"], models[name].settings
                label = (
                    f"{name} ({settings.get('optimiser', 'adam')}, {settings['learning_rate']:g})"
                )
                axes.plot(range(1, len(values) + 1), values, f"C{colour}.-", label=label, ms=2)
        axes.set(xlabel="Epoch", yscale="log")
        axes.locator_params(axis="x", integer=True)
        axes.set_title(_LOSSES[key], fontsize=10)
        axes.legend(fontsize=7)
    return figure


def parity(splits: dict[str, ImageSet], predictions: dict[str, np.ndarray]) -> Figure:
    """Each output against the solver's, then Poisson's ratio against the modulus."""
    outputs = [key for key in NAMES if f"train/model/{key}" in predictions]
    both = all(f"test/model/{key}" in predictions for key in NAMES)
    figure, panels = _panels(len(outputs) + both)
    solved = {name: apparent_constants(each.stiffness, each.plane) for name, each in splits.items()}
    for axes, key in zip(panels, outputs, strict=False):
        for split, colour in (("train", "tab:blue"), ("test", "tab:red")):
            if (predicted := predictions.get(f"{split}/model/{key}")) is not None:
                axes.plot(solved[split][key], predicted, ".", color=colour, ms=3, label=split)
        axes.axline((np.nanmean(solved["train"][key]),) * 2, slope=1, color="k", linewidth=0.5)
        axes.set(xlabel=f"{NAMES[key]}, solver", ylabel="Predicted")
        axes.legend()
    if both:
        predicted_pair = (predictions[f"test/model/{key}"] for key in NAMES)
        panels[-1].plot(*solved["test"].values(), "o", color="tab:blue", ms=4, label="solver")
        panels[-1].plot(*predicted_pair, ".", color="tab:red", ms=3, label="predicted")
        panels[-1].set(xlabel="Modulus, test images", ylabel=NAMES["poisson"])
        panels[-1].legend()
    return figure
