"""The distributions and links that a scenario can name, each spelled as steps of a program."""

import ast
import inspect
import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np

from fastgof._data.formula.syntax import parse
from fastgof._kernels.interpreter import Op
from fastgof._simulation.expression import Function, Scope, Variable
from fastgof._simulation.program import ONE, ZERO, Register

_LINKS = {
    "logit": "expit(eta)",
    "probit": "normal_cdf(eta)",
    "cloglog": "1 - exp(-exp(eta))",
    "loglog": "exp(-exp(-eta))",
}


def _uniform(scope: Scope, low: Register = ZERO, high: Register = ONE) -> Register:
    width = scope.substitute("high - low", low=low, high=high)
    _require_positive(scope, width, "high - low")
    u = scope.assembler.draw(Op.UNIFORM)
    return scope.substitute("low + width*u", low=low, width=width, u=u)


def _normal(scope: Scope, mean: Register = ZERO, sd: Register = ONE) -> Register:
    _require_positive(scope, sd, "sd")
    return scope.substitute("mean + sd*z", mean=mean, sd=sd, z=scope.assembler.draw(Op.NORMAL))


def _cluster_normal(scope: Scope, mean: Register = ZERO, sd: Register = ONE) -> Register:
    _require_positive(scope, sd, "sd")
    return scope.substitute("mean + sd*z", mean=mean, sd=sd, z=scope.draw_for_cluster())


def _lognormal(scope: Scope, meanlog: Register = ZERO, sdlog: Register = ONE) -> Register:
    return scope.assembler.apply(Op.EXP, _normal(scope, meanlog, sdlog))


def bernoulli(scope: Scope, p: Register) -> Register:
    if not 0 <= scope.assembler.constants.get(p, 0.5) <= 1:
        raise ValueError("p must lie between 0 and 1")
    return scope.assembler.apply(Op.BERNOULLI, scope.assembler.draw(Op.UNIFORM), p)


def _gamma(scope: Scope, shape: Register, scale: Register = ONE) -> Register:
    _require_positive(scope, shape, "the shape or df")
    _require_positive(scope, scale, "scale")
    assembler = scope.assembler
    # A parameter must not change the number of draws, or the later ones would not be shared.
    if scope.parameters or (whole := assembler.constants.get(shape, 0.0)) not in range(1, 11):
        return assembler.apply(Op.MULTIPLY, assembler.draw(Op.GAMMA, shape), scale)
    # A sum of exponentials needs no rejection step, so it vectorises.
    product = ONE
    for _ in range(int(whole)):
        product = assembler.apply(Op.MULTIPLY, product, assembler.draw(Op.UNIFORM))
    return scope.substitute("-scale * log(product)", scale=scale, product=product)


def _exponential(scope: Scope, scale: Register = ONE) -> Register:
    return _gamma(scope, ONE, scale)


def _chisquare(scope: Scope, df: Register) -> Register:
    return _gamma(scope, scope.substitute("df/2", df=df), scope.assembler.constant(2))


def _require_positive(scope: Scope, value: Register, what: str) -> None:
    if not scope.assembler.constants.get(value, 1.0) > 0:
        raise ValueError(f"{what} must be positive")


def _as_function(name: str, build: Callable[..., Register]) -> Function:
    def function(scope: Scope, values: list[Register], named: dict[str, Register]) -> Register:
        signature = inspect.signature(build)
        try:
            bound = signature.bind(scope, *values, **named)
        except TypeError:
            raise ValueError(f"write {name}({', '.join(list(signature.parameters)[1:])})") from None
        return build(*bound.args)

    return function


_BUILDERS: dict[str, Callable[..., Register]] = {
    "uniform": _uniform,
    "normal": _normal,
    "cluster_normal": _cluster_normal,
    "lognormal": _lognormal,
    "bernoulli": bernoulli,
    "chisquare": _chisquare,
    "chi2": _chisquare,
    "gamma": _gamma,
    "exponential": _exponential,
}
DISTRIBUTIONS = {name: _as_function(name, build) for name, build in _BUILDERS.items()}


def read_covariates(scope: Scope, text: str, count: int) -> list[Variable]:
    """The `count` covariates that `text` defines."""
    match node := parse(text):
        case ast.Call(func=ast.Name(id="correlated_normal")):
            return [Variable(register) for register in _correlated_normal(scope, node, count)]
        case ast.Call(func=ast.Name(id="categorical")):
            return [_categorical(scope, node) for _ in range(count)]
    return [Variable(scope.value(node, DISTRIBUTIONS)) for _ in range(count)]


def _categorical(scope: Scope, call: ast.Call) -> Variable:
    labels: list[str | float] = [*range(len(call.args)), *(str(key.arg) for key in call.keywords)]
    shares = [_number(scope, node) for node in [*call.args, *(key.value for key in call.keywords)]]
    mixed = call.args and call.keywords
    if mixed or len(shares) < 2 or min(shares) <= 0 or abs(sum(shares) - 1) > 1e-6:
        raise ValueError(
            "give two or more positive shares that sum to 1, as in categorical(0.2, 0.3, 0.5) "
            "or categorical(low=0.25, high=0.75)"
        )
    u, code = scope.assembler.draw(Op.UNIFORM), ZERO
    for edge in accumulate(shares[:-1]):
        code = scope.substitute("code + (u > t)", code=code, u=u, t=scope.assembler.constant(edge))
    return Variable(code, {label: position for position, label in enumerate(labels)})


def _correlated_normal(scope: Scope, call: ast.Call, count: int) -> list[Register]:
    given = dict(zip(["correlation", "mean", "sd", "more"], call.args, strict=False))
    given |= {str(key.arg): key.value for key in call.keywords}
    try:
        numbers = {key: np.array(_numbers(scope, node), float) for key, node in given.items()}
        correlation = numbers.pop("correlation")
        if correlation.ndim == 0:
            correlation = np.where(np.eye(count), 1.0, correlation)
        mean = np.broadcast_to(numbers.pop("mean", 0.0), count)
        sd = np.broadcast_to(numbers.pop("sd", 1.0), count)
        root = np.linalg.cholesky(correlation.reshape(count, count))
        valid = np.allclose(correlation, correlation.T) and np.allclose(correlation.diagonal(), 1)
    except (ValueError, TypeError, KeyError, OverflowError):
        valid = False
    if not valid or numbers or count < 2 or min(sd) <= 0:
        raise ValueError(
            "name two or more covariates in the key, as in 'x, z', and write correlated_normal("
            "correlation, mean=0, sd=1) with one correlation or a positive definite matrix of "
            "them, and one mean and sd or a list of each"
        )
    assembler = scope.assembler
    draws = [assembler.draw(Op.NORMAL) for _ in range(count)]
    totals = [assembler.constant(value) for value in mean]
    for row, column in zip(*np.nonzero(root), strict=True):
        weight = assembler.constant(sd[row] * root[row, column])
        totals[row] = scope.substitute("a + w*z", a=totals[row], w=weight, z=draws[column])
    return totals


def inverse_link(scope: Scope, link: str, eta: Register) -> Register:
    """The probability that goes with the linear predictor `eta`."""
    match parse(link):
        case ast.Name(id=name) if name in _LINKS:
            return scope.substitute(_LINKS[name], eta=eta)
        case ast.Call(func=ast.Name(id="stukel"), args=[upper, lower], keywords=[]):
            above = _stukel_side(scope, scope.substitute("max(eta, 0)", eta=eta), upper)
            below = _stukel_side(scope, scope.substitute("max(-eta, 0)", eta=eta), lower)
            return scope.substitute("expit(above - below)", above=above, below=below)
    raise ValueError(f"choose from {', '.join(_LINKS)} and stukel(upper, lower), not {link!r}")


def _stukel_side(scope: Scope, distance: Register, shape: ast.expr) -> Register:
    a = _number(scope, shape)
    bend = "(exp(min(a*u, 100)) - 1) / a" if a > 0 else "-log(1 - a*u) / a" if a < 0 else "u"
    return scope.substitute(bend, u=distance, a=scope.assembler.constant(a))


def _numbers(scope: Scope, node: ast.expr) -> Any:
    if isinstance(node, ast.List | ast.Tuple):
        return [_numbers(scope, item) for item in node.elts]
    return _number(scope, node)


def _number(scope: Scope, node: ast.expr) -> float:
    value = scope.assembler.constants.get(scope.value(node, {}), math.nan)
    if not math.isfinite(value):
        raise ValueError(f"{ast.unparse(node)!r} must be a plain number")
    return value
