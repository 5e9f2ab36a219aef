"""Products of the gradient matrix with all components of a field at once.

`values` (points, nodes, d) holds dN/dx_j for the `columns` (points, nodes) of each point.
"""

import numpy as np

from rvefactory.compiling.cache import compiled

SIGNATURE = "void(f8[:,:,::1], u4[:,::1], f8[:,::1], f8[:,:,::1])"


@compiled(SIGNATURE)
def multiply(values: np.ndarray, columns: np.ndarray, w: np.ndarray, gradient: np.ndarray) -> None:
    """gradient[point, j, i] = dw_i / dx_j"""
    last = values.shape[2] - 1  # in 2-D, z repeats y: registers are faster than loops
    for point in range(len(columns)):
        xx = xy = xz = yx = yy = yz = zx = zy = zz = 0.0
        for k in range(columns.shape[1]):
            node = columns[point, k]
            x, y, z = w[node, 0], w[node, 1], w[node, last]
            a, b, c = values[point, k, 0], values[point, k, 1], values[point, k, last]
            xx, xy, xz = xx + a * x, xy + a * y, xz + a * z
            yx, yy, yz = yx + b * x, yy + b * y, yz + b * z
            zx, zy, zz = zx + c * x, zy + c * y, zz + c * z
        out = gradient[point]
        out[0, 0], out[0, 1], out[0, last] = xx, xy, xz
        out[1, 0], out[1, 1], out[1, last] = yx, yy, yz
        out[last, 0], out[last, 1], out[last, last] = zx, zy, zz


@compiled(SIGNATURE)
def multiply_transposed(
    values: np.ndarray, columns: np.ndarray, force: np.ndarray, stress: np.ndarray
) -> None:
    """force[node, i] += stress[point, j, i] dN / dx_j"""
    for point in range(len(columns)):
        s = stress[point]
        xx, xy, yx, yy = s[0, 0], s[0, 1], s[1, 0], s[1, 1]
        if values.shape[2] == 2:
            for k in range(columns.shape[1]):
                node, a, b = columns[point, k], values[point, k, 0], values[point, k, 1]
                force[node, 0] += a * xx + b * yx
                force[node, 1] += a * xy + b * yy
            continue
        xz, yz, zx, zy, zz = s[0, 2], s[1, 2], s[2, 0], s[2, 1], s[2, 2]
        for k in range(columns.shape[1]):
            node = columns[point, k]
            a, b, c = values[point, k, 0], values[point, k, 1], values[point, k, 2]
            force[node, 0] += a * xx + b * yx + c * zx
            force[node, 1] += a * xy + b * yy + c * zy
            force[node, 2] += a * xz + b * yz + c * zz
