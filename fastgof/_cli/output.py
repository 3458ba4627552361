"""Results go to standard output as text, JSON or CSV; everything else goes to standard error."""

import csv
import io
import json
import math
import os
import re
import shlex
import sys
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from fastgof._errors import InputError, Option

FORMATS = ("text", "json", "csv")

_STARTS_A_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)")


def show(result: Any, format: str) -> None:
    if format == "csv" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale
    _write_line(sys.stdout, render(result, format))


def render(result: Any, format: str) -> str:
    """Spell out a result object or a DataFrame, with no newline at the end."""
    if format == "json":
        return json.dumps(_plain(result), indent=2, allow_nan=False)
    if format == "csv":
        return _as_csv(result)
    text = _frame_as_text(result) if _is_frame(result) else str(result)
    text = _CONTROL.sub(
        lambda found: ascii(found[0])[1:-1], text
    )  # or a label could drive the terminal
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def note(message: str) -> None:
    """Tell the user something that is not part of the result."""
    with suppress(OSError):  # the work goes on though nobody listens
        _write_line(sys.stderr, f"fastgof: {message}")


def explain(error: Exception, arguments: Container[str]) -> str:
    """An error on one line. Options that are among the command's `arguments` become flags."""

    def spell(option: Option) -> str:
        name = "score" if option.name == "scores" else option.name
        if name not in arguments:
            return str(option)
        if option.value is None or option.value is True:
            return flag(name)
        values = option.value if isinstance(option.value, list | tuple) else [option.value]
        return shlex.join([flag(name), *map(str, values)])

    return " ".join((error.message(spell) if isinstance(error, InputError) else str(error)).split())


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _write_line(stream: TextIO | None, text: str) -> None:
    if stream is None:  # closed before we started
        return
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        # Or Python would fail again when it flushes on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


@contextmanager
def announce_compilation() -> Iterator[None]:
    """Say once that kernels are being compiled, if any is missing from the cache."""
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        announced = False

        def on_start(self, _: object) -> None:
            if not self.announced:
                self.announced = True
                note("compiling for this machine; later runs will start at once")

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


def _is_frame(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame)


def _frame_as_text(frame: Any) -> str:
    from fastgof._cli.table_text import table_text

    return table_text(frame)


def _plain(value: Any) -> Any:
    """Reduce a value to what strict JSON holds: missing is null, and infinity is a string."""
    if value is None or isinstance(value, str | bool | int):
        return value
    if isinstance(value, float):
        if math.isinf(value):
            return "Infinity" if value > 0 else "-Infinity"
        return None if math.isnan(value) else float(value)
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if _is_frame(value):
        return _plain(value.astype(object).where(value.notna(), None).to_dict("records"))
    if hasattr(value, "to_dict"):
        return _plain(value.to_dict())
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    return str(value).removesuffix(" 00:00:00")  # a date is not a time


def _as_csv(result: Any) -> str:
    """The result's table or, where it has none, one line for each of its values."""
    table = result if _is_frame(result) else getattr(result, "table", None)
    if table is None:
        rows = [["name", "value"], *_leaves(_plain(result), "")]
    else:
        if any(table.index.names):
            table = table.reset_index()
        rows = [list(table.columns), *(list(row.values()) for row in _plain(table))]
    return "\n".join(map(_csv_line, rows))


def _csv_line(row: list[Any]) -> str:
    # The writer quotes only the line breaks that are in its own line ending, so it gets both.
    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n").writerow(map(_inert, row))
    return text.getvalue().removesuffix("\r\n")


def _leaves(value: Any, path: str) -> Iterator[list[Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{path}.{key}" if path else str(key))
    else:
        yield [path, value]


def _inert(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    if not isinstance(cell, str) or cell == "-Infinity" or _SIGNED_NUMBER.fullmatch(cell):
        return cell
    return "'" + cell if _STARTS_A_FORMULA.match(cell) else cell
