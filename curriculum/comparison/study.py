"""`compare`: schedules against a control, on the user's own model, from Python."""

import copy
import itertools
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
from rich.progress import Progress

from curriculum import checks
from curriculum.checks import CurriculumError
from curriculum.comparison.grouping import CONTROL_ARM
from curriculum.comparison.report import Report
from curriculum.data.sharded import ShardedExamples
from curriculum.data.trees import Tree
from curriculum.fit.dataset import ShardedDataset
from curriculum.schedules import Schedule
from curriculum.schedules.mix import unscheduled
from curriculum.store.folder import RunFolder
from curriculum.store.score_cache import Cost, cost_of
from curriculum.training.trial import Setup, Trial


def compare(
    build: Callable[[], keras.Model],
    data: ShardedDataset | tuple[Tree, ...],
    arms: Mapping[str, Schedule],
    *,
    validation_data: Tree,
    test_data: Tree = None,
    max_steps: int | Sequence[int] | None = None,
    max_seconds: float | Sequence[float] | None = None,
    seeds: int | Sequence[int] = 5,
    directory: str | Path | None = None,
    metric: str | None = None,
    mode: str = "auto",
    target: float | None = None,
    validations: int = 10,
    rate_decay: bool = True,
    callbacks: Callable[[], Sequence[keras.callbacks.Callback]] = tuple,
    class_weight: Mapping[int, float] | None = None,
    tuning_seconds: Mapping[str, float] | None = None,
    verbose: bool = True,
) -> Report:
    """Train each arm and a shuffled control on several seeds, and say whether they differ.

    Called again with the same `directory`, it skips finished runs and resumes the rest.

    Args:
        build: returns a new compiled model. Keras's random seed is set before each call.
        data: a `ShardedDataset`, or `(x, y)`.
        arms: schedules by name. One named "control" takes the place of the shuffled one.
        validation_data, test_data: as `fit` takes them. The last model's score on the test data
            decides, or without any, on the validation data.
        max_steps, max_seconds: each run's budget. A list makes a ladder, which shows the saving.
        seeds: their number, or the seeds themselves.
        directory: for the run folders; by default a new temporary one.
        metric, mode: what to compare, and whether its "min" or "max" is best. By default the
            first compiled metric whose direction Keras knows, or else the loss.
        target: a validation score, to compare the time that each arm needs for it.
        validations: even points of the budget at which every arm is validated.
        rate_decay: let a constant learning rate fall to 0 over each run's budget.
        callbacks: returns new callbacks for each run.
        tuning_seconds: by arm, time spent on tuning it, which is added to its own.
    """
    checks.expect(
        callable(build) and not isinstance(build, keras.Model),
        "build",
        "a function that returns a new compiled model",
        build,
    )
    is_named = isinstance(arms, Mapping) and bool(arms)
    checks.expect(is_named, "arms", 'a dict such as {"grow": schedule}', arms)
    for name, schedule in arms.items():
        checks.expect(isinstance(schedule, Schedule), f"arms[{name!r}]", "a Schedule", schedule)
    checks.expect(validation_data is not None, "validation_data", "held-out data", None)
    checks.choice("mode", mode, ("auto", "min", "max"))
    tuning_seconds = tuning_seconds or {}
    for name in tuning_seconds:
        checks.choice("a key of tuning_seconds", name, arms)
    dataset = _as_dataset(data)
    arms = {CONTROL_ARM: unscheduled(dataset.catalog), **arms}
    setup = Setup(
        build=build,
        data=dataset,
        validation_data=validation_data,
        test_data=test_data,
        metric=metric and metric.removeprefix("val_"),
        mode=mode,
        validations=validations,
        rate_decay=rate_decay,
        callbacks=callbacks,
        class_weight=class_weight,
    )
    root = Path(directory or tempfile.mkdtemp(prefix="curriculum-")).expanduser()
    budgets = _budgets(max_steps, max_seconds)
    costs = {
        name: _preparation(dataset, schedule, tuning_seconds.get(name, 0.0))
        for name, schedule in arms.items()
    }
    trials = [
        Trial(
            setup, name, arms[name], seed, *budget, costs[name], _folder(root, name, budget, seed)
        )
        for seed, budget, name in _in_fair_order(_seeds(seeds), budgets, list(arms))
    ]
    if len({trial.folder.path for trial in trials}) < len(trials):
        raise CurriculumError(f"The arms' names must differ in letters or digits: {list(arms)}")
    for trial in trials:
        trial.refuse_other_run()
    with Progress(disable=not verbose, transient=True, refresh_per_second=2) as bar:
        task = bar.add_task("", total=len(trials))
        for done, trial in enumerate(trials):
            bar.update(task, completed=done, description=trial.folder.path.name)
            trial.run(lambda share, done=done: bar.update(task, completed=done + share))  # type: ignore[misc]
    return Report([trial.folder.path for trial in trials], target)


def _as_dataset(data: ShardedDataset | tuple[Tree, ...]) -> ShardedDataset:
    if isinstance(data, ShardedDataset):
        return data
    is_pair = isinstance(data, tuple) and len(data) == 2
    checks.expect(is_pair, "data", "a ShardedDataset, or (x, y)", type(data))
    return ShardedDataset(*data)


def _budgets(
    steps: int | Sequence[int] | None, seconds: float | Sequence[float] | None
) -> list[tuple[int | None, float | None]]:
    if (steps is None) == (seconds is None):
        raise CurriculumError("Give `compare` one budget: `max_steps` or `max_seconds`.")
    amounts = np.unique(seconds if steps is None else steps).tolist()  # type: ignore[arg-type]
    for amount in amounts:
        if steps is None:
            checks.number("max_seconds", amount, "(0, inf)")
        else:
            checks.integer("max_steps", amount)
    return [(None, float(amount)) if steps is None else (amount, None) for amount in amounts]


def _seeds(seeds: int | Sequence[int]) -> list[int]:
    if isinstance(seeds, int):
        checks.integer("seeds", seeds)
        return list(range(seeds))
    for seed in seeds:
        checks.integer("a seed", seed, 0, 2**32 - 1)
    return list(dict.fromkeys(map(int, seeds)))


def _in_fair_order(
    seeds: list[int], budgets: list[tuple[int | None, float | None]], names: list[str]
) -> list[tuple[int, tuple[int | None, float | None], str]]:
    """The arms take turns to go first, as a machine's speed drifts."""
    return [
        (seed, budget, names[(place + turn) % len(names)])
        for (turn, seed), budget in itertools.product(enumerate(seeds), budgets)
        for place in range(len(names))
    ]


def _preparation(data: ShardedExamples, schedule: Schedule, tuning_seconds: float) -> Cost:
    """Scoring difficulty counts for a schedule that cannot start without it."""
    checks.number("tuning_seconds", tuning_seconds)
    copy.copy(schedule).start(data.catalog)  # so that a fault shows before any training
    try:
        copy.copy(schedule).start(replace(data.catalog, difficulty=None))
    except CurriculumError:
        scoring = cost_of(data.catalog.difficulty)
        return Cost(scoring.steps, (scoring.seconds or 0.0) + tuning_seconds)
    return Cost(0, tuning_seconds)


def _folder(root: Path, arm: str, budget: tuple[int | None, float | None], seed: int) -> RunFolder:
    steps, seconds = budget
    amount = f"steps={steps}" if steps else f"seconds={seconds:g}"
    name = re.sub(r"[^\w.+-]", "_", str(arm)).lstrip(".")
    return RunFolder(root / f"{name},{amount},seed={seed}")
