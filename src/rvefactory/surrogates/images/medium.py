"""The phases of a study, their mixtures and their bounds."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

_TRACE_OF_VOID = 1e-5
"""A void fraction below this is round-off."""


def constant(module: nn.Module, name: str, value: ArrayLike) -> None:
    """Give a module a tensor that follows from its settings, and so is not stored."""
    tensor = torch.tensor(np.ascontiguousarray(value), dtype=torch.float32)
    module.register_buffer(name, tensor, persistent=False)


def inverse(matrices: Tensor) -> Tensor:
    """Of positive definite (m, m, ...), by Gauss-Jordan steps: ONNX has no inverse of its own."""
    size = matrices.shape[0]
    identity = torch.eye(size, device=matrices.device).reshape(
        size, size, *[1] * (matrices.ndim - 2)
    )
    rows = torch.cat([matrices, identity.expand_as(matrices)], dim=1)
    for i in range(size):
        pivot_row = rows[i] / rows[i, i]
        rows = rows * (1 - identity[i, :, None])
        rows = rows - (rows[:, i] - identity[i])[:, None] * pivot_row
    return rows[:, size:]


class Medium(nn.Module):
    """Stiffness is measured in `unit`, and against a reference: the solids' orthotropic mean.

    With `root` the square root of the reference, a field of strain is root @ strain, and a phase's
    `relative` stiffness is root^-1 @ stiffness @ root^-1.
    """

    root: Tensor
    relative: Tensor
    compliance: Tensor
    strength: Tensor
    """(solids,) one number for each one's stiffness, at most 1."""
    is_shear: Tensor
    normal_pairs: Tensor
    couplings: Tensor
    """(m, m) the entries of the effective stiffness that the boundary conditions allow."""

    def __init__(self, phases: np.ndarray, periodic: bool) -> None:
        super().__init__()
        self.periodic = periodic
        self.solids = np.flatnonzero(phases.any(axis=(1, 2))).tolist()
        self.unit = float(phases.max())
        solids = phases[self.solids] / self.unit
        identity = np.eye(solids.shape[1])
        is_normal = np.arange(len(identity)) < (2 if len(identity) == 3 else 3)
        normal_pairs = np.outer(is_normal, is_normal) * (1 - identity)
        orthotropic = identity + normal_pairs
        values, vectors = np.linalg.eigh(solids.mean(axis=0) * orthotropic)
        root = vectors * np.sqrt(values) @ vectors.T
        relative = np.linalg.inv(root) @ solids @ np.linalg.inv(root)
        # A porous solid needs one number for each cell, where a mixture needs a matrix.
        self.is_scalar = len(solids) == 1 and np.allclose(relative, identity)
        # Rollers let a solid that couples stretch and shear fall below its Reuss bound.
        self.has_lower_bound = periodic or np.allclose(solids * orthotropic, solids)
        strength = np.trace(relative, axis1=1, axis2=2)
        constant(self, "root", root)
        constant(self, "relative", relative)
        constant(self, "compliance", np.linalg.inv(relative))
        constant(self, "strength", strength / strength.max())
        constant(self, "is_shear", ~is_normal)
        constant(self, "normal_pairs", normal_pairs)
        constant(self, "couplings", np.ones_like(identity) if periodic else orthotropic)

    def mix(self, fractions: Tensor, retained: Tensor) -> Tensor:
        """Reuss + retained (Voigt - Reuss), as (images, cells) or (m, m, images, cells)."""
        if self.is_scalar:
            return fractions[:, 0] * retained
        reuss, voigt = self._bounds(fractions)
        return reuss + retained * (voigt - reuss)

    def bounds(self, fractions: Tensor) -> tuple[Tensor, Tensor]:
        """The Reuss and Voigt bounds (images, m, m) for (images, solids) volume fractions."""
        reuss, voigt = (
            self.root @ bound.permute(2, 0, 1) @ self.root * self.couplings
            for bound in self._bounds(fractions)
        )
        return reuss * self.has_lower_bound, voigt

    def _bounds(self, fractions: Tensor) -> tuple[Tensor, Tensor]:
        """(m, m, images, ...) relative to the reference, for (images, solids, ...)."""
        voigt = torch.tensordot(self.relative, fractions, dims=([0], [1]))
        compliance = torch.tensordot(self.compliance, fractions, dims=([0], [1]))
        is_solid = fractions.sum(dim=1) > 1 - _TRACE_OF_VOID
        # The added solid keeps a cell that is all void invertible.
        spare = torch.tensordot(self.compliance[0], (~is_solid).float(), dims=0)
        return inverse(compliance + spare) * is_solid, voigt
