"""Linear 2-D cells, solved on a quadtree of polygonal hybrid stress elements."""

from rvefactory.quadtree.solver import stiffness, stress_field

__all__ = ["stiffness", "stress_field"]
