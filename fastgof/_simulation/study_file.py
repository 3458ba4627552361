"""Reads a study from TOML. It holds only names, numbers and arithmetic, and runs no code."""

import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any

from fastgof._data.limits import MAX_STUDY_FILE_BYTES
from fastgof._simulation.covariates import blame
from fastgof._simulation.expression import suggestion
from fastgof._simulation.scenario import Scenario

_SETTINGS = ["scenarios", "n", "vary", "groups", "rule", "tests", "measures", "null"]
_SETTINGS += ["replications", "alpha", "rng"]
_SCENARIO_SETTINGS = [field.name for field in fields(Scenario) if field.init]


def read_study(path: Path) -> dict[str, Any]:
    """The arguments for `simulate` that a file gives."""
    with blame(str(path)):
        with path.open("rb") as file:
            content = file.read(MAX_STUDY_FILE_BYTES + 1)
        if len(content) > MAX_STUDY_FILE_BYTES:
            raise ValueError(f"it is over {MAX_STUDY_FILE_BYTES:,} bytes; is it a study file?")
        try:
            study = tomllib.loads(content.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise ValueError("it is not UTF-8 text, as TOML must be; save it as UTF-8") from None
        except RecursionError:
            raise ValueError("its brackets nest too deeply") from None
        _check_keys(study, _SETTINGS, required=["scenarios"])
        entries = study["scenarios"]
        entries = entries if isinstance(entries, list) else [entries]
        study["scenarios"] = [_read_scenario(entry, at) for at, entry in enumerate(entries)]
        _check_keys(
            study, _SETTINGS, required=["n"]
        )  # last, as it may have strayed into a scenario
    return study


def _read_scenario(entry: object, position: int) -> Scenario:
    """A shipped scenario's name, or a table of settings, which may start from one with `base`."""
    name = entry.get("name", position) if isinstance(entry, dict) else position
    with blame(f"scenarios[{name!r}]"):
        if not isinstance(entry, dict):
            return Scenario.named(str(entry))
        required = [] if "base" in entry else ["covariates", "truth"]
        _check_keys(entry, ["base", *_SCENARIO_SETTINGS], required)
        if "base" in entry:
            return Scenario.named(str(entry.pop("base")), **entry)
        return Scenario(**entry)


def _check_keys(table: dict[str, Any], known: list[str], required: list[str]) -> None:
    for key in table:
        if key in _SETTINGS and key not in known:
            raise ValueError(f"{key!r} sets the whole study; move it above the first [[scenarios]]")
        if key not in known:
            raise ValueError(f"there is no setting {key!r}{suggestion(key, known)}")
    for key in required:
        if key not in table:
            raise ValueError(f"{key!r} is missing; add it")
