"""The DOLFINx solver: its mesh, function spaces and UFL assembly, dolfinx_mpc's periodic
constraints, and PETSc's factorisations and multigrid.
"""
