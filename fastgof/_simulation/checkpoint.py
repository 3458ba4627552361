"""The checkpoint file, from which a study resumes.

Version 1 is a ZIP archive, so every member carries a checksum. Nothing in it is pickled.

- `study.json` holds `format`, `version`, `seed`, `study` (what is being simulated) and `cells`,
  which has `done`, `rejections` and `failures` for each scenario and n. `rules` numbers the rules
  that the counts follow; without it they are those of 0.1.0.
- `kept/<cell>`, when statistics are kept, holds little-endian doubles, indexed by replicate, by
  test, and by statistic, df and p-value.

Every later release must read version 1. A new option belongs in `study` only when it is not at its
default, so that the studies of earlier releases keep their description.
"""

import json
import os
import tempfile
import time
import zipfile
import zlib
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from fastgof._simulation.tally import Tally

FORMAT = "fastgof checkpoint"
VERSION = 1
RULES = 2
SAVE_EVERY_SECONDS = 2.0

_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError,
    OSError,
)  # fmt: skip


class Checkpoint:
    """One study's file. `study` is the JSON description that the file must match."""

    def __init__(self, path: str | os.PathLike[str], study: dict[str, Any]) -> None:
        self.path = Path(path).expanduser().resolve()
        self.study = json.loads(json.dumps(study))
        self.has_old_rules = False
        self._next_save = time.monotonic() + SAVE_EVERY_SECONDS
        if self.path.is_dir() or not self.path.parent.is_dir():
            raise ValueError(f"checkpoint: {self.path} must be a file in a folder that exists")

    def restore(self, tallies: list[Tally], seed: int | None, replications: int) -> int | None:
        """Add the stored progress, if any, to empty tallies. Return the seed to go on with."""
        if not self.path.exists():
            return seed
        with self.path.open("rb") as file:
            try:
                with zipfile.ZipFile(file) as archive:
                    header = json.loads(archive.read("study.json"))
                    objection = self._objection(header, seed, replications)
                    if not objection:
                        _read_cells(archive, header["cells"], tallies)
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
        cells = [
            {
                "done": tally.done,
                "rejections": tally.rejections.tolist(),
                "failures": tally.failures,
            }
            for tally in tallies
        ]
        header = {
            "format": FORMAT,
            "version": VERSION,
            "rules": RULES,
            "seed": seed,
            "study": self.study,
        }
        handle, name = tempfile.mkstemp(".tmp", f".{self.path.name}.", self.path.parent)
        try:
            with open(handle, "wb") as file:
                with zipfile.ZipFile(file, "w") as archive:
                    archive.writestr("study.json", json.dumps({**header, "cells": cells}))
                    for cell, tally in enumerate(tallies):
                        if tally.keep:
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
        if difference := _difference(header["study"], self.study, ""):
            return f"was made by a different study: {difference}"
        if seed not in (None, header["seed"]):
            return f"was made by a different study: rng was {header['seed']}, and is now {seed}"
        if (done := max(cell["done"] for cell in header["cells"])) > replications:
            return f"already holds {done} replications, more than the {replications} asked for"
        return ""


def _read_cells(archive: zipfile.ZipFile, cells: list[Any], tallies: list[Tally]) -> None:
    for position, (cell, tally) in enumerate(zip(cells, tallies, strict=True)):
        tally.done = int(cell["done"])
        tally.rejections += np.array(cell["rejections"], np.int64).reshape(tally.rejections.shape)
        for failures, stored in zip(tally.failures, cell["failures"], strict=True):
            failures.update(Counter(stored))
        if tally.keep:
            values = np.frombuffer(archive.read(f"kept/{position}"), "<f8")
            tally.pieces.append(values.reshape(tally.done, len(tally.failures), 3))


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
