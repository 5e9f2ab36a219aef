# The default image model away from the paper's plates: real rock, and three dimensions.
studies:
  rock:
    cell:
      microstructure:
        file: ../../../shared/reference/rock/berea_slice200.png
        crops: [96, 96]
        test_share: 0.35
      phases:
        0: {law: elastic, young: 16, poisson: 0.22}
        255: void
      boundary: confined
      solver: quadtree
    samples: {train: 150, test: 100}
    models:
      ours: {type: stiffness}

  spheres:
    cell:
      microstructure: {generator: spheres, shape: [24, 24, 24], fraction: [0.03, 0.3], radius: [3, 6]}
      phases:
        0: {law: elastic, young: 16, poisson: 0.22}
        1: void
    samples: {train: 60, test: 20}
    models:
      ours: {type: stiffness}
