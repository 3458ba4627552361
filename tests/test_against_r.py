"""R's results on seeded data, as stored by scripts/make_r_reference.py."""

import json
from pathlib import Path

import pandas as pd
import pytest

import fastgof as fg
from tests import samples

STORED = json.loads((Path(__file__).parent / "data" / "r_reference.json").read_text())
pytestmark = pytest.mark.parametrize("name", samples.CLINICS)


def test_model(name):
    data, expected = pd.DataFrame(samples.clinic(name)), STORED[name]
    model, reduced = fg.fit("y ~ age * smoker + C(ward)", data), fg.fit("y ~ age", data)
    rows = fg.influence(model, by="row").head()
    found = {
        "coef": model.coef,
        "se": model.se,
        "aic": model.aic,
        "bic": model.bic,
        "lr": fg.likelihood_ratio_test(model, reduced).statistic,
        "score": fg.score_test(model, reduced).statistic,
        "log_odds_se": model.predict(data.head(), interval=True)["se"].tolist(),
        "sum_of_squares_z": fg.sum_of_squares_test(model).statistic,
        **{key: rows[key].tolist() for key in ("hat", "cooks", "std_deviance")},
    }
    for key, value in found.items():
        assert value == pytest.approx(expected[key], rel=1e-7), key


def test_scores(name):
    data, expected = samples.clinic(name), STORED[name]
    y, p = data["y"], data["p"]
    auc, measures = fg.auc_interval(y, p, method="delong"), fg.calibration(y, p)
    assert [auc.low, auc.value, auc.high] == pytest.approx(expected["auc"], rel=1e-10)
    assert fg.roc_curve(y, p).partial_auc(fpr=(0.1, 0.4)) == pytest.approx(expected["partial_auc"])
    assert fg.compare_auc(y, [p, data["age"]]).statistic == pytest.approx(expected["paired_z"])
    assert measures.e50 == pytest.approx(expected["e50"], rel=1e-9)
    assert expected["val_prob"] == pytest.approx(
        {
            "Brier": measures.brier,
            "Intercept": measures.intercept.value,
            "Slope": measures.slope.value,
            "Emax": measures.emax,
            "E90": measures.e90,
            "Eavg": measures.ici,
            "S:z": fg.spiegelhalter_test(y, p).statistic,
        }
    )
