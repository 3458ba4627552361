"""What each test costs in a study, in replicates of the textbook test; and the gain of two threads.

python benchmarks/replicate_costs.py [TEST ...]
"""

import sys
import time

import fastgof as fg

EIGHT = [
    "hosmer_lemeshow",
    "stukel_test",
    "osius_rojek_test",
    "sum_of_squares_test",
    "information_matrix_test",
    "link_test",
    "generalized_hl_test",
    "pigeon_heyse_test",
]
OTHERS = ["likelihood_ratio_test", "score_test", "wald_test", "large_sample_test"]
OTHERS += ["spiegelhalter_test", "kuiper_test", "pearson_test", "calibration_belt"]
ROWS = 4_000_000  # in each timing


def seconds(n, threads, **tests):
    start = time.perf_counter()
    fg.simulate("null_three", n=n, replications=ROWS // n, threads=threads, rng=1, **tests)
    return time.perf_counter() - start


def costs(n, tests):
    """The three timings take turns, so that a busy machine slows them alike."""
    turns = [
        (seconds(n, 2), seconds(n, 2, tests=tests), seconds(n, 1, tests=tests)) for _ in range(4)
    ]
    unit, two, one = map(min, zip(*turns, strict=True))
    return f"{two / unit:.1f} units, {one / two:.2f}x"


if __name__ == "__main__":
    choices = {name: [name] for name in sys.argv[1:] or EIGHT[1:] + OTHERS}
    if not sys.argv[1:]:
        choices["the default Hosmer-Lemeshow"] = ["hosmer_lemeshow_auto"]
        choices["the eight together"] = EIGHT
    print("| Test | n = 500 | n = 5,000 |\n|---|--:|--:|")
    for name, tests in choices.items():
        print(f"| {name} | {costs(500, tests)} | {costs(5000, tests)} |", flush=True)
