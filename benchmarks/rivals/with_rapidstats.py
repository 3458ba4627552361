import rapidstats

NAME = "rapidstats"


def auc(case):
    if case.outcome == "text":
        return lambda: rapidstats.metrics.roc_auc(case.y == "dead", case.p)
    return lambda: rapidstats.metrics.roc_auc(case.y, case.p, case.weights)


def auc_bootstrap(case):
    def call():
        low, _, high = rapidstats.Bootstrap(1000, seed=0).roc_auc(case.y, case.p)
        return low, high

    return call
