"""The report of a simulation study."""

from functools import partial
from itertools import islice, product
from typing import Any

from fastgof._report.page import Cells, Page, Plot, Section, Table
from fastgof._simulation.study import Study
from fastgof._simulation.tables import COLUMNS, label, levels_of, text_of, varying, wide_cells
from fastgof.plot import _power

_MOST_FIGURES = 12  # and scenarios in the conclusion
_MOST_PANELS = 24  # in a figure
_MOST_OPEN_ROWS = 30
_WORDS = ("scenario", "test", "measure", "groups", "rule", "cause", "note")
_HEADINGS = {"mc_se": "Monte Carlo SE", "sd": "SD", "rmse": "RMSE", "n": "n", "alpha": "alpha"}

METHODS = [
    "Each replicate draws a data set from the scenario, fits the working model once, and applies "
    "every test to that fit. The rejection rate is the share of p-values at or below alpha, among "
    "replicates that gave one: the test's size where the working model is right, and its power "
    "where it is wrong. It is withheld where under half gave one. Limits and bands are Wilson's "
    "95% intervals. Cells that differ only in a parameter share their random numbers."
]
_ADJUSTED = (
    "Each test has the cutoff at which it rejects just alpha of the data sets in the matching null "
    "cell. The bands allow for the error in that cutoff."
)


def study_page(study: Study) -> Page:
    table, failures, sections = study.table, study.failures, []
    if len(table):
        largest = f"No Monte Carlo standard error is above {100 * table['mc_se'].max():.2f} points."
        text = [largest] * bool(table["mc_se"].notna().any())
        sections += _rates(study, "Rejection rates", "rejection_rate", text)
        if "adjusted_rate" in table:
            sections += _rates(study, "Size-adjusted power", "adjusted_rate", [_ADJUSTED])
        sections.append(Section("Every cell", tables=[_table(table)]))
    if study._experiments[0].layout.measures:
        sections.append(Section("Estimates", tables=[_table(study.estimates, fold=False)]))
    if len(failures):
        text = ["These are left out of the rates."]
        sections.append(Section("Failed replicates", text, [_table(failures)]))
    leading = islice(table.groupby("scenario", sort=False), _MOST_FIGURES)
    conclusion = [_conclusion(study, str(name), rows) for name, rows in leading]
    return Page(
        title="Simulation study",
        subtitle=f"{study.replications:,} replications of each cell",
        conclusion=conclusion or ["The study has no tests. Its estimates follow."],
        sections=[*sections, Section("Scenarios", tables=_settings(study.scenarios))],
        methods=METHODS,
        details={"Replications": f"{study.replications:,}", "Seed": study.seed},
    )


def _rates(study: Study, heading: str, value: str, text: list[str]) -> list[Section]:
    """As few figures as show every rate, and then the wide table."""
    table, factors = study._with(value)
    wide = 100 * study.wide(value)
    if table[value].isna().any():
        text = [*text, "A dash or a gap marks where over half of the replicates gave no p-value."]
    x = _power.default_x(table, factors)
    panels, apart = _power.default_panels(table, factors, x), []
    while len(panels) > 2 or (panels and len(table.drop_duplicates(panels)) > _MOST_PANELS):
        apart.append(panels.pop(0))
    lines = len(table.drop_duplicates(["test", "groups", "rule"]))
    width, height = _power.figure_size(_power.panel_shape(table, panels), lines)
    draw = partial(_power.power, study, x=x, panels=panels, adjusted=value == "adjusted_rate")
    parts = [
        dict(zip(apart, levels, strict=True))
        for levels in product(*(levels_of(table, key) for key in apart))
    ]
    plots = [
        Plot(f"{label(only, only) or 'All cells'}, by {x}.", partial(draw, **only), height, width)
        for only in parts[:_MOST_FIGURES]
    ]
    if len(parts) > len(plots):
        text = [*text, f"Only the first {len(plots)} of {len(parts):,} figures are drawn."]
    # A zero-width space lets a long name wrap, so that the table fits the page.
    cells = {key.replace("_", "_\u200b"): each for key, each in wide_cells(wide, ".1f").items()}
    in_percent = Section(f"{heading}, in percent", tables=[Table(cells, wide.index.nlevels)])
    return [Section(heading, text, plots=plots), in_percent]


def _conclusion(study: Study, scenario: str, rows: Any) -> str:
    alpha, named = rows["alpha"].iloc[0], varying(rows, study._keys("test"))
    rows = rows[rows["alpha"] == alpha].dropna(subset="rejection_rate")
    if not len(rows):
        return f"{scenario}: too many replicates failed for any rate to be given."
    least, most = (
        f"{row['rejection_rate']:.1%} ({label(row, named or ['test', 'n'])})"
        for _, row in rows.sort_values("rejection_rate", kind="stable").iloc[[0, -1]].iterrows()
    )
    if len(rows) == 1:
        return f"{scenario}: at alpha {alpha:g}, the test rejects {least}."
    return f"{scenario}: at alpha {alpha:g}, rejection runs from {least} to {most}."


def _table(frame: Any, *, fold: bool = True) -> Table:
    filled = [key for key in frame if frame[key].replace("", None).notna().any()]
    words = [key for key in filled if key in _WORDS]
    cells: Cells = {
        _heading(key): [_cell(key, value) for value in frame[key].tolist()]
        for key in [*words, *(key for key in filled if key not in [*words, "replications"])]
    }
    is_long = fold and len(frame) > _MOST_OPEN_ROWS
    return Table(cells, len(words), f"Show all {len(frame):,} rows" * is_long)


def _heading(key: str) -> str:
    if key not in COLUMNS:
        return key  # the user's own
    return _HEADINGS.get(key) or key.capitalize().replace("_se", " SE").replace("_", " ")


def _cell(key: str, value: object) -> str:
    is_figure = key in COLUMNS and key != "alpha" and isinstance(value, float) and value == value
    return f"{value:.4f}" if is_figure else text_of(value)


def _settings(variants: list[dict[str, Any]]) -> list[Table]:
    """A table for each scenario, with every value that its variants give a setting."""
    scenarios: dict[str, dict[str, dict[str, None]]] = {}
    for variant in variants:
        given = {key: value for key, value in variant.items() if key not in ("vary", "parameters")}
        given |= {f"parameter {key}": value for key, value in variant.get("parameters", {}).items()}
        for key, value in given.items():
            scenarios.setdefault(variant["name"], {}).setdefault(key, {})[_words(value)] = None
    return [
        Table({"Setting": list(own), "Value": [" | ".join(each) for each in own.values()]}, words=2)
        for own in scenarios.values()
    ]


def _words(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key}: {item}" for key, item in value.items())
    return "; ".join(map(text_of, value)) if isinstance(value, list) else text_of(value)
