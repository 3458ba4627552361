"""What is timed: fastgof's call for each job, and the cases in each table."""

import subprocess
import sys
from dataclasses import replace

import fastgof as fg
from benchmarks.cases import SCORES, Case

SIZES = (1000, 100_000, 10_000_000)
MILLION, LARGEST = 1_000_000, SIZES[-1]


def _limits(estimate):
    return estimate.low, estimate.high


def _losses(measures):
    return measures.brier, measures.log_loss


def _slopes(model):
    return (model.se, model.coef[1:])[1]


def _loglik(model):
    return (model.se, model.loglik)[1]


def _from_file(case, suffix, measures=("auc", "hl")):
    return fg.assess_batch(case.file(suffix), outcome="y", scores="p", measures=measures)


def _batch(case, measures=None):
    (scores, frame), by = case.batch, "segment" if case.segments > 1 else None
    return fg.assess_batch(frame, outcome="y", scores=scores, by=by, measures=measures)


def _batch_auc(case):
    return _batch(case, ["auc"])["auc"].mean()


def _command(case, suffix):
    return _run("assess", case.file(suffix), "--outcome", "y", "--score", "p")


def _run(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "fastgof", *arguments], capture_output=True, check=True
    )


ON_SCORES = {
    "hosmer_lemeshow": lambda c: (
        fg.hosmer_lemeshow(c.y, c.p, groups=c.groups, rule=c.rule, **c.options).statistic
    ),
    "auc": lambda c: fg.auc(c.y, c.p, **c.options),
    "partial_auc": lambda c: fg.auc(c.y, c.p, max_fpr=0.2),
    "ks": lambda c: fg.ks(c.y, c.p),
    "average_precision": lambda c: fg.average_precision(c.y, c.p),
    "roc_curve": lambda c: fg.roc_curve(c.y, c.p).tpr[-3:],
    "auc_interval": lambda c: fg.auc_interval(c.y, c.p),
    "compare_auc": lambda c: fg.compare_auc(c.y, [c.p, c.other]),
    "calibration": lambda c: _losses(fg.calibration(c.y, c.p)),
    "assess": lambda c: fg.assess(c.y, c.p, **c.options).auc.value,
    "calibration_belt": lambda c: fg.calibration_belt(c.y, c.p).belt,
} | {
    name: lambda c, name=name: getattr(fg, name)(c.y, c.p)
    for name in [
        "large_sample_test",
        "pigeon_heyse_test",
        "spiegelhalter_test",
        "kuiper_test",
        "pseudo_r2",
    ]
}
ON_MODELS = {
    "fit": lambda c: _slopes(fg.fit(*c.regression, frequencies=c.weights)),
    "fit_formula": lambda c: _slopes(fg.fit(*c.formula)),
    "fit_firth": lambda c: _slopes(fg.fit(*c.regression, firth=True)),
    "assess_model": lambda c: fg.assess(c.model).model.coef[1:],
    "predict": lambda c: c.model.predict(c.regression[1])[:3],
    "predict_interval": lambda c: c.model.predict(interval=True)["low"].to_numpy()[:3],
    "odds_ratios": lambda c: c.model.odds_ratios(),
    "influence": lambda c: fg.influence(c.model, by="row")["cooks"].to_numpy()[:3],
    "wald_test": lambda c: fg.wald_test(c.model).statistic,
    "term_tests": lambda c: fg.term_tests(c.model)["statistic"].to_numpy(),
    "compare_models": lambda c: fg.compare_models([c.model, c.model]),
    "split_sample": lambda c: fg.split_sample(c.model, development=min(25_000, c.rows // 2)),
} | {
    name: lambda c, name=name: getattr(fg, name)(c.model)
    for name in [
        "likelihood_ratio_test",
        "score_test",
        "fit_statistics",
        "covariate_patterns",
        "pearson_test",
        "deviance_test",
        "osius_rojek_test",
        "sum_of_squares_test",
        "stukel_test",
        "link_test",
        "information_matrix_test",
        "generalized_hl_test",
    ]
}
ON_FILES = {
    f"{how}_{suffix}": lambda c, run=run, suffix=suffix: run(c, suffix)
    for how, run in (("file", _from_file), ("command", _command))
    for suffix in ("parquet", "csv")
}
ON_CLASSES = {
    "multiclass_auc": lambda c: fg.multiclass_auc(*c.classes),
    "one_vs_rest_auc": lambda c: fg.multiclass_auc(*c.classes, method="one_vs_rest"),
    "multinomial_hl_test": lambda c: fg.multinomial_hl_test(*c.classes),
    "ordinal_hl_test": lambda c: fg.ordinal_hl_test(*c.classes),
}
ON_TABLES = {
    "fit_clinic": lambda c: _loglik(fg.fit(*c.clinic)),
    "predict_clinic": lambda c: c.clinic_model.predict(c.clinic[1])[:3],
    "wald_terms": lambda c: sorted(fg.term_tests(c.clinic_model, method="wald")["statistic"]),
    "assess_clinic": lambda c: fg.assess(c.clinic_model),
    "validate_clinic": lambda c: fg.validate(c.clinic_model),
    "batch_auc": _batch_auc,
    "batch_table": _batch,
    "auc_parquet": lambda c: _from_file(c, "parquet", ["auc"])["auc"][0],
    "auc_csv": lambda c: _from_file(c, "csv", ["auc"])["auc"][0],
    "fit_parquet": lambda c: _loglik(fg.fit(c.clinic[0], c.clinic_file("parquet"))),
    "fit_csv": lambda c: _loglik(fg.fit(c.clinic[0], c.clinic_file("csv"))),
    "command_formula": lambda c: _run("assess", c.clinic_file("csv"), "--formula", c.clinic[0]),
}
JOBS = ON_CLASSES | ON_SCORES | ON_MODELS | ON_FILES | ON_TABLES
JOBS["fit_link"] = lambda c: _slopes(fg.fit(*c.regression, link=c.link))
JOBS["firth_profile"] = lambda c: c.model.confidence_intervals(method="profile")["low"].values[1:]
JOBS["fit_factor"] = lambda c: _slopes(fg.fit("y ~ .", c.with_factor))[: c.columns]
JOBS["auc_bootstrap"] = lambda c: _limits(
    fg.auc_interval(c.y, c.p, method="bootstrap", n_resamples=1000)
)
JOBS["validate"] = lambda c: list(fg.validate(c.model).corrected.values())
JOBS["sampled_hl"] = lambda c: (
    fg.hosmer_lemeshow(c.y, c.p, sampling_weights=c.sampling_weights).pvalue
)
JOBS["clustered_assess"] = lambda c: fg.assess(c.y, c.p, cluster=c.clusters).auc.value
JOBS["clustered_fit"] = lambda c: fg.fit(*c.regression, cluster=c.clusters).se
# The rivals stop early, or draw other resamples.
TOLERANCES = {"fit": 0.02, "fit_factor": 0.02, "auc_bootstrap": 0.01, "validate": 0.04}
TOLERANCES |= dict.fromkeys(["fit_firth", "firth_profile", "fit_link"], 1e-3)
TOLERANCES |= dict.fromkeys(["fit_clinic", "fit_parquet", "fit_csv"], 1e-3)
TOLERANCES["clustered_fit"] = 1e-3  # statsmodels also multiplies by (n - 1) / (n - k)

_CORE = ("hosmer_lemeshow", "auc")
_VARIANTS = {
    "pandas": {"container": "pandas"},
    "polars": {"container": "polars"},
    "weights": {"weighted": True},
    "float32": {"precision": "float32"},
}
_LABELS = {"text labels in pandas": {"outcome": "text", "container": "pandas"}}
_FRAMES = ("pandas", "polars")
_SPLINES = "ns(age, 4) + ns(bmi, 3) + dose + sex + ward"


def _over(sizes, job, variant="", **changes):
    return [(job, variant, Case(rows, **changes)) for rows in sizes]


def _wide():
    """Other models, tables and files, as people have them."""
    small, some = SIZES[:1], SIZES[:2]
    for link in ("probit", "cloglog"):
        yield from _over(some, "fit_link", link, link=link)
    yield from _over(some, "fit_firth")
    yield from _over(some, "firth_profile", firth=True)
    yield from _over((10_000, 100_000), "fit", "200 columns", columns=200)
    yield from _over(some, "fit_factor", "50 levels", levels=50)
    yield from _over(some, "clustered_fit")
    yield from _over(some, "term_tests")
    yield from _over(some, "wald_terms")
    yield from _over(small, "validate")
    for name, changes in {"Firth": {"firth": True}, "splines": {"terms": _SPLINES}}.items():
        yield from _over(small, "assess_clinic", name, **changes)
    for container in ("numpy", *_FRAMES):
        yield from _over(SIZES, "predict", container, container=container)
        yield from _over(SIZES, "auc", f"text in {container}", container=container, outcome="text")
        yield from _over(some, "auc", f"weights in {container}", container=container, weighted=True)
    for container in _FRAMES:
        for job in ("auc", "fit", "fit_clinic", "predict_clinic"):
            yield from _over(some, job, container, container=container)
    yield from _over(some, "fit_clinic", "interactions", terms="(age + bmi + sex) * ward + dose")
    yield from _over(some, "multiclass_auc", "text", container="pandas", outcome="text")
    for rows, segments in zip(SIZES, (10, 1000, 100_000), strict=True):
        for job in ("batch_auc", "batch_table"):
            yield job, "segments of 100", Case(rows, segments=segments, container="polars")
    yield from _over(some, "batch_auc", "50 scores", models=50, container="polars")
    for suffix in ("parquet", "csv"):
        yield from _over(SIZES, f"auc_{suffix}")
        yield from _over(some, f"fit_{suffix}")
    yield from _over((100_000, MILLION), "auc_parquet", "decimals", decimal=True)
    yield from _over(some, "command_formula")


# A table is a list of (job, the variant's name, case).
TABLES = {
    "headline": [
        *[(job, "", Case(rows)) for rows in SIZES for job in _CORE],
        *[
            (job, "", Case(MILLION))
            for job in ("fit", "assess", "assess_model", "auc_interval", "compare_auc")
        ],
        ("auc_bootstrap", "", Case(100_000)),
    ],
    "wide": list(_wide()),
    "validate": [("validate", "", Case(rows)) for rows in (500, 5000)],
    "designs": [
        *[
            (job, "", Case(LARGEST))
            for job in ("sampled_hl", "hosmer_lemeshow", "clustered_assess", "assess")
        ],
        ("clustered_fit", "", Case(MILLION)),
    ],
    "hard": [
        *[
            (job, f"{scores}, {outcome} y", Case(LARGEST, scores, outcome=outcome))
            for scores in list(SCORES)[1:]
            for outcome in ("int64", "float64")
            for job in _CORE
        ],
        ("hosmer_lemeshow", "5000 groups", Case(LARGEST, groups=5000)),
    ],
    "factors": [
        ("fit_factor", f"{levels} levels", Case(rows, levels=levels))
        for rows in (400_000, MILLION)
        for levels in (800, 2000)
    ],
    "functions": [(job, "", Case(rows)) for rows in SIZES for job in ON_SCORES | ON_MODELS],
    "classes": [(job, "", Case(rows)) for rows in (1000, MILLION) for job in ON_CLASSES],
    "inputs": [
        *[
            (job, name, Case(rows, **changes))
            for rows in SIZES
            for name, changes in (_VARIANTS | _LABELS).items()
            for job in [*_CORE, "assess", *["fit"] * (name in _VARIANTS)]
        ],
        *[
            ("hosmer_lemeshow", f"rule {rule}", Case(rows, rule=rule))
            for rows in SIZES
            for rule in ("sas", "stata", "fixed")
        ],
        *[
            ("fit", f"{columns} columns", replace(Case(rows), columns=columns))
            for rows in SIZES
            for columns in (2, 50, 200)
            if 20 * columns <= rows <= 10**8 // columns
        ],
        *[(job, "", Case(rows)) for rows in SIZES for job in ON_FILES],
    ],
}
