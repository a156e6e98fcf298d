"""The types and ranges of the config, checked before TensorFlow loads.

Tasks and schedules check their own arguments. Models and optimizers would need Keras to do so,
so their rules are here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from hydra.core.config_store import ConfigStore

from curriculum import checks

Rule = Callable[[str, Any], None]


@dataclass
class Config:
    seed: int
    batch_size: int
    max_steps: int | None
    passes: float
    target_accuracy: float | None
    attempts: int
    keep: str
    patience: int | None
    validation_sample: int | None
    dry_run: bool
    resume: str | None
    checkpoint_seconds: float
    distribute: str
    threads: int | None
    callbacks: dict[str, Any]
    task: Any
    model: Any
    schedule: Any
    optimizer: Any
    lr_schedule: Any
    difficulty: Any


ConfigStore.instance().store(name="schema", node=Config)


def _number(interval: str) -> Rule:
    return partial(checks.number, interval=interval)


def _choice(*options: str) -> Rule:
    return partial(checks.choice, options=options)


def _optional(rule: Rule) -> Rule:
    return lambda name, value: None if value is None else rule(name, value)


def _integers(name: str, value: Any) -> None:
    checks.expect(isinstance(value, list) and bool(value), name, "a list such as [64,32]", value)
    for item in value:
        checks.integer(name, item)


def _text(name: str, value: Any) -> None:
    checks.expect(isinstance(value, str), name, "text", value)


POSITIVE, NOT_NEGATIVE, FRACTION = _number("(0, inf)"), _number("[0, inf)"), _number("[0, 1)")
TOP_LEVEL: dict[str, Rule] = {
    "seed": partial(checks.integer, low=0, high=2**32 - 1),
    "batch_size": partial(checks.integer, high=1 << 20),
    "max_steps": _optional(partial(checks.integer, high=10**9)),
    "passes": _number("(0, 1e6]"),
    "target_accuracy": _optional(_number("(0, 1]")),
    "attempts": partial(checks.integer, high=100),
    "keep": _choice("best", "last"),
    "patience": _optional(checks.integer),
    "validation_sample": _optional(checks.integer),
    "checkpoint_seconds": NOT_NEGATIVE,
    "distribute": _choice("none", "mirrored", "multi_worker"),
    "threads": _optional(partial(checks.integer, high=4096)),
}
GROUPS: dict[str, dict[str, Rule]] = {
    "optimizer": {
        "learning_rate": NOT_NEGATIVE,
        "learning_rate_power": _number("(-inf, 0]"),
        "initial_accumulator_value": NOT_NEGATIVE,
        "l1_regularization_strength": NOT_NEGATIVE,
        "l2_regularization_strength": NOT_NEGATIVE,
        "l2_shrinkage_regularization_strength": NOT_NEGATIVE,
        "beta": NOT_NEGATIVE,
        "beta_1": FRACTION,
        "beta_2": FRACTION,
        "rho": FRACTION,
        "momentum": _number("[0, 1]"),
        "epsilon": POSITIVE,
        "nesterov": checks.flag,
        "amsgrad": checks.flag,
        "centered": checks.flag,
        "weight_decay": _optional(NOT_NEGATIVE),
        "clipnorm": _optional(POSITIVE),
        "clipvalue": _optional(POSITIVE),
        "global_clipnorm": _optional(POSITIVE),
        "gradient_accumulation_steps": _optional(partial(checks.integer, low=2)),
    },
    "model": {
        "units": checks.integer,
        "dense_units": checks.integer,
        "hidden_units": _integers,
        "filters": _integers,
        "activation": _choice("relu", "tanh", "gelu", "elu", "silu", "sigmoid"),
        "dropout": FRACTION,
        "input_gain": POSITIVE,
        "update_bias": _number("(-inf, inf)"),
        "reset_bias": _number("(-inf, inf)"),
        "path": _text,
    },
    "lr_schedule": {
        "kind": _choice("constant", "cosine", "plateau", "polish"),
        "final": _number("[0, 1]"),
        "factor": _number("(0, 1)"),
        "patience": checks.integer,
        "at_accuracy": _number("(0, 1]"),
    },
    "difficulty": {
        "kind": _choice("task", "teacher", "cross_validated", "learned_epoch", "function"),
        "path": _text,
        "function": _text,
        "folds": partial(checks.integer, low=2),
        "passes": checks.integer,
    },
}
CHECKED_TARGETS = (
    "curriculum.",
    *(f"keras.optimizers.{name}" for name in ("SGD", "Ada", "RMSprop", "Nadam", "Ftrl")),
)


def check(config: dict[str, Any]) -> None:
    for key, rule in TOP_LEVEL.items():
        rule(key, config[key])
    for group in ("task", "schedule"):
        _check_target(group, config[group])
    for name, callback in config["callbacks"].items():
        _check_target(f"callbacks.{name}", callback)
    for group in GROUPS:
        check_group(group, config[group])


def check_group(group: str, node: Any) -> None:
    if group in ("model", "optimizer"):
        _check_target(group, node)
        if not node["_target_"].startswith(CHECKED_TARGETS):
            return  # the user's own code has its own arguments
    rules = GROUPS[group]
    for key, value in node.items():
        if key != "_target_":
            checks.choice(f"a key of {group}", key, rules)
            rules[key](f"{group}.{key}", value)


def _check_target(name: str, node: Any) -> None:
    has_target = isinstance(node, dict) and isinstance(node.get("_target_"), str)
    checks.expect(has_target, name, "a config with a `_target_`", node)
