"""Symmetric tensors as numpy rows of six components, and conversions between their forms."""

from typing import Any

import numpy as np

from rvefactory.tensors.components import AXES, ENGINEERING

MANDEL = np.sqrt(ENGINEERING)
"""Scales a tensor's six components so that their length is its norm."""
TRACE = np.array([1.0, 1, 1, 0, 0, 0])
DEVIATOR = np.eye(6) - np.outer(TRACE, TRACE) / 3


def for_tensor_strain(stiffness: Any) -> np.ndarray:
    """The matrix that takes tensor strain to stress, from one for engineering shear."""
    return np.asarray(stiffness) * MANDEL**2


def as_matrix(components: np.ndarray) -> np.ndarray:
    """(..., 3, 3) symmetric tensors from their (..., 6) components."""
    return components[..., [[0, 3, 4], [3, 1, 5], [4, 5, 2]]]


def turned(stress: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """R stress R^T (..., n, 6), with F = R U. The transposed gradients turn it back."""
    left, _, right = np.linalg.svd(gradient)
    rotation = left @ right
    return (rotation @ as_matrix(stress) @ rotation.mT)[..., *np.transpose(AXES)]


def log_stretch(gradient: np.ndarray) -> np.ndarray:
    """ln U (n, 6) of deformation gradients F = R U (n, 3, 3)."""
    squares, axes = np.linalg.eigh(gradient.mT @ gradient)
    tensor = (axes * np.log(squares)[:, None] / 2) @ axes.mT
    return tensor[:, *np.transpose(AXES)]
