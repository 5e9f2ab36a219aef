"""The HDF5 layout, atomic writes and provenance."""
