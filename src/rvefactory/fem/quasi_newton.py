"""Limited-memory block BFGS on a fixed preconditioner P.

It keeps the latest steps s and the changes of the preconditioned residual, P y, in single
precision. All products with the changes y of the residual follow from products with the residual
itself, so an iteration takes two passes over the memory and one sum over the ranks.
"""

from collections.abc import Callable

import numpy as np

from rvefactory.compiling.cache import compiled

CHUNK = 16384
"""Entries of a vector that stay in the processor's own cache while the pairs stream past."""


class QuasiNewton:
    """`total` adds an array over the ranks."""

    def __init__(self, size: int, memory: int, total: Callable[[np.ndarray], np.ndarray]) -> None:
        self.total, self.memory = total, memory
        slots = memory + 1  # one more, for the step that is being tried
        self.pairs = np.zeros((slots, 2, size), np.float32)
        self.curvatures = np.zeros((2, slots, slots))
        """s_i . y_j and y_i . P y_j."""
        self.products = np.zeros((2, slots + 1, 2))
        """s_i . r and P y_i . r, then r . P r; for the current residual and the one before."""
        self.preconditioned = np.zeros(size, np.float32)
        self.order: list[int] = []
        """The slots in use, oldest first."""
        self.trial, self.slope = 0, 0.0

    def forget(self) -> None:
        self.order, self.trial = [], 0

    def observe(self, residual: np.ndarray, preconditioned: np.ndarray, stepped: bool) -> float:
        """Take in a residual r and P r, and return r . P r. `stepped`: a step has led here."""
        now, before = self.products
        before[:] = now
        slots = np.array([*self.order, self.trial] if stepped else self.order, np.int64)
        _project(self.pairs, slots, stepped, residual, preconditioned, self.preconditioned, now)
        self.total(now)
        if stepped and _learn(self.curvatures, self.products, slots, self.slope):
            self.order.append(self.trial)
            self.trial = self.order.pop(0) if len(self.order) > self.memory else len(self.order)
        return float(now[-1, 0])

    def step(self, unknowns: np.ndarray) -> None:
        """Add -H r to the unknowns."""
        slots = np.array(self.order[::-1], np.int64)
        weights, scale, self.slope = _weights(self.curvatures, self.products[0], slots)
        _combine(self.pairs, slots, weights, scale, self.preconditioned, self.trial, unknowns)

    def slope_at(self, residual: np.ndarray) -> float:
        """s . r for the step that is being tried; `slope` is the same at its start."""
        return float(self.total(np.array([mixed_dot(self.pairs[self.trial, 0], residual)]))[0])

    def shorten(self, unknowns: np.ndarray, share: float) -> None:
        step = self.pairs[self.trial, 0]
        unknowns -= step
        step *= share
        unknowns += step
        self.slope *= share


@compiled("f8(f4[::1], f8[::1])")
def mixed_dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@compiled("void(f4[:,:,::1], i8[::1], b1, f8[::1], f4[::1], f4[::1], f8[:,::1])")
def _project(
    pairs: np.ndarray,
    slots: np.ndarray,
    stepped: bool,
    residual: np.ndarray,
    preconditioned: np.ndarray,
    previous: np.ndarray,
    products: np.ndarray,
) -> None:
    """Take the residual's products with the pairs, after completing the newest if `stepped`."""
    products[:] = 0
    for start in range(0, len(residual), CHUNK):
        part = slice(start, start + CHUNK)
        r, z, z_old = residual[part].astype(np.float32), preconditioned[part], previous[part]
        if stepped:
            change = pairs[slots[-1], 1, part]
            for k in range(len(r)):
                change[k] = z[k] - z_old[k]
        total = np.float32(0)
        for k in range(len(r)):
            total += r[k] * z[k]
            z_old[k] = z[k]
        products[-1, 0] += total
        for slot in slots:
            s, py = pairs[slot, 0, part], pairs[slot, 1, part]
            first, second = np.float32(0), np.float32(0)
            for k in range(len(r)):
                first += s[k] * r[k]
                second += py[k] * r[k]
            products[slot, 0] += first
            products[slot, 1] += second


@compiled("b1(f8[:,:,::1], f8[:,:,::1], i8[::1], f8)")
def _learn(curvatures: np.ndarray, products: np.ndarray, slots: np.ndarray, slope: float) -> bool:
    """Add the newest pair's curvatures. False if they are not positive."""
    now, before, new = products[0], products[1], slots[-1]
    for slot in slots[:-1]:
        for kind in range(2):
            change = now[slot, kind] - before[slot, kind]
            curvatures[kind, slot, new] = curvatures[kind, new, slot] = change
    curvatures[0, new, new] = now[new, 0] - slope
    curvatures[1, new, new] = 2 * now[new, 1] - now[-1, 0] + before[-1, 0]
    return curvatures[0, new, new] > -1e-4 * slope and curvatures[1, new, new] > 0


@compiled("Tuple((f8[:,::1], f8, f8))(f8[:,:,::1], f8[:,::1], i8[::1])")
def _weights(curvatures: np.ndarray, products: np.ndarray, slots: np.ndarray) -> tuple:
    """The step's share of each s and P y, its share of P r, and its slope.

    H = S A^-1 S' + (1 - S A^-1 Y') scale P (1 - Y A^-1 S'), with A = S' Y, meets all secant
    conditions at once. On a linear problem its steps are those of conjugate gradients.
    """
    sy, ypy, count = curvatures[0], curvatures[1], len(slots)
    scale = sy[slots[0], slots[0]] / ypy[slots[0], slots[0]] if count else 1.0
    inverse = np.zeros((count, count))  # of A, grown a pair at a time from the newest
    for new in range(count):
        column = np.zeros(count)
        column[new], pivot = -1.0, sy[slots[new], slots[new]]
        for i in range(new):
            for j in range(new):
                column[i] += inverse[i, j] * sy[slots[j], slots[new]]
            pivot -= column[i] * sy[slots[i], slots[new]]
        if pivot < 0.01 * sy[slots[new], slots[new]]:
            break  # from here on, the pairs contradict or repeat the newer ones
        for i in range(new + 1):
            for j in range(new + 1):
                inverse[i, j] += column[i] * column[j] / pivot

    alpha, rest, weights = np.zeros(count), np.zeros(count), np.zeros((count, 2))
    for i in range(count):
        for j in range(count):
            alpha[i] += inverse[i, j] * products[slots[j], 0]
    for i in range(count):
        rest[i] = products[slots[i], 1]
        for j in range(count):
            rest[i] -= ypy[slots[i], slots[j]] * alpha[j]
    slope = -scale * products[-1, 0]
    for i in range(count):
        weights[i, 0], weights[i, 1] = -alpha[i], scale * alpha[i]
        for j in range(count):
            weights[i, 0] += scale * inverse[i, j] * rest[j]
        slope += weights[i, 0] * products[slots[i], 0] + weights[i, 1] * products[slots[i], 1]
    return weights, -scale, slope


@compiled("void(f4[:,:,::1], i8[::1], f8[:,::1], f8, f4[::1], i8, f8[::1])")
def _combine(
    pairs: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    scale: float,
    preconditioned: np.ndarray,
    trial: int,
    unknowns: np.ndarray,
) -> None:
    """Form the step in the slot `trial`, and add it to the unknowns."""
    for start in range(0, len(unknowns), CHUNK):
        part = slice(start, start + CHUNK)
        step, z, x = pairs[trial, 0, part], preconditioned[part], unknowns[part]
        for k in range(len(step)):
            step[k] = np.float32(scale) * z[k]
        for i, slot in enumerate(slots):
            s, py = pairs[slot, 0, part], pairs[slot, 1, part]
            first, second = np.float32(weights[i, 0]), np.float32(weights[i, 1])
            for k in range(len(step)):
                step[k] += first * s[k] + second * py[k]
        for k in range(len(step)):
            x[k] += step[k]
