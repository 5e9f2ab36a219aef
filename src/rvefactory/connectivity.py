"""Which solid can carry load. Voxels that share a node are joined, as they are in the mesh."""

from collections.abc import Sequence

import numpy as np

type Spans = tuple[np.ndarray, list[int], int, list[np.ndarray]]
"""Each voxel's piece, the pieces that span, how many do not, and the ways across, in cells."""


def drop_islands(solid: np.ndarray, periodic: bool) -> tuple[np.ndarray, int]:
    """The solid that spans the cell in some direction, and the number of pieces that do not."""
    if solid.all():
        return solid, 0
    pieces, spanning, islands, _ = (_periodic if periodic else _confined)(solid)
    return np.isin(pieces, np.array(spanning, int), kind="table"), islands


def spanned(solid: np.ndarray, periodic: bool, spacing: Sequence[float]) -> np.ndarray:
    """(d, d) the projection on the directions in which some solid spans the cell.

    A strain e stresses the solid only by its part P e P.
    """
    if all(solid.all(axis).any() for axis in range(solid.ndim)):
        return np.eye(solid.ndim)
    ways = (_periodic if periodic else _confined)(solid)[3]
    ways = np.reshape(ways, (-1, solid.ndim)) * solid.shape * spacing
    return (np.linalg.pinv(ways) @ ways).round(12)


def _label(solid: np.ndarray) -> tuple[np.ndarray, int]:
    from scipy import ndimage  # slow to import, and a cell without voids never needs it

    return ndimage.label(solid, structure=np.ones((3,) * solid.ndim))


def _confined(solid: np.ndarray) -> Spans:
    """A piece spans a confined cell if it touches two opposite faces."""
    pieces, count = _label(solid)
    spanning: set[int] = set()
    ways = []
    for axis, way in enumerate(np.eye(solid.ndim, dtype=int)):
        across = set(np.intersect1d(pieces.take(0, axis), pieces.take(-1, axis)).tolist()) - {0}
        spanning |= across
        ways += [way] if across else []
    return pieces, sorted(spanning), count - len(spanning), ways


def _periodic(solid: np.ndarray) -> Spans:
    """A piece spans a periodic cell if it is joined to one of its own copies."""
    pieces, count = _label(np.pad(solid, (0, 1), mode="wrap"))
    # The added layer repeats the first, so a piece there is a neighbouring cell's copy.
    links: list[list[tuple[int, np.ndarray]]] = [[] for _ in range(count + 1)]
    for axis in range(solid.ndim):
        shift = np.eye(solid.ndim, dtype=int)[axis]
        pairs = pieces.take(-1, axis).astype(np.int64) * (count + 1) + pieces.take(0, axis)
        for pair in np.unique(pairs[pairs > 0]).tolist():
            last, first = divmod(pair, count + 1)
            links[last].append((first, shift))
            links[first].append((last, -shift))

    offsets: dict[int, np.ndarray] = {}
    spanning, islands, ways = [], 0, []
    for start in range(1, count + 1):
        if start in offsets:
            continue
        offsets[start], joined, spans = np.zeros(solid.ndim, int), [start], False
        for piece in joined:
            for other, shift in links[piece]:
                if other not in offsets:
                    offsets[other] = offsets[piece] + shift
                    joined.append(other)
                if (way := offsets[piece] + shift - offsets[other]).any():
                    spans = True
                    ways.append(way)
        spanning += joined if spans else []
        islands += not spans
    return pieces[(slice(-1),) * solid.ndim], spanning, islands, ways
