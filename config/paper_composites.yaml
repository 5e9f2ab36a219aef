# yaml-language-server: $schema=schema.json
# Ge and Tagarielli, Scientific Reports 11 (2021), doi 10.1038/s41598-021-94957-0.
# docs/paper-composites.md has the results. Stresses are in MPa and times in seconds.
# `points` is the paper's phi. Add values to the sweeps for finer curves.
studies:
  hyperelastic: # Eq. 12, Figs. 4 and 5
    cell:
      microstructure: &cube {shape: [10, 10, 10]}
      phases:
        0: {law: neo_hookean, young: &random_young {mean: 3000, kappa: 2}, poisson: 0.45}
    loading: {type: random_walk, increments: 10}
    samples: &samples {train: 100, test: 20, unlike: 3}
    models:
      network: {type: paper_hyperelastic, epochs: &epochs 3000}
    sweep: &by_young
      cell.phases.0.young.kappa: [0, 1, 2]
      models.*.points: &sizes [2000, 5000]

  viscoelastic_1: # Eq. 15, Figs. 6 and 8a. The Prony constants are ours.
    cell:
      microstructure: *cube
      phases:
        0: {law: prony, young: *random_young, poisson: 0.45, terms: [{g: 0.5, tau: 1}]}
    loading: &timed {type: random_walk, rate: [1e-3, 1], increments: 10}
    samples: *samples
    models: &viscoelastic
      network: {type: paper_viscoelastic, epochs: *epochs}
    sweep: *by_young

  viscoelastic_3: # Figs. 7 and 8b
    cell:
      microstructure: *cube
      phases:
        0:
          law: prony
          young: *random_young
          poisson: 0.45
          terms: [{g: 0.25, tau: 0.1}, {g: 0.25, tau: 1}, {g: 0.25, tau: 10}]
    loading: *timed
    samples: *samples
    models: *viscoelastic
    sweep: *by_young

  plastic_modulus: # Eqs. 17 to 25, Figs. 3 and 9 to 13
    cell:
      microstructure: *cube
      phases:
        0: {law: j2, young: *random_young, poisson: 0.45, yield_stress: 50, hardening: 1000}
    # Half of a balanced draw is elastic, and at kappa 2 only a tenth of the increments are.
    loading: &fine {type: random_walk, increments: 32}
    samples: *samples
    models: &plastic
      I: {type: paper_plastic_1, epochs: *epochs}
      II: {type: paper_plastic_2, epochs: *epochs}
      III: {type: paper_plastic_3, epochs: *epochs}
    sweep:
      cell.phases.0.young.kappa: [0, 1, 2]
      models.*.points: [2000, 4000] # for 5000, raise increments to 40

  plastic_yield: # Appendix B
    cell:
      microstructure: *cube
      phases:
        0: {law: j2, young: 3000, poisson: 0.45, yield_stress: {mean: 50, kappa: 2}, hardening: 1000}
    loading: *fine
    samples: *samples
    models: *plastic
    sweep:
      cell.phases.0.yield_stress.kappa: [1, 2] # at 0 it is the cell above
      models.*.points: *sizes
