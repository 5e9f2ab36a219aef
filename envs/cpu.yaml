# Everything the workflow, the tests and the checks need. `envs/run` builds it.
channels:
  - conda-forge
dependencies:
  - python=3.12.13
  - pip=26.2.1
  - packaging=25.0 # Snakemake needs < 26
  # Solvers
  - fenics-dolfinx=0.11.0
  - dolfinx_mpc=0.11.0
  - mpich=5.0.1
  - mpi4py=4.1.2
  - petsc4py=3.25.4
  - numba=0.68.0
  - numpy=2.5.4
  - scipy=1.18.1
  - scikit-sparse=0.5.0
  - pyfftw=0.15.1
  - python-gmsh=4.15.2
  # Surrogates
  - pytorch-cpu=2.13.0
  - safetensors=0.8.0
  # Files and figures
  - h5py=3.16.0
  - pandas=3.0.6
  - pillow=12.3.0
  - imageio=2.38.1
  - tifffile=2026.9.20
  - matplotlib-base=3.11.2
  - jinja2=3.1.6
  - filelock=4.2.0
  # Tests only: the UMAT, and files for VTK
  - vtk-base=9.7.0
  - gfortran=16.2.0
  - pip:
      - snakemake==9.27.2
      - snakemake-executor-plugin-slurm==2.8.0
      - pygments==2.21.1
      - pydantic==2.14.4
      - pyyaml==6.0.5
      - typer==0.35.0
      - rich==15.0.0
      - rocrate==0.16.0
      - imagecodecs==2027.1.1
      - simpleitk==2.6.0
      - meshio==5.3.5
      - onnx==1.24.0
      - onnxscript==0.7.2
      - onnxruntime==1.32.0
      - hatchling==1.33.0
      - pytest==9.2.0
      - pytest-xdist==3.8.0
      - hypothesis==6.179.0
      - ruff==0.17.8
      - mypy==2.5.0
      - types-PyYAML==6.0.12.20261230
      - import-linter==2.18
      - snakefmt==2.1.0
