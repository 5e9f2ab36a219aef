"""The composites paper's networks, kept as baselines."""
