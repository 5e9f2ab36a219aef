"""The report on a stiffness study: its images, and its models beside the baselines."""

from typing import Any

import numpy as np
import pandas as pd

from rvefactory.report import images_plots as plots
from rvefactory.report.sections import ModelResult, Plot, Section, Table, Variant
from rvefactory.results import apparent_constants
from rvefactory.store.datasets import ImageSet

BASELINES = {"porosity_fit": "Porosity-only fit", "mori_tanaka": "Mori-Tanaka"}
COLUMNS = {
    "R², modulus": ("young", "r2"),
    "Mean error (%)": ("young", "mean_percent"),
    "Worst (%)": ("young", "worst_percent"),
    "R², Poisson": ("poisson", "r2"),
    "Mean error of the matrix (%)": ("stiffness", "mean_percent"),
}
DEFINITION = (
    "The modulus and Poisson's ratio are those of the isotropic solid that gives the same stresses "
    "under uniaxial strain along x."
)

type Items = list[Plot | Table | str]


def sections(variants: list[Variant[ImageSet]]) -> list[Section]:
    found = []
    for variant in variants:
        suffix, folded = (f": {variant.name}", True) if variant.name else ("", False)
        found.append(Section(f"Images and their stiffness{suffix}", _images(variant), folded))
        if variant.models:
            found.append(Section(f"Models{suffix}", _models(variant), folded))
    swept = [_errors(each, "test").assign(Variant=each.name) for each in variants if each.name]
    if any(len(frame) for frame in swept):
        frame = pd.concat(swept).set_index("Variant").reset_index()
        found.insert(0, Section("The sweep", [Table("Errors on the test images.", frame)]))
    return found


def _images(variant: Variant[ImageSet]) -> Items:
    train = variant.splits["train"]
    items: Items = [DEFINITION]
    if variant.example:
        caption = (
            "The first image, its supports, its quadtree, and the stress along x under a mean "
            "strain of 0.001 along x (Fig. 3 of the porous paper)."
        )
        items.append(Plot(caption, plots.solution(train, variant.example)))
    caption = "Training images with their moduli (Fig. 7)."
    if train.labels.ndim == 4:
        caption += " Each shows the middle plane normal to z."
    young = apparent_constants(train.stiffness, train.plane)["young"]
    titles = {row: f"E = {value:.4g}" for row, value in enumerate(young[: plots.GALLERY])}
    items.append(Plot(caption, plots.gallery(train, titles)))
    items.append(
        Plot("The modulus and Poisson's ratio of every image.", plots.moduli(variant.splits))
    )
    return items


def _models(variant: Variant[ImageSet]) -> Items:
    evaluated = next(iter(variant.models.values())).metrics["splits"]
    others = [name for name in evaluated if name not in ("train", "test")]
    items: Items = [
        "Errors in percent leave out images with under 1 % of the stiffest phase's modulus. "
        "Flagged images are unlike every training image."
    ]
    for split in ["test", *others, "train"]:
        if split in evaluated:
            caption = f"Errors on the {evaluated[split]['images']} images of the split {split}."
            items.append(Table(caption, _errors(variant, split)))
    caption = (
        "Validation loss of each network. Compare optimisers and learning rates here (Fig. 9)."
    )
    items.append(Plot(caption, plots.losses(variant.models)))
    for name, model in variant.models.items():
        caption = f"{name}: predictions against the solver (Fig. 10)."
        items.append(Plot(caption, plots.parity(variant.splits, model.predictions)))
        for split in others:
            if (predicted := model.predictions.get(f"{split}/model/young")) is not None:
                items.append(_examples(name, split, variant.splits[split], predicted))
    return items


def _errors(variant: Variant[ImageSet], split: str) -> pd.DataFrame:
    def row(name: str, model: ModelResult, estimate: str) -> dict[str, Any]:
        found = model.metrics["splits"][split]
        errors = found["errors"][estimate]
        values = {
            title: errors.get(key, {}).get(measure) for title, (key, measure) in COLUMNS.items()
        }
        own = {"Flagged": found["flagged"], "ms an image": 1e3 * found["seconds_per_image"]}
        return {"Estimate": name, **values, **(own if estimate == "model" else {})}

    models = {
        name: each for name, each in variant.models.items() if split in each.metrics["splits"]
    }
    rows = [row(name, model, "model") for name, model in models.items()]
    for model in list(models.values())[:1]:  # they share their baselines
        rows += [row(title, model, key) for key, title in BASELINES.items()]
    return pd.DataFrame(rows)


def _examples(model: str, name: str, split: ImageSet, predicted: np.ndarray) -> Plot:
    solved = apparent_constants(split.stiffness, split.plane)["young"]
    rows = np.flatnonzero(solved > 0)
    percent = dict(zip(rows, 100 * (predicted[rows] / solved[rows] - 1), strict=True))
    ranked = sorted(percent, key=lambda row: abs(percent[row]))
    spread = np.unique(np.linspace(0, len(ranked) - 1, min(plots.COLUMNS, len(ranked))).astype(int))
    titles = {
        row: f"model {predicted[row]:.4g}\nsolver {solved[row]:.4g}\nerror {percent[row]:+.2f} %"
        for row in (ranked[place] for place in spread)
    }
    caption = f"{model} on {name}: the modulus, from the best image to the worst (Fig. 11)."
    return Plot(caption, plots.gallery(split, titles))
