import numpy as np
import scors

from benchmarks.rivals import needs

NAME = "scors"


def auc(case, max_fpr=None):
    needs(case.outcome != "text")
    if case.container == "numpy":
        y = case.y.astype(np.uint8)
        return lambda: scors.roc_auc(y, case.p, weights=case.weights, max_fpr=max_fpr)
    # It takes only arrays, so a frame's columns must be converted as part of the job.
    return lambda: scors.roc_auc(case.y.to_numpy(), case.p.to_numpy(), max_fpr=max_fpr)


def partial_auc(case):
    return auc(case, 0.2)


def average_precision(case):
    y = case.y.astype(np.uint8)
    return lambda: scors.average_precision(y, case.p)
