from scipy import stats

NAME = "SciPy"


def ks(case):
    """With its quickest p-value, which it cannot leave out."""
    return lambda: stats.ks_2samp(case.p[case.y == 1], case.p[case.y == 0], method="asymp")[0]
