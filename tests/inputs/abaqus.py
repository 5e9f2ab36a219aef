"""Compiles a UMAT with gfortran, and calls it as Abaqus/Standard would."""

import ctypes
import subprocess

import numpy as np

SOLID, PLANE_STRAIN, PLANE_STRESS = (0, 1, 2, 3, 4, 5), (0, 1, 2, 3), (0, 1, 3)
NAME_LENGTH = ctypes.c_size_t(80)


def compile_umat(source, flags=("-O0", "-fcheck=all", "-finit-real=nan")):
    library = source.with_suffix(".so")
    command = [
        "gfortran",
        "-std=f2008",
        "-shared",
        "-fPIC",
        *flags,
        source.name,
        "-o",
        library.name,
    ]
    subprocess.run(command, cwd=source.parent, check=True)
    return library


class Point:
    """One integration point of an element whose tensors have the given components."""

    def __init__(self, library, depvar, components=SOLID, axes=(1, 0, 0, 0, 1, 0)):
        self.umat = ctypes.CDLL(str(library)).umat_
        self.components, self.axes = list(components), np.array(axes, float)
        self.state = np.zeros(depvar)

    def __call__(self, dstran=None, gradient=None, time_step=0.3, commit=True):
        """(STRESS, DDSDDE). A deformation gradient switches NLGEOM on."""
        count = len(self.components)
        direct = sum(index < 3 for index in self.components)
        stress, tangent = np.zeros(count), np.zeros((count, count), order="F")
        state, self.pnewdt, unused = self.state.copy(), np.array([1e36]), np.zeros(36)
        finite = gradient is not None
        arguments = [
            *(stress, state, tangent, *[unused] * 8, np.zeros(count) + (0 if finite else dstran)),
            *(unused, np.array([time_step], float), *[unused] * 5),
            *np.int32([[direct], [count - direct], [count], [len(state)]]),
            *(self.axes, np.int32([6]), unused, np.eye(3), self.pnewdt, unused, np.eye(3)),
            np.asfortranarray(gradient if finite else np.eye(3), float),
            *(*np.ones((4, 1), np.int32), np.int32([1, 1, finite, 0]), np.int32([1])),
        ]
        self.pointers = [
            *(array.ctypes.data_as(ctypes.c_void_p) for array in arguments),
            NAME_LENGTH,
        ]
        self.umat(*self.pointers)
        if commit:
            self.state = state
        return stress, tangent
