"""Bilinear elements on every pixel, solved by CHOLMOD: the textbook answer to a 2-D cell."""

import numpy as np
from scipy import sparse
from sksparse.cholmod import cho_factor

CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


def strain_matrices(spacing):
    """B at the four Gauss points, (4, 3, 8)."""
    signs = 2 * CORNERS - 1
    matrices = np.zeros((4, 3, 8))
    for matrix, point in zip(matrices, signs / np.sqrt(3), strict=True):
        dx, dy = (signs * (1 + signs[:, ::-1] * point[::-1]) / 2 / spacing).T
        matrix[0, ::2] = matrix[2, 1::2] = dx
        matrix[1, 1::2] = matrix[2, ::2] = dy
    return matrices


def pixel_stiffness(cell, loads=((0, 1), (2,))):
    """Each group of `loads` costs a confined cell one factorisation."""
    shape = np.array(cell.labels.shape)
    lattice = shape if cell.periodic else shape + 1
    gradients = strain_matrices(np.array(cell.spacing))
    pixels, blocks, couplings, voigt = [], [], [], np.zeros((3, 3))
    for material, elastic in zip(cell.materials, cell.elastic_matrices(), strict=True):
        count = len(material.elements)
        pixels.append(np.column_stack(np.unravel_index(material.elements, shape)))
        block = np.einsum("qai,...ab,qbj->...ij", gradients, elastic, gradients) / 4
        blocks.append(np.broadcast_to(block, (count, 8, 8)))
        couplings.append(np.broadcast_to(gradients.mean(axis=0).T @ elastic, (count, 8, 3)))
        voigt += np.broadcast_to(elastic, (count, 3, 3)).sum(axis=0)
    places = ((np.concatenate(pixels)[:, None] + CORNERS) % lattice) @ (lattice[1], 1)
    used = np.zeros(lattice.prod(), bool)
    used[places] = True
    nodes = (np.cumsum(used) - 1)[places]
    dofs = (2 * nodes[..., None] + (0, 1)).reshape(-1, 8).astype(np.int32)
    entries = np.repeat(dofs, 8, axis=1).ravel(), np.tile(dofs, 8).ravel()
    matrix = sparse.csc_array((np.concatenate(blocks).ravel(), entries))
    couplings = np.concatenate(couplings).reshape(-1, 3)
    forces = np.column_stack([np.bincount(dofs.ravel(), column) for column in couplings.T])

    on_wall = np.column_stack(np.divmod(np.flatnonzero(used), lattice[1])) % shape == 0
    result = np.zeros((3, 3))
    for group in [(0, 1, 2)] if cell.periodic else loads:
        free = np.flatnonzero(~on_wall[:, :: -1 if group == (2,) else 1] | cell.periodic)
        reduced = matrix if cell.periodic else matrix[:, free][free]
        factor = cho_factor(reduced, beta=1e-12 * matrix.diagonal().max(), order="amd")
        load = forces[np.ix_(free, group)]
        result[np.ix_(group, group)] = voigt[np.ix_(group, group)] - load.T @ factor.solve(load)
    return result / cell.labels.size
