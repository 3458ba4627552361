"""The links by name, and the one rule for what holds only under the logit."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit, ndtri

from fastgof._data.options import check_choice
from fastgof._errors import InputError
from fastgof._kernels.links import LOGIT


class Link(NamedTuple):
    name: str
    title: str
    of: Callable[[Any], Any]  # from a probability to the linear predictor
    latent_variance: float


LINKS = (  # in the order of the kernels' numbers
    Link("logit", "Logistic", logit, math.pi**2 / 3),
    Link("probit", "Probit", ndtri, 1.0),
    Link("cloglog", "Complementary log-log", lambda p: np.log(-np.log1p(-p)), math.pi**2 / 6),
    Link("loglog", "Log-log", lambda p: -np.log(-np.log(p)), math.pi**2 / 6),
)
LINK_NAMES = tuple(link.name for link in LINKS)


def link_number(name: str, argument: str = "link") -> int:
    check_choice(argument, name, LINK_NAMES)
    return LINK_NAMES.index(name)


def require_logit(link: int, purpose: str, instead: str) -> None:
    if link != LOGIT:
        raise InputError(
            f"{purpose} needs the logit link, not {LINK_NAMES[link]}; use {instead}",
            code="not_logit",
        )
