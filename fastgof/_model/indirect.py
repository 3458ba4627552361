"""Fitted models that do not hold their rows as plain columns in memory."""

from typing import Any

from fastgof._model.fitted import LogisticFit


class IndirectFit(LogisticFit):
    """Its `_problem` is made when it is first asked for, or refused. So any function of a model
    works or says why not, and only those that can do better need to know of it.
    """

    _holds_columns = False

    def __new__(cls, *parts: Any, **fields: Any) -> Any:
        """`dataclasses.replace` passes every field, `_problem` too, and gets an ordinary model."""
        return LogisticFit(**fields) if fields else super().__new__(cls)

    def __init__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
