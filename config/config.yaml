# yaml-language-server: $schema=schema.json
# Four small studies that finish in a few minutes on two cores. Each trains one of the papers'
# networks and our default model. Stresses are in MPa, but in GPa for the porous plate.
studies:
  hyperelastic:
    cell:
      microstructure: {shape: [10, 10, 10]}
      phases:
        0: {law: neo_hookean, young: {mean: 3000, kappa: 2}, poisson: 0.45}
    loading: {type: random_walk, limit: 0.1, increments: 4}
    samples: {train: 50, test: 10, unlike: 2}
    models:
      paper: {type: paper_hyperelastic, epochs: 1500, batch_size: 200}
      ours: {type: hyperelastic}

  viscoelastic:
    cell:
      microstructure: {shape: [10, 10, 10]}
      phases:
        0:
          law: prony
          young: {mean: 3000, kappa: 2}
          poisson: 0.45
          terms: [{g: 0.5, tau: 1}]
    loading: {type: random_walk, rate: [3e-3, 3e-2], increments: 5, unevenness: 2}
    samples: {train: 40, test: 10, unlike: 2}
    models:
      paper: {type: paper_viscoelastic, epochs: 400}
      ours: {type: viscoelastic, epochs: 20}

  plastic:
    cell:
      microstructure: {shape: [10, 10, 10]}
      phases:
        0: {law: j2, young: {mean: 3000, kappa: 2}, poisson: 0.45, yield_stress: 50, hardening: 1000}
    loading: {type: random_walk, increments: 10}
    samples: {train: 40, test: 10, unlike: 2}
    models:
      paper: {type: paper_plastic_2, epochs: 600}
      ours: {type: plastic, epochs: 20}

  porous:
    cell:
      microstructure: {generator: circles, shape: [64, 64], count: [1, 12], radius: [3, 8]}
      phases:
        0: {law: elastic, young: 16, poisson: 0.22}
        1: void
    samples: {train: 300, test: 60}
    models:
      paper: {type: paper_cnn, epochs: 30}
      ours: {type: stiffness, grid: 48, layers: 4, epochs: 3}
    resources: {ranks: 2, training_threads: 1}
