"""From tallies to the table that users see: intervals, p-values, and why a figure is missing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from fastgof._batch.adjust import adjusted
from fastgof._batch.plan import Plan
from fastgof._batch.segment_keys import Segments
from fastgof._data.columns import Mask
from fastgof._data.options import normal_quantile
from fastgof._kernels import segments as field
from fastgof._measures.auc_interval import FEW, auc_limits
from fastgof._measures.recalibration import oe_limits

Values = dict[str, Any]

WILDEST_SLOPE_ERROR = 5.0  # beyond it, the interval spans every slope that could be of interest


def build_table(segments: Segments, tallies: NDArray[np.float64], plan: Plan) -> Any:
    import pandas as pd

    count = len(plan.scores)
    lines = _Lines(tallies, plan)
    columns: Values = {
        "score": list(plan.scores) * len(tallies),
        "n": lines.n.astype(np.int64),
        "events": lines.events.astype(np.int64),
        "dropped": segments.dropped.repeat(count),
    }
    with np.errstate(all="ignore"):  # a thin segment gives NaN, which its status explains
        for measure in plan.measures:
            columns |= getattr(lines, measure)()
    columns["status"] = lines.status()
    keys = {
        f"by_{name}" if name in columns else name: labels.repeat(count)
        for name, labels in zip(plan.by, segments.keys, strict=True)
    }
    return pd.DataFrame(keys | columns)


class _Lines:
    """A line for each segment and score, and a method for each measure's columns."""

    def __init__(self, tallies: NDArray[np.float64], plan: Plan) -> None:
        self.plan, self.z = plan, normal_quantile(plan.confidence_level)
        self.fields = tallies.reshape(-1, field.FIELDS).T
        self.n, self.events = np.nan_to_num(self.fields[[field.N, field.EVENTS]])
        self.others = self.n - self.events
        self.both = (self.events > 0) & (self.others > 0)
        self.reasons: dict[str, Mask] = {"no subjects": self.n == 0}
        if {"auc", "auc_diff", "slope"} & set(plan.measures):
            self.reasons["no events"] = (self.events == 0) & (self.n > 0)
            self.reasons["no non-events"] = (self.others == 0) & (self.n > 0)

    def oe_ratio(self) -> Values:
        expected = self.fields[field.EXPECTED]
        self.reasons["no O/E: no events are expected"] = (expected == 0) & (self.n > 0)
        expected = np.where(expected > 0, expected, np.nan)
        value, _, low, high = oe_limits(self.n, self.events, expected, self.plan.confidence_level)
        return _estimate("oe_ratio", value, low, high)

    def auc(self) -> Values:
        value, reach = self.fields[field.AUC], self.z * np.sqrt(self.fields[field.AUC_VARIANCE])
        usual = value - reach, value + reach
        return _estimate("auc", value, *auc_limits(value, usual, self.events, self.others, self.z))

    def slope(self) -> Values:
        value, se = self.fields[field.SLOPE], np.sqrt(self.fields[field.SLOPE_VARIANCE])
        wild = se > WILDEST_SLOPE_ERROR
        self.reasons["no slope: the scores are constant or do not overlap"] = self.both & np.isnan(
            value
        )
        self.reasons["no slope: too little data"] = wild
        value = np.where(wild, np.nan, value)
        return _estimate("slope", value, value - self.z * se, value + self.z * se)

    def brier(self) -> Values:
        return {"brier": self.fields[field.SQUARES] / self.n}

    def hl(self) -> Values:
        statistic, groups, df, simulated = self.fields[field.STATISTIC :]
        pvalue_chi2 = chdtrc(df, statistic)
        pvalue = np.where(np.isnan(simulated), pvalue_chi2, simulated)
        ungraded = (self.fields[field.VARIANCE] == 0) & (self.n > 0)
        self.reasons |= {
            "no HL: the scores are all 0 or 1": ungraded,
            "no HL: too large for Paul's rule": np.isnan(groups) & ~ungraded & (self.n > 0),
            "no HL: too few distinct scores": np.isnan(df) & ~np.isnan(groups),
            "an outcome had probability 0": statistic == np.inf,
        }
        samples = np.array([None, "development", "validation"])
        return {
            "hl_statistic": statistic,
            "hl_df": df,
            "hl_pvalue": pvalue,
            "hl_pvalue_adjusted": self._adjusted(pvalue),
            "hl_pvalue_chi2": pvalue_chi2,
            "hl_sample": samples[(df < groups) + 2 * (df == groups)],
        }

    def auc_diff(self) -> Values:
        aucs = self.fields[field.AUC].reshape(-1, len(self.plan.scores))
        gaps = aucs - aucs[:, :1]
        gaps[:, 0] = np.nan
        value, se = gaps.ravel(), np.sqrt(self.fields[field.DIFFERENCE_VARIANCE])
        thin = np.minimum(self.events, self.others) < FEW
        self.reasons[f"no AUC test: under {FEW} of an outcome"] = thin & ~np.isnan(value)
        pvalue = np.where(thin, np.nan, chdtrc(1, np.where(value == 0, 0, value / se) ** 2))
        return _estimate("auc_diff", value, value - self.z * se, value + self.z * se) | {
            "auc_diff_pvalue": pvalue,
            "auc_diff_pvalue_adjusted": self._adjusted(pvalue),
        }

    def status(self) -> NDArray[Any]:
        patterns = sum(
            mask.astype(np.int64) << bit for bit, mask in enumerate(self.reasons.values())
        )
        distinct, which = np.unique(patterns, return_inverse=True)
        texts = [
            "; ".join(text for bit, text in enumerate(self.reasons) if pattern >> bit & 1) or "ok"
            for pattern in distinct.tolist()
        ]
        return np.array(texts, object)[which]

    def _adjusted(self, pvalues: NDArray[np.float64]) -> NDArray[np.float64]:
        """Each score's segments are one family of tests."""
        families = pvalues.reshape(-1, len(self.plan.scores)).T
        return np.transpose([adjusted(family, self.plan.adjust) for family in families]).ravel()


def _estimate(name: str, value: Any, low: Any, high: Any) -> Values:
    return {name: value, f"{name}_low": low, f"{name}_high": high}
