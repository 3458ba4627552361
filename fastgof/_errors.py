"""Errors that carry their cause as data, so that no caller has to read a message."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

SEVERAL_CLASSES = "for several classes use multinomial_hl_test, ordinal_hl_test or multiclass_auc"


class Row(NamedTuple):
    """A row's position from 0, and how a message names it if not as "row 7"."""

    position: int
    place: str = ""

    def __str__(self) -> str:
        return self.place or f"row {self.position}"


class Option(NamedTuple):
    """A keyword argument that a message names, with any value that it suggests."""

    name: str
    value: Any = None

    def __str__(self) -> str:
        value = f'"{self.value}"' if isinstance(self.value, str) else self.value
        return f"{self.name}={'' if value is None else value}"


def listed(names: Iterable[str], most: int = 10) -> str:
    """The first few names, for a message."""
    every = list(names)
    return ", ".join(every[:most]) + f" and {len(every) - most:,} more" * (len(every) > most)


class InputError(ValueError):
    """Input that cannot be used.

    Attributes
    ----------
    code : str
        The kind of fault, such as "missing" or "too_few_groups"; "input" if it has no other name.
    option : str or None
        The first keyword argument that the message names.
    row : int or None
        The position of the first row that it names, counting from 0.

    Examples
    --------
    >>> error = InputError("p is missing in ", Row(2), "; pass ", Option("missing", "drop"))
    >>> str(error), error.row, error.option
    ('p is missing in row 2; pass missing="drop"', 2, 'missing')
    """

    def __init__(self, *parts: str | Row | Option, code: str = "input") -> None:
        super().__init__(*parts)
        self.code = code

    @property
    def option(self) -> str | None:
        return next((part.name for part in self.args if isinstance(part, Option)), None)

    @property
    def row(self) -> int | None:
        return next((part.position for part in self.args if isinstance(part, Row)), None)

    def placed(self, locate: Callable[[int], str]) -> Self:
        """Name each row by where it is in its source, such as "line 9 of scores.csv"."""
        self.args = tuple(
            part._replace(place=locate(part.position)) if isinstance(part, Row) else part
            for part in self.args
        )
        return self

    def message(self, spell: Callable[[Option], str] = str) -> str:
        """The message, with options as `spell` writes them: a command line has flags."""
        return "".join(spell(part) if isinstance(part, Option) else str(part) for part in self.args)

    def __str__(self) -> str:
        return self.message()
