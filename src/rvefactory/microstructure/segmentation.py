"""From stored values to phase labels."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from rvefactory.errors import InputError

VALUES_SHOWN = 12
THRESHOLD_HINT = (
    "set `threshold` in microstructure: values below it become phase 0, and the others phase 1"
)


def _listed(values: np.ndarray) -> str:
    shown = [f"{value:g}" for value in values.tolist()[: VALUES_SHOWN + 1]]
    if len(values) > VALUES_SHOWN:
        return f"{', '.join(shown[:-1])} ... {values[-1]:g} ({len(values)} in all)"
    return ", ".join(shown)


def segment(
    values: np.ndarray, threshold: float | tuple[float, ...] | None, file: Path
) -> np.ndarray:
    """Integer labels, in the smallest type that holds them."""
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise InputError(f"{file} holds NaN or infinite values")
    if threshold is not None:
        if values.dtype == np.uint8 and np.max(threshold) > 255:
            raise InputError(f"threshold: {file} has 8 bits, so its values run from 0 to 255")
        labels = np.zeros(values.shape, np.uint8)
        for level in np.atleast_1d(threshold):
            labels += values >= level
        return labels
    if values.dtype.kind == "f" and (values != np.round(values)).any():
        listed = _listed(np.unique(values))
        raise InputError(
            f"{file} is not segmented. Its values are {listed}. To use it, {THRESHOLD_HINT}"
        )
    lowest, highest = int(values.min()), int(values.max())
    return values.astype(np.int64 if lowest < 0 else np.min_scalar_type(highest))


def require_phases(present: np.ndarray, phases: Collection[int], name: str = "the cell") -> None:
    """Refuse labels (sorted, distinct) that have no material. No grey is ever taken for a pore."""
    missing = present[~np.isin(present, list(phases))]
    if len(missing):
        raise InputError(
            f"phases: no material for {_listed(missing)}. The values in {name} are "
            f"{_listed(present)}. Give each a law or `void`; if the image is not segmented, "
            f"{THRESHOLD_HINT}"
        )


def coarsen(labels: np.ndarray, factor: int) -> np.ndarray:
    """Merge blocks of factor^dimension voxels. A majority vote would erode the rarer phases, so
    each phase, the rarest first, takes its due number of the blocks that hold most of it."""
    if factor == 1:
        return labels
    if any(edge % factor for edge in labels.shape):
        raise InputError(
            f"coarsen: {factor} does not divide the shape {list(labels.shape)}; crop it first"
        )
    shape = [edge // factor for edge in labels.shape]
    split = labels.reshape([size for edge in shape for size in (edge, factor)])
    order = [*range(0, split.ndim, 2), *range(1, split.ndim, 2)]
    blocks = split.transpose(order).reshape(-1, factor**labels.ndim)
    merged = blocks[:, 0].copy()
    mixed = np.flatnonzero(blocks.min(axis=1) != blocks.max(axis=1))
    if len(mixed):
        # Shuffled, so that ties favour no side of the cell.
        np.random.default_rng(0).shuffle(mixed)
        merged[mixed] = _share_out(blocks[mixed])
    return merged.reshape(shape)


def _share_out(blocks: np.ndarray) -> np.ndarray:
    from scipy import sparse

    phases, index, totals = np.unique(blocks.ravel(), return_inverse=True, return_counts=True)
    owners = np.repeat(np.arange(len(blocks)), blocks.shape[1])
    votes = sparse.csr_array((np.ones(blocks.size, np.int32), (index, owners)))
    winners = np.full(len(blocks), -1)
    for phase in np.argsort(totals, kind="stable"):
        row = slice(*votes.indptr[phase : phase + 2])
        ranked = votes.indices[row][np.argsort(-votes.data[row], kind="stable")]
        winners[ranked[winners[ranked] < 0][: round(totals[phase] / blocks.shape[1])]] = phase
    left = np.flatnonzero(winners < 0)
    if len(left):
        winners[left] = votes[:, left].argmax(axis=0)
    return phases[winners]
