"""No sentence of a conclusion may contradict another, or a figure beside it.

`python -m tests.test_conclusion 5000` searches more assessments than the tests have time for.
"""

import re
import sys
from collections import Counter
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

import fastgof as fg
from fastgof._report.conclusion import _beside, _of_discrimination
from tests.samples import any_counts

NUMBER = r"(-?\d[\d,]*\.?\d*(?:e[+-]?\d+)?)"
GRADES = {"poor": (0.5, 0.7), "acceptable": (0.7, 0.8), "excellent": (0.8, 0.9)}
GRADES["outstanding"] = 0.9, 1.1


def figures(pattern, text):
    """The numbers where `pattern` has a #, or none if the text does not say that."""
    found = re.search(pattern.replace("#", NUMBER), text)
    return [float(number.replace(",", "")) for number in found.groups()] if found else []


def check_verdict(report, text):
    said = {
        "no evidence": "There is no evidence of poor fit",
        "slight": "There is evidence of slight misfit",
        "poor": "There is evidence of poor fit",
        "untested": "cannot be tested|No test of fit",
    }
    assert [word for word in said if re.search(said[word], text)] == [report.verdict]
    assert "evidence" not in str(report).partition("Conclusion:")[0]
    assert not re.search(r"\b(nan|inf)\b", text)
    has_misfit = report.verdict in ("slight", "poor")
    if report.verdict != "untested":
        level, pvalue = figures(r"at the #% level \(.*?, p <?= #\)", text)
        assert (pvalue <= level / 100) == has_misfit
    if not has_misfit:
        assert not re.search("too high|too low|spread out|wrong slope|worst|tolerance", text)
    if report.verdict == "no evidence":
        dissents = any(test.pvalue <= report.alpha for test in report.tests.values())
        ratio = report.calibration.oe_ratio
        assert "Taken alone" in text or not (dissents or ratio.low > 1 or ratio.high < 1)


def check_size(report, text):
    if tolerance := figures("tolerance of #%", text):
        value, low, high = figures(r"odds is #% \(.*? CI #% to #%\)", text) or (
            [0, 0, *figures("could be up to #%", text)]
        )
        assert low <= value <= high
        assert ("is within" in text) == (high < tolerance[0]) == (report.verdict == "slight")
        assert ("which exceeds" in text) == (low > tolerance[0])


def check_direction(report, text):
    if overall := figures(r"overall: # events? against # expected \(O/E #\)", text):
        events, expected, ratio = overall
        assert ("too low" in text) == (events > expected) == (ratio > 1)
        assert ("too high" in text) == (events < expected) == (ratio < 1)
        if worst := figures(r"%, and # events? against # expected", text):
            assert ((worst[0] > worst[1]) != (ratio > 1)) == ("against that trend" in text)
    if slope := figures(r"\(slope #\)", text):
        assert "not spread out enough" not in text or slope[0] > 1
        assert "too spread out" not in text or 0 <= slope[0] < 1
        assert "slope towards 1" not in report.calibration.note
        assert "wrong way" not in text or "spread out" not in text


def check_discrimination(text):
    if auc := figures(r"AUC #, .*? CI # to #\)", text):
        value, low, high = auc
        assert low <= value <= high
        assert "wrong way" not in text or high < 0.5
        assert "no better than chance" not in text or low <= 0.5 <= high
        named = re.findall(rf"(?:is|be) ({'|'.join(GRADES)})", text.partition("Discrim")[2])
        if named:
            spans = np.array([GRADES[word] for word in named])
            assert spans[0, 0] <= value < spans[0, 1]
            assert spans.min() <= low <= high < spans.max()


def search(count, seed):
    rng, seen = np.random.default_rng(seed), Counter()
    for _ in range(count):
        y, p, trials = any_counts(rng)
        options = {
            "alpha": rng.choice([0.05, 0.05, 0.01, 0.2]),
            "tolerance": rng.choice([0.05, 0.3]),
        }
        report = fg.assess(y, p, trials=trials, **options)
        if rng.random() < 0.2:
            with suppress(ValueError):
                model = fg.fit(y, p, trials=trials, firth=rng.random() < 0.3)
                report = None
            report = report or fg.assess(model, **options)
        text = report.conclusion
        try:
            for check in (check_verdict, check_size, check_direction):
                check(report, text)
            check_discrimination(text)
        except AssertionError as error:
            error.add_note(text)
            raise
        seen[report.verdict] += 1
    return seen


def test_random_assessments_do_not_contradict_themselves():
    assert len(search(250, 0)) == 4


@pytest.mark.parametrize(
    ("figures", "corrected", "words"),
    [
        ((0.69996, 0.69, 0.71), None, "is acceptable, but could be poor (AUC 0.7000,"),
        ((0.6996, 0.69, 0.6999), None, "is poor (AUC 0.6996,"),
        ((0.775, 0.69, 0.86), None, "too uncertain to grade"),
        ((0.775, 0.75, 0.79), (0.6, 0.58, 0.62), "is poor (optimism-corrected AUC 0.6000,"),
        ((0.52, 0.45, 0.6), None, "may be no better than chance"),
    ],
)
def test_a_grade_is_that_of_the_figures_as_printed(figures, corrected, words):
    auc, corrected = (
        given and fg.Estimate(**dict(zip(("value", "low", "high"), given, strict=True)), se=0.01)
        for given in (figures, corrected)
    )
    report = SimpleNamespace(auc_corrected=corrected, omitted={})
    assert words in _of_discrimination(report, auc, is_apparent=False)


def test_two_rows_are_not_outstanding():
    assert "too uncertain to grade" in fg.assess([0, 1], [0.2, 0.7]).conclusion


def test_rounding_never_crosses_the_figure_that_it_is_set_against():
    assert [_beside(x, 5) for x in (4.996, 5.04, 22.3, 1234.5)] == ["4.996", "5.04", "22", "1,234"]


if __name__ == "__main__":
    print(search(int(sys.argv[1]), 1))
