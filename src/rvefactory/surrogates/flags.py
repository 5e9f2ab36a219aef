"""Paths and images alike are outside the training range where they use more than all of a bound."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike


def passed(used: ArrayLike, bounds: Sequence[str]) -> list[str]:
    """For each row of shares, the names of the bounds that it passes; empty if there are none."""
    return [", ".join(compress(bounds, row)) for row in (np.asarray(used) > 1).tolist()]
