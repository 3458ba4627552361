"""Every measure that runs on a stack, by the name that `simulate` and `assess_batch` know it by.

A test has the name of its public function, and takes the same options.
"""

from fastgof._measures.auc_interval import Auc
from fastgof._measures.belt import Belt
from fastgof._measures.compare_auc import AucDifference
from fastgof._measures.counts import Expected, Jeffreys, OeTest
from fastgof._measures.discrimination import AveragePrecision, Ks
from fastgof._measures.grouped_tests import GeneralizedHl, PigeonHeyse
from fastgof._measures.hl import Hl
from fastgof._measures.large_sample import LargeSample
from fastgof._measures.losses import Ici, LogLoss
from fastgof._measures.measure import Measure
from fastgof._measures.nested_tests import LikelihoodRatio, Score, Wald
from fastgof._measures.osius_rojek import OsiusRojek
from fastgof._measures.pattern_tests import Deviance, Pearson
from fastgof._measures.pseudo_r2 import PseudoR2s
from fastgof._measures.recalibration import (
    Brier,
    Intercept,
    InTheLarge,
    OeRatio,
    Slope,
    Unreliability,
)
from fastgof._measures.score_tests import InformationMatrix, Link, Stukel, SumOfSquares
from fastgof._measures.validation_tests import Kuiper, Spiegelhalter
from fastgof._measures.verdict import Verdict

MEASURES: dict[str, type[Measure]] = {
    "expected": Expected,
    "verdict": Verdict,
    "oe_ratio": OeRatio,
    "oe": OeTest,
    "jeffreys": Jeffreys,
    "auc": Auc,
    "ks": Ks,
    "average_precision": AveragePrecision,
    "in_the_large": InTheLarge,
    "intercept": Intercept,
    "slope": Slope,
    "brier": Brier,
    "log_loss": LogLoss,
    "ici": Ici,
    "pseudo_r2": PseudoR2s,
    "hosmer_lemeshow": Hl,
    "auc_diff": AucDifference,
    "calibration_belt": Belt,
    "deviance_test": Deviance,
    "generalized_hl_test": GeneralizedHl,
    "information_matrix_test": InformationMatrix,
    "kuiper_test": Kuiper,
    "large_sample_test": LargeSample,
    "likelihood_ratio_test": LikelihoodRatio,
    "link_test": Link,
    "osius_rojek_test": OsiusRojek,
    "pearson_test": Pearson,
    "pigeon_heyse_test": PigeonHeyse,
    "score_test": Score,
    "spiegelhalter_test": Spiegelhalter,
    "stukel_test": Stukel,
    "sum_of_squares_test": SumOfSquares,
    "unreliability": Unreliability,
    "wald_test": Wald,
}
