"""Validated settings and sweeps. Imports nothing heavy."""
