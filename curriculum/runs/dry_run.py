"""`dry_run=true`: what would be trained on, by stage."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from curriculum.runs.setup import Setup, scored_by_model
from curriculum.schedules.plan import QuickLearner, rehearse
from curriculum.terminal import counted, say, table

MOST_LISTED = 6
MOST_REHEARSED_EPOCHS = 20_000


@dataclass
class _Stage:
    seen: np.ndarray  # whether each example is trained on
    epochs: int = 0
    steps: int = 0
    shards: dict[int, None] = field(default_factory=dict)
    classes: Counter[int] = field(default_factory=Counter)


def show_plan(config: dict[str, Any], setup: Setup) -> None:
    catalog, splits, learner = setup.catalog, setup.splits, QuickLearner()
    classes = None if splits.problem.kind == "regression" else splits.train.classes
    names = _class_names(setup, classes)
    setup.schedule.start(catalog)
    rows: list[list[Any]] = []
    ever, number, stage = np.zeros(catalog.size, bool), None, None
    epochs = steps = 0
    for lesson in rehearse(setup.schedule, min(setup.horizon, setup.max_steps), learner):
        if stage is None or lesson.stage != number:
            rows += [_row(number, stage, names)] if stage else []
            number, stage = lesson.stage, _Stage(np.zeros(catalog.size, bool))
        stage.seen[lesson.indices] = ever[lesson.indices] = True
        stage.epochs, epochs = stage.epochs + 1, epochs + 1
        lesson_steps = catalog.steps(len(lesson.indices))
        stage.steps, steps = stage.steps + lesson_steps, steps + lesson_steps
        if lesson.shard >= 0:
            stage.shards[lesson.shard] = None
        if classes is not None:
            stage.classes.update(dict(enumerate(np.bincount(classes[lesson.indices]).tolist())))
        if epochs == MOST_REHEARSED_EPOCHS:
            say(f"Only the first {epochs:,} epochs are shown.")
            break
    assert stage is not None
    header = ["stage", "shards", "epochs", "steps", "examples", "class balance"]
    say(describe_data(setup))
    say(table([header, *rows, _row(number, stage, names)]))
    say(f"In all: {counted(epochs, 'epoch')}, {counted(steps, 'step')}.")
    say(f"Never trained on: {_never(setup, ever)}")
    if learner.consulted:
        say("This schedule adapts to the model. Shown: a model that learns each stage at once.")
    if scored_by_model(config):
        say("Difficulty comes from a model. Shown: random stand-in scores.")
    if config["target_accuracy"]:
        say(f"Training stops early at {config['target_accuracy']:.2%} validation accuracy.")
    if config["attempts"] > 1:
        say(f"If the plan ends stuck, it starts again: at most {config['attempts']} attempts.")


def describe_data(setup: Setup) -> str:
    splits, sizes = setup.splits, setup.catalog.shard_sizes
    each = f"{sizes.min():,}" + (f" to {sizes.max():,}" if np.ptp(sizes) else "")
    shards = f"{len(sizes):,} shards of {each}" if len(sizes) > 1 else "1 shard"
    counts = (
        f"Data: {len(splits.train):,} to train ({shards}), {len(splits.validation):,} to "
        f"validate, {len(splits.test):,} to test."
    )
    return "\n".join([counts, *splits.notes])


def _class_names(setup: Setup, classes: np.ndarray | None) -> list[str]:
    if classes is None:
        return []
    y = setup.splits.train.take(np.unique(classes, return_index=True)[1])[1]
    return setup.splits.codec.truths(y) if setup.splits.codec else [str(row) for row in y]


def _row(number: Any, stage: _Stage, names: list[str]) -> list[Any]:
    total = stage.classes.total()
    common = stage.classes.most_common()
    shares = [f"{names[label]} {count / total:.0%}" for label, count in common]
    if len(shares) > MOST_LISTED:
        shares = [*shares[:2], f"... ({len(shares)} classes) ...", shares[-1]]
    shards = ", ".join(map(str, stage.shards)) or "mixed"
    if len(stage.shards) > MOST_LISTED:
        shards = f"{len(stage.shards):,} shards"
    counts = (f"{count:,}" for count in (stage.epochs, stage.steps, int(stage.seen.sum())))
    return [number, shards, *counts, ", ".join(shares) or "-"]


def _never(setup: Setup, ever: np.ndarray) -> str:
    if ever.all():
        return "no example."
    text = f"{(~ever).sum():,} examples ({1 - ever.mean():.1%})"
    untouched = np.flatnonzero(~np.logical_or.reduceat(ever, setup.catalog.shard_bounds[:-1]))
    if len(untouched):
        more = f" and {len(untouched) - MOST_LISTED} more" if len(untouched) > MOST_LISTED else ""
        text += f", among them all of shard {', '.join(map(str, untouched[:MOST_LISTED]))}{more}"
    return f"{text}."
