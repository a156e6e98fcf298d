"""From a config to the data, the schedule and the budget, without TensorFlow."""

import math
from dataclasses import dataclass, replace
from typing import Any

from curriculum import checks, schedules
from curriculum.checks import CurriculumError
from curriculum.runs import schema
from curriculum.runs.command import instantiate
from curriculum.schedules.plan import planned_steps
from curriculum.tasks import Splits


@dataclass
class Setup:
    splits: Splits
    schedule: schedules.Schedule
    catalog: schedules.Catalog
    horizon: int  # the length that paces and learning rates are fitted to
    max_steps: int


def check(config: dict[str, Any]) -> tuple[Any, schedules.Schedule]:
    """Refuse a wrong config before any data is read. Returns the task and the schedule."""
    schema.check(config)
    task, schedule = (
        instantiate("task", config["task"]),
        instantiate("schedule", config["schedule"]),
    )
    checks.expect(hasattr(task, "load"), "task", "an object with `load(seed)`", task)
    checks.expect(isinstance(schedule, schedules.Schedule), "schedule", "a Schedule", schedule)
    return task, schedule


def prepare(config: dict[str, Any], horizon: int | None = None) -> Setup:
    """`horizon` is that of a run being resumed, which a larger budget leaves as it is."""
    task, schedule = check(config)
    splits = task.load(config["seed"])
    checks.expect(isinstance(splits, Splits), "task.load()", "a curriculum.tasks.Splits", splits)
    if splits.problem.kind == "regression":
        for key, unset in (("target_accuracy", None), ("attempts", 1)):
            checks.expect(config[key] == unset, key, f"{unset} for regression", config[key])
    if config["difficulty"]["kind"] == "function":
        function = instantiate(
            "difficulty", {"_target_": config["difficulty"]["function"]}, _partial_=True
        )
        splits.train = splits.train.with_difficulty(function)
        splits.validation = splits.validation.with_difficulty(function)

    catalog = splits.train.catalog(splits.shard_size, config["batch_size"], config["seed"])
    if scored_by_model(config):  # until the real scores are in, any will do to lay out the plan
        catalog = replace(catalog, difficulty=catalog.rng("stand-in").random(catalog.size))
    by_passes = max(splits.least_steps, math.ceil(config["passes"] * catalog.steps_per_pass))
    schedule.start(replace(catalog, budget=horizon or config["max_steps"] or by_passes))
    own_plan = None if _open_ended(schedule) else planned_steps(schedule)
    horizon = horizon or config["max_steps"] or own_plan or by_passes
    retries = config["attempts"] if config["target_accuracy"] else 1
    max_steps = config["max_steps"] or horizon * retries
    if config["attempts"] > 1:
        if schedule.length() is None:
            raise CurriculumError("`attempts` needs a schedule with a `length()`.")
        if isinstance(schedule, schedules.Uniform):
            schedule.passes = math.ceil(horizon / catalog.steps_per_pass)
        schedule = schedules.Retry(schedule, config["attempts"])
    return Setup(splits, schedule, replace(catalog, budget=horizon), horizon, max_steps)


def scored_by_model(config: dict[str, Any]) -> bool:
    return config["difficulty"]["kind"] not in ("task", "function")


def _open_ended(schedule: schedules.Schedule) -> bool:
    """Whether the schedule has no length of its own choosing, and so takes `passes`."""
    if isinstance(schedule, schedules.Chain):
        *earlier, last = schedule.schedules
        sampled = (part for part in earlier if isinstance(part, schedules.Sampled))
        return any(map(_open_ended, (*sampled, last)))
    if isinstance(schedule, schedules.Sampled):
        return schedule.steps is None
    return isinstance(schedule, schedules.Uniform) and schedule.passes == 1
