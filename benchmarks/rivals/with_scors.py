import numpy as np
import scors

NAME = "scors"


def auc(case, max_fpr=None):
    """It takes only arrays of 0 and 1, so making those from anything else is part of the job."""
    y, p, weights = case.y, case.p, case.weights
    if case.container == "numpy" and case.outcome != "text":
        y = y.astype(np.uint8)
        return lambda: scors.roc_auc(y, p, weights=weights, max_fpr=max_fpr)

    def plain(column):
        return column if column is None or case.container == "numpy" else column.to_numpy()

    def call():
        events = y == "dead" if case.outcome == "text" else y
        return scors.roc_auc(plain(events), plain(p), weights=plain(weights), max_fpr=max_fpr)

    return call


def partial_auc(case):
    return auc(case, 0.2)


def average_precision(case):
    y = case.y.astype(np.uint8)
    return lambda: scors.average_precision(y, case.p)
