"""What every export says about its model."""

from typing import Any

import numpy as np

from rvefactory import __version__
from rvefactory.surrogates.storage import Surrogate
from rvefactory.tensors.components import NAMES

LEAST_RANGE = 0.01
"""A component with less than this share of the widest range only came along with the others."""
RETRAIN = "Set `components: all` in the study's `loading`, and run the study again"


def record(model: Surrogate) -> dict[str, Any]:
    """Its settings, the facts of its training data (the range among them), and its provenance."""
    return {
        "exported_by": f"rvefactory {__version__}",
        "settings": model.settings.model_dump(mode="json"),
        "facts": model.facts.model_dump(),
        "provenance": model.provenance,
    }


def learned(model: Surrogate) -> list[int]:
    """The strain components that a path model has learned."""
    bounds = model.facts.range
    width = np.subtract(bounds.strain_max, bounds.strain_min)
    return [i for i in model.facts.components if width[i] >= LEAST_RANGE * width.max()]


def learned_names(model: Surrogate) -> str:
    return ", ".join(NAMES[index] for index in learned(model))
