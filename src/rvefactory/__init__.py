"""A data factory for computational homogenisation."""

__version__ = "0.1.0"
