# yaml-language-server: $schema=schema.json
# A campaign for a cluster: snakemake --profile slurm --configfile config/campaign.yaml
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
