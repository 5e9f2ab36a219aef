"""What the report is made from, and what it is made of."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rvefactory.store.datasets import Split
from rvefactory.store.rechecks import Recheck


@dataclass(frozen=True)
class ModelResult:
    """A trained and evaluated model, without its weights."""

    settings: dict[str, Any]
    description: dict[str, Any]
    """Its model.json."""
    metrics: dict[str, Any]
    predictions: dict[str, np.ndarray]


@dataclass(frozen=True)
class Variant[S: Split]:
    """A study at one point of its sweep. A study without a sweep has a single variant."""

    splits: dict[str, S]
    models: dict[str, ModelResult] = field(default_factory=dict)
    sweep: dict[str, Any] = field(default_factory=dict)
    """The swept settings' values, by dotted key."""
    name: str = ""
    """Such as `kappa=2`; empty without a sweep."""
    example: dict[str, np.ndarray] | None = None
    """The first training image's quadtree and stress, in a quadtree study."""
    rechecks: dict[str, Recheck] = field(default_factory=dict)
    """By split."""


@dataclass(frozen=True)
class Plot:
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Table:
    caption: str
    frame: pd.DataFrame
    """Shown without its index; floats get four significant digits, and NaN a dash."""


def frame_of(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Without the column `Variant`, unless the study is a sweep."""
    frame = pd.DataFrame(rows)
    return frame if frame["Variant"].any() else frame.drop(columns="Variant")


@dataclass(frozen=True)
class Section:
    """A heading over plots, tables and paragraphs. All text is plain: the page escapes it."""

    title: str
    items: list[Plot | Table | str]
    folded: bool = False
    """Whether it starts closed, as the details of one variant in a sweep should."""
