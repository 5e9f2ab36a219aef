"""The voxel solver: one trilinear element for each voxel, and no matrix."""
