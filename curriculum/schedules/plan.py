"""What a started schedule will do, worked out without a model."""

from dataclasses import replace

import numpy as np

from curriculum.checks import CurriculumError
from curriculum.schedules.base import Lesson, Schedule
from curriculum.schedules.learner import Learner


def planned_steps(schedule: Schedule) -> int | None:
    """The steps in the schedule's plan, if it knows its length and the size of each epoch."""
    sizes = [schedule.size(epoch) for epoch in range(schedule.length() or 0)]
    steps = [schedule.catalog.steps(size) for size in sizes if size is not None]
    return sum(steps) if sizes and len(steps) == len(sizes) else None


def planned_examples(schedule: Schedule) -> int | None:
    sizes = [schedule.size(epoch) for epoch in range(schedule.length() or 0)]
    return None if None in sizes else sum(filter(None, sizes))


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
    sources = schedule.catalog.sources
    if sources and sources.streams and lesson.limits is None:
        raise CurriculumError(
            f"{type(schedule).__name__} picks examples by number, and a stream has none. Use Mix."
        )
    weights = None if lesson.weights is None else np.asarray(lesson.weights, np.float32)
    if weights is not None and (weights.shape != indices.shape or not np.isfinite(weights).all()):
        raise CurriculumError(f"{source} must give one finite weight for each of its examples.")
    return replace(lesson, indices=indices, weights=weights)
