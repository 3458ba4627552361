"""The checkpoint file, from which a study resumes.

It is a ZIP archive, so every member carries a checksum. Nothing in it is pickled.

- `study.json` holds `format`, `version`, `seed`, `study` (what is being simulated) and `cells`,
  which has the fields of a `Tally` for each scenario and n, with fractions as text. `rules` numbers
  the rules that the counts follow; without it they are those of 0.1.0.
- `kept/<cell>`, when statistics are kept, holds each replicate's line of results, as little-endian
  doubles.

Version 1 has no measures, no `runs` in a test's description, and only `done`, `rejections` and
`failures` in a cell. Every later release must read every version. A new option belongs in `study`
only when it is not at its default, so that the studies of earlier releases keep their description.
"""

import json
import os
import tempfile
import time
import zipfile
import zlib
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from fastgof._simulation.tally import Layout, Sums, Tally

FORMAT = "fastgof checkpoint"
VERSION = 2
RULES = 2
SAVE_EVERY_SECONDS = 2.0

_STORED = ("done", "failures", "rejections", "pvalues", "pairs", "estimates")
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError,
    OSError, ArithmeticError,
)  # fmt: skip


class Checkpoint:
    """One study's file. `study` is the JSON description that the file must match."""

    def __init__(self, path: str | os.PathLike[str], study: dict[str, Any], layout: Layout) -> None:
        self.path, self.layout = Path(path).expanduser().resolve(), layout
        self.study = json.loads(json.dumps(study))
        self.has_old_rules = False
        self._next_save = time.monotonic() + SAVE_EVERY_SECONDS
        if self.path.is_dir() or not self.path.parent.is_dir():
            raise ValueError(f"checkpoint: {self.path} must be a file in a folder that exists")

    def restore(self, tallies: list[Tally], seed: int | None, replications: int) -> int | None:
        """Put the stored progress, if any, in `tallies`. Return the seed to go on with."""
        if not self.path.exists():
            return seed
        with self.path.open("rb") as file:
            try:
                with zipfile.ZipFile(file) as archive:
                    header = json.loads(archive.read("study.json"))
                    objection = self._objection(header, seed, replications)
                    if not objection:
                        cells = enumerate(zip(header["cells"], tallies, strict=True))
                        tallies[:] = [self._read(archive, at, *pair) for at, pair in cells]
                        self.has_old_rules = header.get("rules", 1) < RULES
                        return int(header["seed"])
            except _DAMAGE as error:
                objection = f"is damaged, or is not a checkpoint ({error})"
        raise ValueError(
            f"checkpoint: {self.path} {objection}. It was left as it is; to start afresh, "
            "name another file"
        )

    def save(self, tallies: list[Tally], seed: int) -> None:
        """Replace the file in one step, so that a crash leaves either the old one or the new."""
        began = time.monotonic()
        header = {
            "format": FORMAT,
            "version": VERSION,
            "rules": RULES,
            "seed": seed,
            "study": self.study,
            "cells": [{key: getattr(tally, key) for key in _STORED} for tally in tallies],
        }
        handle, name = tempfile.mkstemp(".tmp", f".{self.path.name}.", self.path.parent)
        try:
            with open(handle, "wb") as file:
                with zipfile.ZipFile(file, "w") as archive:
                    archive.writestr(
                        "study.json", json.dumps(header, default=_plain, separators=(",", ":"))
                    )
                    for cell, tally in enumerate(tallies if self.layout.keep else []):
                        archive.writestr(f"kept/{cell}", tally.kept().astype("<f8").tobytes())
                file.flush()
                os.fsync(file.fileno())
            os.replace(name, self.path)
        finally:
            Path(name).unlink(missing_ok=True)
        now = time.monotonic()
        self._next_save = now + max(SAVE_EVERY_SECONDS, 20 * (now - began))

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next_save

    def _objection(self, header: dict[str, Any], seed: int | None, replications: int) -> str:
        if header["format"] != FORMAT:
            return "is not a checkpoint"
        if header["version"] > VERSION:
            return f"has format version {header['version']}, which needs a newer fastgof"
        study = _as_in_version_1(self.study) if header["version"] == 1 else self.study
        if difference := _difference(header["study"], study, ""):
            return f"was made by a different study: {difference}"
        if seed not in (None, header["seed"]):
            return f"was made by a different study: rng was {header['seed']}, and is now {seed}"
        if (done := max(cell["done"] for cell in header["cells"])) > replications:
            return f"already holds {done} replications, more than the {replications} asked for"
        return ""

    def _read(self, archive: zipfile.ZipFile, at: int, cell: dict[str, Any], empty: Tally) -> Tally:
        done, failures = int(cell["done"]), [Counter(causes) for causes in cell["failures"]]
        counts: dict[str, Any] = {"pvalues": None, "pairs": None}
        for key in ("rejections", *counts):
            if cell.get(key) is not None:
                counts[key] = np.array(cell[key], np.int64).reshape(getattr(empty, key).shape)
        estimates = [
            {name: Sums(size, *map(Fraction, sums)) for name, (size, *sums) in series.items()}
            for series in cell.get("estimates", [])
        ]
        tally = Tally(done, failures, estimates=estimates, **counts)
        if self.layout.keep:
            kept = np.frombuffer(archive.read(f"kept/{at}"), "<f8").reshape(done, self.layout.width)
            tally = replace(tally, pieces=[kept])
            if tally.pvalues is None:  # which version 1 lacks, but the kept results can give
                tally = Tally.of(kept, failures, self.layout)
        return empty + tally if done else empty


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, Fraction) else value.tolist()


def _as_in_version_1(study: dict[str, Any]) -> dict[str, Any]:
    tests = [{key: test[key] for key in test if key != "runs"} for test in study["tests"]]
    return study | {"tests": tests}


def _difference(old: Any, new: Any, where: str) -> str:
    """The first place where two descriptions part, in words."""
    if old == new:
        return ""
    if isinstance(old, dict) and isinstance(new, dict):
        key = next(key for key in {**old, **new} if old.get(key) != new.get(key))
        return _difference(old.get(key), new.get(key), f"{where}.{key}".lstrip("."))
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        at = next(at for at in range(len(old)) if old[at] != new[at])
        if isinstance(old[at], dict):
            return _difference(old[at], new[at], f"{where}[{at}]")
    return f"{where} was {str(old)[:200]}, and is now {str(new)[:200]}"
