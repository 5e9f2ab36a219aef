"""Compiling with numba: plain functions, and arithmetic that was recorded on symbols."""
