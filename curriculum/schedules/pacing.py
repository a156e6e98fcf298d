"""Pacing functions: the share of the sorted examples that is open at step `t` of `total`."""

import math
from collections.abc import Callable

FAMILIES: dict[str, Callable[[float], float]] = {
    "linear": lambda u: u,
    "quadratic": lambda u: u**2,
    "root": math.sqrt,
    "exponential": lambda u: math.expm1(10 * u) / math.expm1(10),
    "logarithmic": lambda u: 1 + 0.1 * math.log(u + math.exp(-10)),
    "step": math.floor,
}


def family(name: str, t: float, total: float, initial: float, full_at: float) -> float:
    """initial + (1 - initial) f(t / (full_at total)), for f in `FAMILIES`.

    >>> round(family("quadratic", 25, 100, initial=0.1, full_at=0.5), 3)
    0.325
    """
    u = t / (full_at * total)
    return 1.0 if u >= 1 else min(1.0, initial + (1 - initial) * FAMILIES[name](u))


def geometric(t: float, initial: float, growth: float, period: int) -> float:
    """initial growth^floor(t / period).

    >>> geometric(250, initial=0.125, growth=2, period=100)
    0.5
    """
    periods_to_full = math.ceil(-math.log(initial) / math.log(growth))
    return min(1.0, initial * growth ** min(t // period, periods_to_full))


def root_p(t: float, total: float, initial: float, power: float) -> float:
    """(initial^power + (1 - initial^power) t / total)^(1 / power).

    >>> round(root_p(50, 100, initial=0.1, power=3), 4)
    0.794
    """
    return min(1.0, (initial**power + (1 - initial**power) * t / total) ** (1 / power))


def baby_step(t: float, total: float, buckets: int) -> float:
    """One more of `buckets` equal buckets for each equal part of the time.

    >>> baby_step(30, 100, buckets=4)
    0.5
    """
    return min(buckets, math.floor(t * buckets / total) + 1) / buckets
