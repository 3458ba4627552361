"""The headline ratios from runs taken in turn, for machines whose speed drifts.

    python -m benchmarks.paired [rounds]

Each round times a job and then its yardstick. It prints the median ratio and its quartiles.
"""

import sys
import timeit
from functools import partial

import numpy as np

from benchmarks.cases import Case
from benchmarks.jobs import JOBS, LARGEST
from benchmarks.rivals import tuned_numpy

# A job, its kind of scores, and its yardstick: a job of ours, or else tuned NumPy.
PAIRS = [
    ("hosmer_lemeshow", "ordinary", None),
    ("auc", "ordinary", None),
    ("sampled_hl", "ordinary", None),
    *[("auc", scores, None) for scores in ("sorted", "40 distinct", "0.1% events")],
    *[(job, "90% one value", None) for job in ("hosmer_lemeshow", "auc")],
    ("assess", "ordinary", "clustered_assess"),
]


def main(rounds="30"):
    print(
        "| Job | Scores | Time, ms | Yardstick | Times as fast | Quartiles |\n" + "|---" * 6 + "|"
    )
    for job, scores, other in PAIRS:
        case = Case(LARGEST, scores)
        theirs = partial(JOBS[other], case) if other else getattr(tuned_numpy, job)(case)
        calls = partial(JOBS[job], case), theirs
        # The best of two, so that neither pays for memory that the other has just given back.
        times = np.array(
            [
                [min(timeit.repeat(call, number=1, repeat=2)) for call in calls]
                for _ in range(int(rounds))
            ]
        )
        low, ratio, high = np.percentile(times[:, 1] / times[:, 0], [25, 50, 75])
        ours, name = 1000 * np.median(times[:, 0]), other or tuned_numpy.NAME
        print(f"| {job} | {scores} | {ours:.0f} | {name} | {ratio:.2f} | {low:.1f} to {high:.1f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
