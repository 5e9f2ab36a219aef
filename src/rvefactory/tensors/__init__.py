"""Conventions: the order of components, and tensors of numbers, arrays or symbols."""
