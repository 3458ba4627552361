"""What a call on several classes works on: `(y, P)`, `(y, model, X=)` or a statsmodels result."""

from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np

from fastgof._data.classes import ClassRows, read_classes
from fastgof._data.columns import check_aligned
from fastgof._data.labels import meaning
from fastgof._data.outcomes import refuse_plain_weights
from fastgof._data.sampling import DESIGN_OPTIONS
from fastgof._errors import InputError, Option
from fastgof._model.adapters import is_statsmodels


class ClassOptions(TypedDict, total=False):
    """`multinomial_hl_test` describes these."""

    X: Any
    classes: Any
    frequencies: Any
    missing: str
    threads: int | None


class Classified(NamedTuple):
    rows: ClassRows
    result: Any  # of statsmodels, if these are the rows that it was fitted to


def as_classified(y: Any, P: Any, ordered: bool, **data: Unpack[ClassOptions]) -> Classified:
    options: dict[str, Any] = dict(data)
    refuse_plain_weights(options.pop("weights", None))
    for name in DESIGN_OPTIONS:
        if options.pop(name, None) is not None:
            raise InputError(
                Option(name),
                " describes a sampling design, which measures of several classes do not allow "
                "for; assess each class against the rest with hosmer_lemeshow or auc",
                code="not_design_based",
            )
    if unknown := options.keys() - ClassOptions.__annotations__.keys():
        raise TypeError(f"there is no option {unknown.pop()!r} here")
    X, classes, names, result = options.pop("X", None), options.pop("classes", None), None, None
    if is_statsmodels(y):
        if P is not None or X is not None or options.get("frequencies") is not None:
            raise ValueError("a model brings its own data; for other rows call (y, model, X=rows)")
        result, names = y, _classes_of(y)
        y, P = np.array(names, object)[result.model.endog], result.predict()
    elif is_statsmodels(P) or hasattr(P, "predict_proba"):
        if X is None:
            raise InputError("give the model the covariates of these outcomes with ", Option("X"))
        if getattr(getattr(P, "model", None), "offset", None) is not None:
            raise ValueError("the model has an offset; pass result.predict(X, offset=...) as P")
        check_aligned({"y": y, "X": X})
        model, P = P, P.predict(X) if is_statsmodels(P) else P.predict_proba(X)
        names = _classes_of(model) if is_statsmodels(model) else np.asarray(model.classes_).tolist()
        classes = names if classes is None and _is_ordered(model) else classes
    elif P is None or X is not None:
        raise ValueError(
            "pass (y, P), with a column of P for each class; (y, classifier, X=rows); or the "
            "result of a statsmodels MNLogit or OrderedModel"
        )
    classes = names if classes is None and _is_ordered(result) else classes
    return Classified(
        read_classes(y, P, names, classes=classes, ordered=ordered, **options), result
    )


def _is_ordered(result: Any) -> bool:
    return is_statsmodels(result) and type(result.model).__name__ == "OrderedModel"


def _classes_of(result: Any) -> list[Any]:
    """The labels behind a statsmodels result's columns."""
    model = result.model
    if _is_ordered(result):
        return list(np.asarray(model.labels).tolist())
    if type(model).__name__ != "MNLogit":
        raise ValueError(
            f"the statsmodels result must be from MNLogit or OrderedModel, not "
            f"{type(model).__name__}; for two classes use hosmer_lemeshow or auc"
        )
    names = [model._ynames_map[j] for j in range(model.J)]
    if hasattr(model, "formula") and all(str(name).endswith("]") for name in names):
        return [name.partition("[")[2][:-1] for name in names]
    numbers = [meaning(name, True) for name in names]  # it turns them into text
    return numbers if all(isinstance(number, int | float) for number in numbers) else names
