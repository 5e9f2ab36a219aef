# The material of plate.py: ceramic particles in aluminium. Stresses are in MPa.
studies:
  composite:
    cell:
      microstructure: {generator: spheres, shape: [24, 24, 24], fraction: 0.2, radius: 4.5}
      phases:
        0: {law: j2, young: 70000, poisson: 0.33, yield_stress: 200, hardening: 2000}
        1: {law: elastic, young: 400000, poisson: 0.17}
      kinematics: small
    loading:
      - {type: random_walk, components: all, limit: 0.015, increments: 8}
      # A random walk builds up pressure, and a structure with free surfaces does not.
      - &free_surface
        {type: cyclic, components: plane, stress: {xx: 0}, limit: 0.012, cycles: 1, ratio: 0, weight: 0.5}
      - {<<: *free_surface, stress: {yy: 0}}
    samples: {train: 100, test: 10, unlike: 0}
    models:
      plastic: {type: plastic, points: 16, epochs: 60, iterations: 2}
