# What a training job on a GPU node needs. `RVEFACTORY_ENV=cuda envs/run` builds it.
# Python must stay at the version of cpu.yaml: stage keys hash its syntax trees.
channels:
  - conda-forge
dependencies:
  - python=3.12.13
  - pip=26.2.1
  - pip:
      - torch==2.13.0 # built for CUDA 13; docs/cluster.md has the builds for older drivers and cards
      - numpy==2.5.4
      - numba==0.68.0
      - scipy==1.18.1
      - pandas==3.0.6
      - h5py==3.16.0
      - safetensors==0.8.0
      - pillow==12.3.0
      - tifffile==2026.9.20
      - imagecodecs==2027.1.1
      - simpleitk==2.6.0
      - filelock==4.2.0
      - pydantic==2.14.4
      - pyyaml==6.0.5
      - typer==0.35.0
      - rich==15.0.0
