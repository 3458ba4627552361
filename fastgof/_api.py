"""The public names."""

from typing import TYPE_CHECKING

from fastgof._measures.archer_lemeshow import archer_lemeshow_test
from fastgof._measures.auc import auc, auc_label
from fastgof._measures.auc_interval import auc_interval
from fastgof._measures.belt import CalibrationBelt, calibration_belt
from fastgof._measures.calibration import Calibration, calibration
from fastgof._measures.compare_auc import AucComparison, compare_auc
from fastgof._measures.curves import Curve
from fastgof._measures.discrimination import average_precision, ks
from fastgof._measures.group_choice import paul_groups
from fastgof._measures.grouped_tests import generalized_hl_test, pigeon_heyse_test
from fastgof._measures.hosmer_lemeshow import HosmerLemeshow, hosmer_lemeshow
from fastgof._measures.influence import influence
from fastgof._measures.large_sample import LargeSampleTest, large_sample_test
from fastgof._measures.model_summaries import compare_models, fit_statistics
from fastgof._measures.multiclass_auc import multiclass_auc
from fastgof._measures.multiclass_hl import MulticlassHL, multinomial_hl_test, ordinal_hl_test
from fastgof._measures.nested_tests import likelihood_ratio_test, score_test, wald_test
from fastgof._measures.osius_rojek import osius_rojek_test
from fastgof._measures.pattern_tests import (
    PatternTest,
    covariate_patterns,
    deviance_test,
    pearson_test,
)
from fastgof._measures.pseudo_r2 import PseudoR2, pseudo_r2
from fastgof._measures.roc import RocCurve, roc_curve
from fastgof._measures.score_tests import (
    information_matrix_test,
    link_test,
    stukel_test,
    sum_of_squares_test,
)
from fastgof._measures.split_sample import SplitSample, split_sample
from fastgof._measures.term_tests import term_tests
from fastgof._measures.validate import Validation, validate
from fastgof._measures.validation_tests import kuiper_test, spiegelhalter_test
from fastgof._model.adapters import as_model
from fastgof._model.fit import fit
from fastgof._model.fitted import LogisticFit
from fastgof._model.separation import SeparationError
from fastgof._report.assess import assess
from fastgof._report.assessment import Assessment
from fastgof._report.html import to_html
from fastgof._results import Estimate, HypothesisTest, SamplingDesign
from fastgof._simulation.replicate import Replicate
from fastgof._simulation.sample_size import sample_size
from fastgof._simulation.scenario import Scenario
from fastgof._simulation.simulate import simulate
from fastgof._simulation.study import Study

if TYPE_CHECKING:  # it loads apart, as it needs pandas and Arrow
    from fastgof._batch.assess_batch import assess_batch

__all__ = [
    "Assessment",
    "AucComparison",
    "Calibration",
    "CalibrationBelt",
    "Curve",
    "Estimate",
    "HosmerLemeshow",
    "HypothesisTest",
    "LargeSampleTest",
    "LogisticFit",
    "MulticlassHL",
    "PatternTest",
    "PseudoR2",
    "Replicate",
    "RocCurve",
    "SamplingDesign",
    "Scenario",
    "SeparationError",
    "SplitSample",
    "Study",
    "Validation",
    "archer_lemeshow_test",
    "as_model",
    "assess",
    "assess_batch",
    "auc",
    "auc_interval",
    "auc_label",
    "average_precision",
    "calibration",
    "calibration_belt",
    "compare_auc",
    "compare_models",
    "covariate_patterns",
    "deviance_test",
    "fit",
    "fit_statistics",
    "generalized_hl_test",
    "hosmer_lemeshow",
    "influence",
    "information_matrix_test",
    "ks",
    "kuiper_test",
    "large_sample_test",
    "likelihood_ratio_test",
    "link_test",
    "multiclass_auc",
    "multinomial_hl_test",
    "ordinal_hl_test",
    "osius_rojek_test",
    "paul_groups",
    "pearson_test",
    "pigeon_heyse_test",
    "pseudo_r2",
    "roc_curve",
    "sample_size",
    "score_test",
    "simulate",
    "spiegelhalter_test",
    "split_sample",
    "stukel_test",
    "sum_of_squares_test",
    "term_tests",
    "to_html",
    "validate",
    "wald_test",
]
