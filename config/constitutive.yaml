# yaml-language-server: $schema=schema.json
# The default path models on the composites paper's hardest cells: kappa 2, finite strain.
# docs/surrogates.md has the results. Stresses are in MPa and times in seconds.
studies:
  hyperelastic:
    cell:
      microstructure: &cube {shape: [10, 10, 10]}
      phases:
        0: {law: neo_hookean, young: &young {mean: 3000, kappa: 2}, poisson: 0.45}
    loading: {type: random_walk}
    samples: &samples {train: 100, test: 20}
    models:
      default: {type: hyperelastic}
    seed: &seed 31

  viscoelastic_1:
    cell:
      microstructure: *cube
      phases:
        0: {law: prony, young: *young, poisson: 0.45, terms: [{g: 0.5, tau: 1}]}
    loading: &timed {type: random_walk, rate: [1e-3, 1]}
    samples: *samples
    models: &viscoelastic
      default: {type: viscoelastic}
    seed: *seed

  viscoelastic_3:
    cell:
      microstructure: *cube
      phases:
        0:
          law: prony
          young: *young
          poisson: 0.45
          terms: [{g: 0.25, tau: 0.1}, {g: 0.25, tau: 1}, {g: 0.25, tau: 10}]
    loading: *timed
    samples: *samples
    models: *viscoelastic
    seed: *seed

  plastic:
    cell: &plastic
      microstructure: *cube
      phases:
        0: {law: j2, young: *young, poisson: 0.45, yield_stress: 50, hardening: 1000}
    loading: {type: random_walk}
    samples: *samples
    models:
      default: {type: plastic}
      recurrent: {type: recurrent}
    seed: *seed

  plastic_six:
    cell: *plastic
    loading: {type: random_walk, components: all}
    samples: {train: 300, test: 20}
    models:
      default: {type: plastic}
    seed: *seed
