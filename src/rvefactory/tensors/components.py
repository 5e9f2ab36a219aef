"""The order of tensor components, everywhere in the product."""

NAMES = ("xx", "yy", "zz", "xy", "xz", "yz")
AXES = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))
ENGINEERING = (1, 1, 1, 2, 2, 2)
"""Takes tensor strain to engineering strain."""
IN_PLANE = (0, 1, 3)
"""Where xx, yy and xy, the components of a 2-D cell, stand among the six."""
