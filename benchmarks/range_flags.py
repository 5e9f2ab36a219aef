"""How often the range flags paths that it should, and should not.

    python benchmarks/range_flags.py

Only strains and times matter, so nothing is solved or trained. Each figure is the share, in %, of
500 paths: 50 for each of 10 training sets.
"""

import numpy as np
from pydantic import TypeAdapter

from rvefactory import loading
from rvefactory.config.loading import Loading, unlike
from rvefactory.surrogates.paths.ranges import Gauge, Range

LOADINGS = {
    "default walks": {},
    "six components": {"components": "all"},
    "a limit for each component": {"limit": {"xx": 0.01, "yy": 0.04, "xy": 0.04}},
    "smooth, six components": {"type": "smooth", "components": "all"},
    "rates over three decades, and holds": [
        {"rate": [1e-3, 1], "weight": 3},
        {"type": "relaxation", "hold": [1, 100], "rate": [1e-3, 1]},
    ],
}


def draw(settings, count, *seed):
    return [loading.build(settings, np.random.default_rng([*seed, n])) for n in range(count)]


def flagged(settings, count, seed):
    walks = draw(settings, count, seed, 0)
    components = np.flatnonzero(walks[0].strain.any(axis=0)).tolist()
    gauge = Gauge(
        Range.from_walks(walks, components), np.ones(6, bool), True, isinstance(settings, tuple)
    )
    held_out, ramps = (draw(s, 50, seed, 1) for s in (settings, unlike(settings)["proportional"]))
    doubled = [loading.LoadPath(2 * path.time, 2 * path.strain) for path in held_out]
    return [
        np.mean([gauge.along(path).max() > 1 for path in paths])
        for paths in (held_out, ramps, doubled)
    ]


if __name__ == "__main__":
    print("| Loading | Training walks | Unseen walks | Ramps to the limit | Walks twice as large |")
    print("|---|---|---|---|---|")
    for name, given in LOADINGS.items():
        settings = TypeAdapter(Loading).validate_python(given)
        for count in (10, 30, 100):
            shares = np.mean([flagged(settings, count, seed) for seed in range(10)], axis=0)
            print(f"| {name} | {count} | " + " | ".join(f"{100 * s:.1f}" for s in shares) + " |")
