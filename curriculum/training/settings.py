"""A run's settings, typed, and checked once, before TensorFlow loads."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from curriculum import checks
from curriculum.schedules import Schedule
from curriculum.tasks import Task
from curriculum.training import rules
from curriculum.training.components import Component
from curriculum.training.scores import METRICS

Config: TypeAlias = dict[str, Any]  # as config.yaml holds it

GROUPS = ("task", "model", "schedule", "optimizer", "lr_schedule", "difficulty")
# These alter neither what is trained nor how it is scored.
INCIDENTAL = ("threads", "checkpoint_seconds", "distribute", "dry_run", "resume", "repeat", "audit")
DATA_PATHS = ("task.path", "task.folder", "task.validation", "task.test", "task.pictures")
PATHS = (*DATA_PATHS, "model.path", "difficulty.path")

TOP_LEVEL: dict[str, rules.Rule] = {
    "seed": partial(checks.integer, low=0, high=2**32 - 1),
    "data_seed": rules.optional(partial(checks.integer, low=0, high=2**32 - 1)),
    "batch_size": partial(checks.integer, high=1 << 20),
    "max_steps": rules.optional(partial(checks.integer, high=10**9)),
    "max_seconds": rules.optional(rules.number("(0, 1e8]")),
    "passes": rules.number("(0, 1e6]"),
    "target_accuracy": rules.optional(rules.number("(0, 1]")),
    "attempts": partial(checks.integer, high=100),
    "metric": rules.choice("auto", *dict.fromkeys(itertools.chain(*METRICS.values()))),
    "class_weight": rules.optional(rules.choice("auto", "balanced")),
    "model_outputs": rules.choice("auto", "probabilities", "logits"),
    "model_loss": checks.flag,
    "keep": rules.choice("best", "last"),
    "patience": rules.optional(checks.integer),
    "validation_sample": rules.optional(checks.integer),
    "validations": rules.optional(rules.or_auto(checks.integer)),
    "repeat": rules.optional(rules.text),
    "audit": checks.flag,
    "dry_run": checks.flag,
    "checkpoint_seconds": rules.NOT_NEGATIVE,
    "distribute": rules.choice("none", "mirrored", "multi_worker"),
    "threads": rules.optional(partial(checks.integer, high=4096)),
}
KEYS = (*TOP_LEVEL, *GROUPS, "callbacks", "resume")
FRACTIONAL = ("max_seconds", "passes", "target_accuracy", "checkpoint_seconds")
RATE_KINDS: dict[str, dict[str, rules.Rule]] = {
    "constant": {},
    "cosine": {"final": rules.number("[0, 1]")},
    "linear": {
        "final": rules.number("[0, 1]"),
        "hold": rules.number("[0, 1)"),
        "warmup_steps": partial(checks.integer, low=0),
    },
    "plateau": {"factor": rules.number("(0, 1)"), "patience": checks.integer},
    "polish": {"factor": rules.number("(0, 1)"), "at_accuracy": rules.number("(0, 1]")},
}
DIFFICULTY_KINDS: dict[str, dict[str, rules.Rule]] = {
    "task": {},
    "function": {"function": rules.text},
    "teacher": {"path": rules.text},
    "cross_validated": {"folds": partial(checks.integer, low=2), "passes": checks.integer},
    "learned_epoch": {"passes": checks.integer},
}


@dataclass(frozen=True)
class RateSchedule:
    """`RATE_KINDS` says which fields each kind has."""

    kind: str
    final: float = 0.0
    hold: float = 0.0
    warmup_steps: int = 0
    factor: float = 1.0
    patience: int = 1
    at_accuracy: float = 1.0


@dataclass(frozen=True)
class DifficultySource:
    """`DIFFICULTY_KINDS` says which fields each kind has."""

    kind: str
    function: str = ""
    path: str = ""
    folds: int = 0
    passes: int = 0

    @property
    def needs_a_model(self) -> bool:
        return self.kind not in ("task", "function")


@dataclass(frozen=True)
class Settings:
    """docs/training.md says what each means."""

    seed: int
    data_seed: int | None
    batch_size: int
    max_steps: int | None
    max_seconds: float | None
    passes: float
    target_accuracy: float | None
    attempts: int
    metric: str
    class_weight: str | None
    model_outputs: str
    model_loss: bool
    keep: str
    patience: int | None
    validation_sample: int | None
    validations: int | str | None
    repeat: str | None
    audit: bool
    dry_run: bool
    checkpoint_seconds: float
    distribute: str
    threads: int | None
    task: Task
    schedule: Schedule
    model: Component
    optimizer: Component
    lr_schedule: RateSchedule
    difficulty: DifficultySource
    callbacks: tuple[Component, ...]
    config: Config  # all of the above as plain data, to store and to compare

    @classmethod
    def from_config(cls, config: Config) -> "Settings":
        for key in config:
            checks.choice("a setting", key, KEYS)
        for key, rule in TOP_LEVEL.items():
            rule(key, config.get(key))
        config = with_absolute_paths(config) | {"resume": None}
        config |= {key: float(config[key]) for key in FRACTIONAL if config[key] is not None}
        optimizer = rules.checked_optimizer(config["optimizer"])
        callbacks = config["callbacks"]
        checks.expect(isinstance(callbacks, dict), "callbacks", "a mapping by name", callbacks)
        return cls(
            **{key: config[key] for key in TOP_LEVEL},
            task=_created("task", config, lambda task: hasattr(task, "load"), "have `load(seed)`"),
            schedule=_created(
                "schedule", config, lambda s: isinstance(s, Schedule), "be a Schedule"
            ),
            model=rules.checked_model(config["model"]),
            optimizer=optimizer,
            lr_schedule=RateSchedule(**_of_its_kind("lr_schedule", config, RATE_KINDS)),
            difficulty=DifficultySource(**_of_its_kind("difficulty", config, DIFFICULTY_KINDS)),
            callbacks=tuple(Component(f"callbacks.{k}", node) for k, node in callbacks.items()),
            config=config | {"optimizer": dict(optimizer.node)},
        )

    def __reduce__(self) -> tuple[Callable[[Config], "Settings"], tuple[Config]]:
        return Settings.from_config, (self.config,)  # a user's task or schedule may not pickle


def without_unused(saved: Config) -> Config:
    """A run of format 1 may have been given keys that nothing reads."""
    config = {key: value for key, value in saved.items() if key in KEYS}
    for group, kinds in (("lr_schedule", RATE_KINDS), ("difficulty", DIFFICULTY_KINDS)):
        node = config.get(group)
        if isinstance(node, dict) and node.get("kind") in kinds:
            used = ("kind", *kinds[node["kind"]])
            config[group] = {key: value for key, value in node.items() if key in used}
    return config


def with_absolute_paths(config: Config) -> Config:
    """So that a run can be resumed from another working directory."""
    for group, key in (name.split(".") for name in PATHS):
        node = config.get(group)
        if not isinstance(node, dict) or not isinstance(node.get(key), str):
            continue
        if str(node.get("_target_", "curriculum.")).startswith("curriculum."):
            config = config | {group: node | {key: str(Path(node[key]).expanduser().absolute())}}
    return config


def _created(group: str, config: Config, suits: Callable[[object], bool], must: str) -> Any:
    created = Component(group, config[group]).create()
    if not suits(created):
        raise checks.CurriculumError(f"The {group} must {must}. Received: {created!r}")
    return created


def _of_its_kind(
    group: str, config: Config, kinds: Mapping[str, Mapping[str, rules.Rule]]
) -> Config:
    node = config[group]
    checks.expect(isinstance(node, dict), group, "a config with a `kind`", node)
    checks.choice(f"{group}.kind", node.get("kind"), kinds)
    own_rules = kinds[node["kind"]]
    rules.apply(group, {"kind": rules.text, **own_rules}, dict.fromkeys(own_rules) | node)
    return node
