"""Validated settings, sweeps and stage keys. Imports nothing heavy."""
