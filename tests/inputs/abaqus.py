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
        count, direct = len(components), sum(index < 3 for index in components)
        self.state, self.statev = np.zeros((2, depvar))
        self.stress, self.dstran = np.zeros((2, count))
        self.ddsdde, self.dfgrd1 = np.eye(count, order="F"), np.eye(3, order="F")
        self.dtime, self.pnewdt = np.ones((2, 1))
        self.jstep, unused = np.int32([1, 1, 0, 0]), np.zeros(36)
        arguments = [
            *(self.stress, self.statev, self.ddsdde, *[unused] * 8, self.dstran, unused),
            *(
                self.dtime,
                *[unused] * 5,
                *np.int32([[direct], [count - direct], [count], [depvar]]),
            ),
            *(np.array(axes, float), np.int32([6]), unused, np.eye(3), self.pnewdt, unused),
            *(np.eye(3), self.dfgrd1, *np.ones((4, 1), np.int32), self.jstep, np.int32([1])),
        ]
        self.pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in arguments]

    def __call__(self, dstran=0.0, gradient=None, time_step=0.3):
        """(STRESS, DDSDDE), after which `state` is the new one. A gradient switches NLGEOM on."""
        self.statev[:], self.dstran[:] = self.state, dstran
        self.dtime[0], self.pnewdt[0], self.jstep[2] = time_step, 1e36, gradient is not None
        if gradient is not None:
            self.dfgrd1[:] = gradient
        self.umat(*self.pointers, NAME_LENGTH)
        self.state = self.statev.copy()
        return self.stress.copy(), self.ddsdde.copy()
