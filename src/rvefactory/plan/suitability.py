"""Refuse a model that its data cannot train or test, before those data are paid for."""

import numpy as np

from rvefactory.config.models import ModelSettings
from rvefactory.config.models_images import ImageModel, PaperCNN
from rvefactory.config.models_paths import PaperNetwork, PathModel
from rvefactory.errors import InputError
from rvefactory.plan.outlines import ImagesOutline, Outline, PathsOutline

FEWEST_IMAGES = 2
PAPER_POINTS = 20
"""The fewest increments that a network of the paper draws."""
PAPER_EDGE = 16


def require_suitable(name: str, model: ModelSettings, data: Outline) -> None:
    if isinstance(data, PathsOutline) and isinstance(model, PathModel):
        cause = _paths_objection(model, data)
    elif isinstance(data, ImagesOutline) and isinstance(model, ImageModel):
        cause = _images_objection(model, data)
    else:
        kind = "paths" if isinstance(data, PathsOutline) else "images"
        cause = f"type {model.type} cannot learn from {kind}, which the study has"
    if not data.tested:
        cause = "a model needs test samples, and the data set has none"
    if cause:
        raise InputError(f"models.{name}: {cause}")


def _paths_objection(model: ModelSettings, data: PathsOutline) -> str | None:
    if not data.count:
        return "no training path carries stress"
    if data.rate_dependent and not data.timed:
        return "the material is rate-dependent, but no time passes along the training paths"
    if model.type == "plastic" and data.rate_dependent:
        return (
            "type plastic cannot follow rate-dependent material. "
            "Use type: viscoelastic, or recurrent where it also yields"
        )
    if model.type == "viscoelastic" and not data.rate_dependent:
        return (
            "type viscoelastic needs rate-dependent material. Use type: plastic, hyperelastic or "
            "recurrent; or, for measured paths that do depend on rate, say so in `data`"
        )
    if model.type == "hyperelastic" and data.dissipates():
        return (
            "type hyperelastic has no memory, and the material dissipates energy along the "
            "training paths. Use type: plastic, viscoelastic or recurrent"
        )
    return _paper_objection(model, data) if isinstance(model, PaperNetwork) else None


def _paper_objection(model: PaperNetwork, data: PathsOutline) -> str | None:
    if data.sheared or data.plane == "stress":
        return (
            f"{model.type} takes normal strains only, and these paths have shear or are in plane "
            "stress. Allowed: hyperelastic, viscoelastic, plastic, recurrent"
        )
    if model.type.startswith("paper_plastic") and not data.may_yield():
        return f"{model.type} learns from plastic work, and this material does none"
    if data.rows is not None and data.rows < (points := model.points or PAPER_POINTS):
        return (
            f"the training paths hold {data.rows} increments, and {points} are needed. "
            "Raise samples.train or loading.increments, or lower the model's points"
        )
    return None


def _images_objection(model: ModelSettings, data: ImagesOutline) -> str | None:
    if data.count < FEWEST_IMAGES:
        return f"training needs {FEWEST_IMAGES} images, and has {data.count}"
    trained, paper = data.grids["train"][0], isinstance(model, PaperCNN)
    if paper and (len(trained.shape) > 2 or min(trained.shape) < PAPER_EDGE):
        return (
            f"paper_cnn takes 2-D images of at least {PAPER_EDGE} pixels an edge, not "
            f"{trained.shape}. Allowed for any image: stiffness"
        )
    for split, (first, *others) in data.grids.items():
        if odd := next((grid for grid in others if grid.shape != first.shape), None):
            return (
                f"{odd.name} has shape {odd.shape}, and {first.name} has {first.shape}. "
                "A model takes one shape in each split: use crop, or pattern"
            )
        if len(first.shape) != len(trained.shape):
            return f"it trains on {len(trained.shape)}-D images, and {split} has {first.shape}"
        stretch = np.divide(first.spacing, trained.spacing)
        if paper and (first.shape != trained.shape or not np.allclose(stretch, stretch[0])):
            return (
                f"paper_cnn takes images of its training size {trained.shape} and shape of pixel, "
                f"and those of {split} differ. Allowed for any image: stiffness"
            )
    return None
