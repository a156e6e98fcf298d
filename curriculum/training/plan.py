"""From settings to the data, the schedule and the budget, without TensorFlow."""

import math
from dataclasses import dataclass, replace

import numpy as np

from curriculum import checks
from curriculum.checks import CurriculumError
from curriculum.data.sharded import ShardedExamples
from curriculum.sampling.sampler import Sampler
from curriculum.schedules import Retry, Schedule
from curriculum.schedules.plan import planned_steps
from curriculum.tasks import Problem, Splits
from curriculum.tasks.files.codec import FilesCodec
from curriculum.tasks.files.task import Files
from curriculum.training.components import Component
from curriculum.training.scores import METRICS
from curriculum.training.settings import Settings

VALIDATIONS, TIMED_VALIDATIONS = 20, 10
DOMINANT_SHARE = 0.8  # from here on, always answering that class is a tempting model


@dataclass(frozen=True)
class Plan:
    splits: Splits
    data: ShardedExamples  # where a model is to score difficulty, with stand-in scores
    schedule: Schedule
    horizon: int | None  # the steps that paces and learning rates are fitted to
    max_steps: int | None  # the budget; more than the horizon if there may be further attempts
    usual_steps: int  # the horizon; under a budget in seconds alone, what it would have been
    validations: int | None  # None is after every epoch
    metric: str
    class_weight: dict[int, float] | None

    @property
    def fingerprints(self) -> dict[str, str]:
        sides = ("train", "validation", "test")
        return {side: getattr(self.splits, side).fingerprint for side in sides}


def lay_out(
    settings: Settings, horizon: int | None = None, codec: FilesCodec | None = None
) -> Plan:
    """`horizon` and `codec` are those of a run that is continued, and stay as they are."""
    splits = _load(settings, codec)
    class_weight = _class_weight(settings, splits)
    metric = _metric(settings, splits.problem, is_balanced=class_weight is not None)
    examples = splits.train
    if settings.difficulty.needs_a_model:  # until the real scores are in, any will do
        stand_ins = ShardedExamples(examples, seed=settings.seed).catalog.rng("stand-in")
        examples = examples.with_difficulty(stand_ins.random(len(examples)))
    data = ShardedExamples(
        examples,
        shard_size=splits.shard_size,
        batch_size=settings.batch_size,
        seed=settings.seed,
        transform=splits.transform,
        sources=splits.sources,
    )
    steps_per_pass = data.catalog.steps_per_pass
    by_passes = max(splits.least_steps, math.ceil(settings.passes * steps_per_pass))
    horizon = horizon or settings.max_steps
    schedule = settings.schedule
    started = Sampler(data, schedule, horizon=horizon or by_passes).schedule
    own_plan = None if schedule.open_ended else planned_steps(started)
    horizon = horizon or own_plan or by_passes
    if settings.attempts > 1:
        if started.length() is None:
            raise CurriculumError("`attempts` needs a schedule with a `length()`.")
        schedule = Retry(schedule.lasting(math.ceil(horizon / steps_per_pass)), settings.attempts)
    plans = settings.attempts if settings.target_accuracy else 1
    max_steps = settings.max_steps or horizon * plans
    by_time_alone = settings.max_seconds and not settings.max_steps
    return Plan(
        splits,
        data,
        schedule,
        horizon=None if by_time_alone else horizon,
        max_steps=None if by_time_alone else max_steps,
        usual_steps=horizon,
        validations=_validations(settings),
        metric=metric,
        class_weight=class_weight,
    )


def _validations(settings: Settings) -> int | None:
    """With "auto", whatever counts epochs or reads their scores still gets every one."""
    if not isinstance(settings.validations, str):
        return settings.validations
    is_built_in = type(settings.schedule).__module__.startswith("curriculum.")
    goes_by_epoch = settings.patience or settings.callbacks or settings.attempts > 1
    if goes_by_epoch or not is_built_in or settings.lr_schedule.kind == "plateau":
        return None
    return TIMED_VALIDATIONS if settings.max_seconds else VALIDATIONS


def _class_weight(settings: Settings, splits: Splits) -> dict[int, float] | None:
    """Weights under which each class counts the same."""
    wish = settings.class_weight
    if wish == "balanced":
        one_class = "auto or null, unless each example has one class"
        checks.expect(splits.problem.has_one_class, "class_weight", one_class, wish)
    if wish is None or not splits.problem.has_one_class:
        return None
    numbers = splits.train.classes
    if numbers is None:
        return None
    _, first, counts = np.unique(numbers, return_index=True, return_counts=True)
    if wish == "auto":
        if counts.max() < DOMINANT_SHARE * len(numbers):
            return None
        splits.notes.append(
            f"One class has {counts.max() / len(numbers):.1%} of the examples, so the classes are "
            "weighted to count the same (class_weight=null turns that off)."
        )
    labels = splits.train.take(first)[1].ravel().tolist()
    return {
        int(k): len(numbers) / (len(counts) * int(n)) for k, n in zip(labels, counts, strict=True)
    }


def _metric(settings: Settings, problem: Problem, is_balanced: bool) -> str:
    is_by_class = problem.has_one_class or problem.kind != "classes"
    options = METRICS[problem.kind if is_by_class else "multilabel"]
    if settings.metric == "auto":
        return "balanced_accuracy" if is_balanced else options[0]
    options = tuple(name for name in options if name != "auc" or problem.output_shape == (2,))
    checks.choice("metric", settings.metric, options)
    return settings.metric


def _load(settings: Settings, codec: FilesCodec | None) -> Splits:
    task = settings.task
    seed = settings.seed if settings.data_seed is None else settings.data_seed
    if isinstance(task, Files) and task.augment == "auto" and not settings.model.is_built_in_model:
        task = replace(task, augment="none")
    splits = task.load(seed, codec) if isinstance(task, Files) else task.load(seed)
    checks.expect(isinstance(splits, Splits), "task.load()", "a curriculum.tasks.Splits", splits)
    if splits.problem.kind in ("regression", "next_token"):
        target = settings.target_accuracy
        checks.expect(target is None, "target_accuracy", "null for this task", target)
        checks.expect(settings.attempts == 1, "attempts", "1 for this task", settings.attempts)
    if splits.sources and not (splits.sources.target or settings.schedule.mixes_sources):
        splits.sources = splits.held_by_source = None  # their logs would cost time, unasked
    if settings.difficulty.kind == "function":
        function = Component("difficulty", {"_target_": settings.difficulty.function}).partial()
        splits.train = splits.train.with_difficulty(function)
        splits.validation = splits.validation.with_difficulty(function)
    return splits
