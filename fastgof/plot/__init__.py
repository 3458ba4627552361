"""Pictures of results. Each function takes a result and an optional `ax`, and returns the Axes.

They need matplotlib, from the `plot` extra, and change none of its settings.
"""

from fastgof._data.extras import require

require("matplotlib", "plot")

from fastgof.plot._calibration import calibration, hosmer_lemeshow  # noqa: E402
from fastgof.plot._discrimination import decision_curve, roc  # noqa: E402
from fastgof.plot._model import influence, odds_ratios, predicted  # noqa: E402
from fastgof.plot._power import power  # noqa: E402
from fastgof.plot._segments import forest, funnel  # noqa: E402
from fastgof.plot._study import qq  # noqa: E402
from fastgof.plot._trend import trend  # noqa: E402

__all__ = [
    "calibration",
    "decision_curve",
    "forest",
    "funnel",
    "hosmer_lemeshow",
    "influence",
    "odds_ratios",
    "power",
    "predicted",
    "qq",
    "roc",
    "trend",
]
