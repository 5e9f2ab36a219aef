# yaml-language-server: $schema=schema.json
# A campaign for a cluster: snakemake --profile slurm --configfile config/campaign.yaml
# DOLFINx solves the two studies that have `mesh`, and rechecks a share of the two that have voxels.
studies:
  plastic:
    cell:
      microstructure: {shape: [16, 16, 16]}
      phases:
        0: {law: j2, young: {mean: 3000, kappa: 2}, poisson: 0.45, yield_stress: 50, hardening: 1000}
    loading: {type: random_walk, components: all}
    samples: {train: 1900, test: 100}
    models:
      surrogate: {type: plastic}

  porous:
    cell:
      microstructure: {generator: circles, shape: [128, 128], count: [1, 12]}
      phases:
        0: {law: elastic, young: 16, poisson: 0.22}
        1: void
      solver: quadtree
    samples: {train: 19000, test: 1000}
    recheck: 0.005
    models:
      surrogate: {type: stiffness}

  fibres:
    cell:
      microstructure: {generator: circles, shape: [64, 64], fraction: 0.4, radius: 8, periodic: true}
      mesh: {size: 6}
      phases:
        0: {law: j2, young: 3000, poisson: 0.35, yield_stress: 50, hardening: 1000}
        1: {law: elastic, young: 70000, poisson: 0.2}
      plane: strain
      kinematics: small
    loading: {type: random_walk, components: plane, limit: 0.02}
    samples: {train: 180, test: 20}
    models:
      surrogate: {type: plastic}
    resources: {ranks_per_sample: 2}

  plates:
    cell:
      microstructure: {generator: circles, shape: [128, 128], count: [1, 12]}
      mesh: {size: 12}
      phases:
        0: {law: elastic, young: 16, poisson: 0.22}
        1: void
    samples: {train: 4750, test: 250}
    models:
      surrogate: {type: stiffness}
