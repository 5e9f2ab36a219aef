"""Writes scan.tif, a synthetic stand-in for a segmented CT scan: solid is 0, and pores are 255."""

import numpy as np
import tifffile
from scipy import ndimage

field = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(60, 72, 80)), 3.5)
tifffile.imwrite("scan.tif", np.uint8(255) * (field > np.quantile(field, 0.88)))
