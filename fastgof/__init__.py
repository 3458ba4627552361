"""How well does a logistic model, or any predicted probability, fit?

Start with `fit`, `assess`, `hosmer_lemeshow`, `auc`, `assess_batch` and `simulate`.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from fastgof import plot as plot
    from fastgof._api import *  # noqa: F403
else:
    # The names load on first use, so that `fastgof --help` does not wait for Numba.

    def __getattr__(name: str) -> object:
        if name == "plot":
            return _import_module("fastgof.plot")
        if name == "assess_batch":
            return _import_module("fastgof._batch.assess_batch").assess_batch
        if name == "__all__" or not name.startswith("_"):
            api = vars(_import_module("fastgof._api"))
            globals().update({key: api[key] for key in api.keys() & {*api["__all__"], "__all__"}})
        if name not in globals():
            raise AttributeError(f"module 'fastgof' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "plot"]
