"""`dry_run=true`: what would be trained on, by stage."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from curriculum.sampling.course import Course
from curriculum.store.result import sources_table
from curriculum.terminal import counted, say, table
from curriculum.training.plan import Plan
from curriculum.training.settings import Settings
from curriculum.training.sources import source_results

MOST_LISTED = 6
MOST_REHEARSED_EPOCHS = 20_000


@dataclass
class _Stage:
    seen: np.ndarray  # whether each example is trained on
    form: str
    epochs: int = 0
    steps: int = 0
    shards: dict[int, None] = field(default_factory=dict)
    classes: Counter[int] = field(default_factory=Counter)


class _QuickModel:
    """Stands in for a model that gets everything right, and notes whether it was asked."""

    def __init__(self) -> None:
        self.logs = {"loss": 0.0, "accuracy": 1.0, "val_loss": 0.0, "val_accuracy": 1.0}
        self.consulted = False
        self._rng = np.random.default_rng(0)

    def measure(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.consulted = True
        return self._rng.random(len(rows)), np.ones(len(rows))


def _rehearsal(plan: Plan, model: _QuickModel) -> Iterator[tuple[Course, np.ndarray, int]]:
    """For each epoch of the first attempt: the course as it stands, the examples and the steps."""
    horizon = plan.usual_steps
    budget = min(horizon, plan.max_steps or horizon)
    catalog = plan.data.catalog
    course = Course(catalog, plan.schedule, budget, horizon, model.measure, None, plan.validations)
    course.logs = model.logs
    while not course.out_of_budget:
        part = course.open_lesson()
        rows = course.lesson.indices[part]
        steps = math.ceil(len(rows) / course.batch_size)
        yield course, rows, steps
        course.advance(steps)


def show_plan(settings: Settings, plan: Plan) -> None:
    catalog, splits, model = plan.data.catalog, plan.splits, _QuickModel()
    classes = splits.train.classes if splits.problem.has_accuracy else None
    names = _class_names(plan, classes)
    rows: list[list[object]] = []
    ever, number, stage = np.zeros(catalog.size, bool), None, None
    epochs = steps = 0
    for course, indices, own_steps in _rehearsal(plan, model):
        if stage is None or course.stage != number:
            rows += [_row(number, stage, names)] if stage else []
            form = ", ".join(f"{name} {value:g}" for name, value in course.form.logs.items())
            number, stage = course.stage, _Stage(np.zeros(catalog.size, bool), form)
        stage.seen[indices] = ever[indices] = True
        stage.epochs += 1
        stage.steps += own_steps
        epochs += 1
        steps += own_steps
        if course.lesson.shard >= 0:
            stage.shards[course.lesson.shard] = None
        if classes is not None:
            stage.classes.update(dict(enumerate(np.bincount(classes[indices]).tolist())))
        if epochs == MOST_REHEARSED_EPOCHS:
            say(f"Only the first {epochs:,} epochs are shown.")
            break
    assert stage is not None
    header = ["stage", "shards", "epochs", "steps", "examples", "class balance"]
    header.append("form" if stage.form else "")
    say(describe_data(plan))
    say(table([header, *rows, _row(number, stage, names)]))
    if sources := source_results(course):
        say(table(sources_table(sources)))
    say(f"In all: {counted(epochs, 'epoch')}, {counted(steps, 'step')}.")
    say(f"Never trained on: {_never(plan, ever)}")
    if settings.max_seconds:
        say(f"The clock decides how many steps {settings.max_seconds:g} s are. Shown: `passes`.")
    if model.consulted:
        say("This schedule adapts to the model. Shown: a model that learns each stage at once.")
    if settings.difficulty.needs_a_model:
        say("Difficulty comes from a model. Shown: random stand-in scores.")
    if settings.target_accuracy:
        say(f"Training stops early at {settings.target_accuracy:.2%} validation accuracy.")
    if settings.attempts > 1:
        say(f"If the plan ends stuck, it starts again: at most {settings.attempts} attempts.")


def describe_data(plan: Plan) -> str:
    splits, sizes = plan.splits, plan.data.catalog.shard_sizes
    each = f"{sizes.min():,}" + (f" to {sizes.max():,}" if np.ptp(sizes) else "")
    shards = f"{len(sizes):,} shards of {each}" if len(sizes) > 1 else "1 shard"
    counts = (
        f"Data: {len(splits.train):,} to train ({shards}), {len(splits.validation):,} to "
        f"validate, {len(splits.test):,} to test."
    )
    return "\n".join([counts, *splits.notes])


def _class_names(plan: Plan, classes: np.ndarray | None) -> list[str]:
    if classes is None:
        return []
    y = plan.splits.train.take(np.unique(classes, return_index=True)[1])[1]
    return plan.splits.codec.truths(y) if plan.splits.codec else [str(row) for row in y]


def _row(number: object, stage: _Stage, names: list[str]) -> list[object]:
    total = stage.classes.total()
    common = stage.classes.most_common()
    shares = [f"{names[label]} {count / total:.0%}" for label, count in common]
    if len(shares) > MOST_LISTED:
        shares = [*shares[:2], f"... ({len(shares)} classes) ...", shares[-1]]
    shards = ", ".join(map(str, stage.shards)) or "mixed"
    if len(stage.shards) > MOST_LISTED:
        shards = f"{len(stage.shards):,} shards"
    counts = (f"{count:,}" for count in (stage.epochs, stage.steps, int(stage.seen.sum())))
    return [number, shards, *counts, ", ".join(shares) or "-", stage.form]


def _never(plan: Plan, ever: np.ndarray) -> str:
    if ever.all():
        return "no example."
    text = f"{(~ever).sum():,} examples ({1 - ever.mean():.1%})"
    untouched = np.flatnonzero(~np.logical_or.reduceat(ever, plan.data.catalog.shard_bounds[:-1]))
    if len(untouched):
        more = f" and {len(untouched) - MOST_LISTED} more" if len(untouched) > MOST_LISTED else ""
        text += f", among them all of shard {', '.join(map(str, untouched[:MOST_LISTED]))}{more}"
    return f"{text}."
