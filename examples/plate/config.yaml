# The material of plate.py: ceramic particles in aluminium. Stresses are in MPa.
studies:
  composite:
    cell:
      microstructure: {generator: spheres, shape: [16, 16, 16], fraction: 0.2, radius: 3.5}
      phases:
        0: {law: j2, young: 70000, poisson: 0.33, yield_stress: 200, hardening: 2000}
        1: {law: elastic, young: 400000, poisson: 0.17}
      kinematics: small
    loading: {components: all, limit: 0.02, increments: 6}
    samples: {train: 100, test: 10, unlike: 1}
    models:
      plastic: {type: plastic}
