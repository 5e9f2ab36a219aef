# yaml-language-server: $schema=schema.json
# "A deep learning based prediction model for effective elastic properties of porous materials",
# Scientific Reports (2025), beside our default model. docs/paper-porous.md has the results.
# Moduli are in GPa, and lengths in pixels.
studies:
  # Fig. 3: nine pores of radius 0.15 mm in a plate of 2 x 2 mm, solved by both solvers.
  nine_pores:
    cell:
      microstructure: {generator: circles, shape: [256, 256], count: 9, radius: 19.2}
      phases:
        0: {law: elastic, young: 160, poisson: 0.22}
        1: void
      solver: quadtree
    samples: {train: 1}
    recheck: 1

  circles:
    cell: &plate
      microstructure: &circles {generator: circles, count: [1, 15], radius: [8, 22]}
      phases:
        0: {law: elastic, young: 16, poisson: 0.22}
        1: void
      boundary: confined
      solver: quadtree
    samples: {train: 800, test: 200}
    tests: &tests
      irregular:
        samples: 200
        microstructure: &irregular {generator: irregular, count: [1, 15], radius: [8, 22]}
    models:
      # The paper trains for 1000 epochs, on a GPU. That is the default: drop `epochs` to do so.
      paper: {type: paper_cnn, epochs: 30}
      ours: {type: stiffness}
      # Fig. 9: other optimisers and learning rates, beside the first epochs of `paper`.
      sgd: {type: paper_cnn, outputs: [young], epochs: 10, optimiser: sgd}
      rmsprop: {type: paper_cnn, outputs: [young], epochs: 10, optimiser: rmsprop}
      adam_fast: {type: paper_cnn, outputs: [young], epochs: 10, learning_rate: 1e-3}
      adam_slow: {type: paper_cnn, outputs: [young], epochs: 10, learning_rate: 1e-4}

  mixed:
    cell:
      <<: *plate
      microstructure:
        mix:
          - *circles
          - {generator: ellipses, count: [1, 15], radius: [8, 22]}
          - *irregular
    samples: {train: 800, test: 200}
    tests: *tests
    models:
      ours: {type: stiffness}
