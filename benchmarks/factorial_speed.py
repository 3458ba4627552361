"""CPU time of the study in examples/factorial.toml, scaled to its 10,000 replications.

Usage: python benchmarks/factorial_speed.py [REPLICATIONS]

The scenarios are spelled out one by one, so that it also runs with release 0.1.0 on the path.
"""

import sys
import time
import tomllib
from itertools import product
from pathlib import Path

import fastgof as fg

STUDY = tomllib.loads((Path(__file__).parents[1] / "examples" / "factorial.toml").read_text())


def main():
    replications = int(sys.argv[1]) if sys.argv[1:] else STUDY["replications"]
    (given,), vary = STUDY["scenarios"], STUDY["vary"]
    scenarios = {
        f"{rate} {b}": fg.Scenario(
            given["covariates"],
            given["truth"].replace("b", str(b)),
            given["model"],
            event_rate=rate,
        )
        for rate, b in product(vary["event_rate"], vary["b"])
    }
    options = {"n": STUDY["n"], "tests": STUDY["tests"], "rng": 1, "threads": 1}
    fg.simulate(scenarios, replications=1, **options)  # which compiles
    began = time.process_time()
    fg.simulate(scenarios, replications=replications, **options)
    seconds = (time.process_time() - began) * STUDY["replications"] / replications
    print(f"{Path(fg.__file__).parent}: {seconds:,.0f} CPU-seconds")


if __name__ == "__main__":
    main()
