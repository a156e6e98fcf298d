"""What a started schedule will do, worked out without a model."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from curriculum.checks import CurriculumError
from curriculum.schedules.base import Learner, Lesson, Schedule


def planned_steps(schedule: Schedule) -> int | None:
    """The steps in the schedule's plan, if it knows its length and the size of each epoch."""
    sizes = [schedule.size(epoch) for epoch in range(schedule.length() or 0)]
    steps = [schedule.catalog.steps(size) for size in sizes if size is not None]
    return sum(steps) if sizes and len(steps) == len(sizes) else None


def epochs_within(schedule: Schedule, max_steps: int) -> int:
    """The epochs that `max_steps` takes; an upper bound if their sizes are not known."""
    epochs = steps = 0
    while steps < max_steps:
        size = schedule.size(epochs)
        if size is None:
            return epochs + max_steps - steps
        epochs, steps = epochs + 1, steps + schedule.catalog.steps(size)
    return epochs


def checked_lesson(schedule: Schedule, epoch: int, learner: Learner) -> Lesson:
    """Ask for a lesson, and refuse one that would quietly train on something else."""
    lesson = schedule.lesson(epoch, learner)
    source, size = f"{type(schedule).__name__}.lesson({epoch})", schedule.catalog.size
    if not isinstance(lesson, Lesson):
        raise CurriculumError(f"{source} must return a Lesson. Received: {type(lesson).__name__}")
    indices = np.asarray(lesson.indices)
    if indices.ndim != 1 or not len(indices) or indices.dtype.kind not in "iu":
        raise CurriculumError(
            f"{source} must give a non-empty list of example numbers. "
            f"Received: {indices.dtype} of shape {indices.shape}"
        )
    if indices.min() < 0 or indices.max() >= size:
        raise CurriculumError(
            f"{source} must give examples from 0 to {size - 1}. "
            f"Received: {indices.min()} to {indices.max()}"
        )
    weights = None if lesson.weights is None else np.asarray(lesson.weights, np.float32)
    if weights is not None and (weights.shape != indices.shape or not np.isfinite(weights).all()):
        raise CurriculumError(f"{source} must give one finite weight for each of its examples.")
    return replace(lesson, indices=indices, weights=weights)


class QuickLearner:
    """Stands in for a model that gets everything right, and notes whether it was asked."""

    logs: Mapping[str, float] = {"loss": 0.0, "accuracy": 1.0, "val_loss": 0.0, "val_accuracy": 1.0}

    def __init__(self) -> None:
        self.consulted = False
        self._rng = np.random.default_rng(0)

    def measure(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.consulted = True
        return self._rng.random(len(indices)), np.ones(len(indices))


def rehearse(schedule: Schedule, steps: int, learner: Learner) -> Iterator[Lesson]:
    """The lessons that `steps` steps would train on, the last one cut to fit."""
    catalog = schedule.catalog
    for epoch in itertools.count():
        lesson = checked_lesson(schedule, epoch, learner)
        yield replace(lesson, indices=lesson.indices[: steps * catalog.batch_size], weights=None)
        steps -= catalog.steps(len(lesson.indices))
        if steps <= 0:
            return
        schedule.observe(epoch, learner)
