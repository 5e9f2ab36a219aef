"""Whether a search has settled, from its mean stress and its r . P r at each iteration.

The test is on the mean stress. A residual relative to the load would accept errors of several
percent at high contrast, and never accept a homogeneous cell or a hold.
"""

import math
from dataclasses import dataclass, field

SHORT = 16
"""Iterations. A longer search has slow modes, of which r . P r shows less than of the others."""


@dataclass
class Trace:
    stresses: list[list[float]] = field(default_factory=list)
    energies: list[float] = field(default_factory=list)

    def clear(self) -> None:
        self.stresses, self.energies = [], []

    def is_still(self, allowed: float) -> bool:
        """Has the stress stayed within `allowed` over the last third of the iterations?

        That leaves about a tenth of `allowed` as the error.
        """
        return self._stays(max(2, len(self.stresses) // 3), allowed)

    def is_near(self, allowed: float) -> bool:
        """Is the error under 10 `allowed`?

        Over the last quarter of the iterations the error has fallen as the root of r . P r, so
        what is left of it is their drift over (fall - 1). A steeper fall than 6 is not trusted.
        """
        window = max(3, len(self.stresses) // 4)
        if len(self.stresses) <= window:
            return False
        fall = math.sqrt(min(self.energies[-window - 1 : -window + 1]) / self.energies[-1])
        error = 10 if len(self.stresses) <= SHORT else 5
        return self._stays(window, allowed * min(max(error * (fall - 1), 3), 5 * error))

    def _stays(self, window: int, drift: float) -> bool:
        return len(self.stresses) > window and all(
            abs(a - b) <= drift
            for row in self.stresses[-window - 1 : -1]
            for a, b in zip(row, self.stresses[-1], strict=True)
        )
