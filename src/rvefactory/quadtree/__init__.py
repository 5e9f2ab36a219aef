"""Linear 2-D cells, solved on a quadtree of polygonal hybrid stress elements."""

from rvefactory.quadtree.solver import illustrate, stiffness, stress_field

__all__ = ["illustrate", "stiffness", "stress_field"]
