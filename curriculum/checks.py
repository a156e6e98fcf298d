"""Argument checks whose errors name the argument, what was expected and what came."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any


class CurriculumError(ValueError):
    """A fault in the input or the set-up, with a message that tells the user what to mend."""


class Resumable(CurriculumError):
    """A fault in the surroundings, such as a full disk: once it is mended, the run can go on."""


def expect(holds: bool, name: str, expected: str, value: Any) -> None:
    if not holds:
        raise CurriculumError(f"`{name}` must be {expected}. Received: {value!r}")


def integer(name: str, value: Any, low: int = 1, high: float = math.inf) -> None:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
    expect(whole and low <= value <= high, name, f"a whole number {bounds}", value)


def number(name: str, value: Any, interval: str = "[0, inf)") -> None:
    """Require a number in `interval`, written as in mathematics: "(0, 1]"."""
    low, high = (float(end) for end in interval[1:-1].split(","))
    inside = (
        isinstance(value, Real)
        and not isinstance(value, bool)
        and (low <= float(value) if interval[0] == "[" else low < float(value))
        and (float(value) <= high if interval[-1] == "]" else float(value) < high)
    )
    expect(inside, name, f"a number in {interval}", value)


def choice(name: str, value: Any, options: Collection[str]) -> None:
    expect(isinstance(value, str) and value in options, name, f"one of {', '.join(options)}", value)


def flag(name: str, value: Any) -> None:
    expect(isinstance(value, bool), name, "true or false", value)


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn nested settings into dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def unchanged(before: Mapping[str, Any], now: Mapping[str, Any], refusal: str) -> None:
    """Refuse, with each difference listed, unless two sets of settings agree."""
    old, new = flatten(before), flatten(now)
    changes = [
        f"  {key}: was {old.get(key)!r}, now {new.get(key)!r}"
        for key in {**old, **new}
        if old.get(key) != new.get(key)
    ]
    if changes:
        raise CurriculumError("\n".join([refusal, *changes]))
