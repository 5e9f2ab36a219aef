from functools import cache, partial

import pytest
from paths.materials import data_set, j2, neo_hookean, prony, trained

TWO_PHASES = partial(j2, strengths=(25.0, 70.0))
CASES = {
    "hyperelastic": (neo_hookean, {"components": "all"}, {"epochs": 6, "degree": 4}),
    "viscoelastic": (prony, {"components": "all", "rate": [1e-3, 1]}, {"epochs": 15}),
    "plastic": (TWO_PHASES, {"components": "all"}, {"epochs": 20, "points": 4}),
    "recurrent": (TWO_PHASES, {"step": [0.4, 0.5]}, {"epochs": 80, "width": 16}),
}


@pytest.fixture(scope="session")
def case():
    """By model type: a trained model, and test walks of its material."""

    @cache
    def make(kind):
        law, loading, settings = CASES[kind]
        model = trained(data_set(law, 30, **loading), type=kind, **settings)
        return model, data_set(law, 4, seed=1, **loading)

    return make
