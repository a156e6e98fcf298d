"""Scoring a model on held-out examples, and stopping when it reaches the target."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from curriculum.data import forward
from curriculum.data.measure import judge
from curriculum.schedules.catalog import groups, level_edges
from curriculum.tasks import Problem, Splits

MOST_LEVELS = 10
LEAST_PER_LEVEL = 16
MOST_BYTES_KEPT = 64 << 20


@dataclass
class Marks:
    """For each of some examples, its loss and whether it was right."""

    losses: np.ndarray
    correct: np.ndarray
    detail: np.ndarray  # (examples, outputs): right or wrong if outputs are named, else the target

    def __len__(self) -> int:
        return len(self.losses)

    def __getitem__(self, rows: Any) -> "Marks":
        return Marks(*(array[rows] for array in vars(self).values()))

    def __add__(self, other: "Marks") -> "Marks":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Marks(*map(np.concatenate, pairs))

    def summary(self, problem: Problem, prefix: str, weights: Any = None) -> dict[str, float]:
        each = {"loss": self.losses}
        if problem.kind == "regression":
            variance = self.detail.var(axis=0).mean()
            each["r2"] = 1 - self.losses / variance if variance else np.zeros(len(self))
        else:
            each["accuracy"] = self.correct
        for name, right in zip(problem.output_names, self.detail.T, strict=False):
            each[f"{name}_accuracy"] = right
        return {f"{prefix}_{k}": float(np.average(v, weights=weights)) for k, v in each.items()}


def mark(model: Any, problem: Problem, batches: Iterable[forward.Batch]) -> Marks:
    pieces = []
    for y, output in forward.predictions(model, batches):
        detail = (output > 0.5) == (y > 0.5) if problem.output_names else y.reshape(len(y), -1)
        pieces.append((*judge(model, y, output), detail))
    return Marks(*map(np.concatenate, zip(*pieces, strict=True)))


class Validation(keras.callbacks.Callback):
    """Logs `val_` scores on a fixed sample after each epoch, and stops at `target`.

    It reads on past the sample for as long as the whole set could still meet the target, so it
    stops exactly when validating everything each epoch would. It begins with the examples that
    were hardest last time, as their mistakes rule the target out soonest.
    """

    turn = -20  # the schedule may use these logs

    def __init__(self, splits: Splits, sample: int | None, target: float | None) -> None:
        super().__init__()
        self._problem, self._examples, self._target = splits.problem, splits.validation, target
        size = len(self._examples)
        self._order = np.random.default_rng(0).permutation(size)
        self._sample = min(sample or size, size)
        self._levels = self._rows_by_level(splits)
        # Rare levels get rows beyond the sample, which count only towards their own accuracy.
        wanted = [rows[:LEAST_PER_LEVEL] for rows in self._levels.values()]
        rare = np.concatenate([np.empty(0, int), *wanted])
        total = self._sample  # the sample makes room for them, as one row more is one batch more
        sizes = range(total, total // 2, -1)
        self._sample = next((n for n in sizes if n + np.sum(rare >= n) <= total), total)
        self._extra = rare[rare >= self._sample]
        self._kept: list[forward.Batch] = []
        self._hardest = np.empty(0, int)
        self.whole: dict[str, float] = {}  # the last epoch's scores, if they cover every example

    @property
    def reached(self) -> bool:
        return self._target is not None and self.whole.get("val_accuracy", 0) >= self._target

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        size = len(self._order)
        places = np.concatenate([np.arange(self._sample), self._extra])
        first = mark(self.model, self._problem, self._each_epochs_batches(places))
        correct = np.full(size, np.nan)
        correct[places] = first.correct
        marks, weights = first[: self._sample], None
        if len(marks) < size and self._within_reach(marks):
            places, marks, weights = self._read_on(marks)
            if len(marks) == size:
                correct[places] = marks.correct
        scores = marks.summary(self._problem, "val", weights)
        logs.update(scores, val_examples=len(marks))
        for level, rows in self._levels.items():
            logs[f"val_accuracy_level_{level}"] = float(np.nanmean(correct[rows]))
        self.whole = scores if len(marks) == size else {}
        if self.reached:
            self.model.stop_training = True

    def get_state(self) -> dict[str, Any]:
        return {"whole": self.whole, "hardest": self._hardest.tolist()}

    def set_state(self, state: dict[str, Any]) -> None:
        self.whole, self._hardest = state["whole"], np.array(state.get("hardest", []), int)

    def _read_on(self, marks: Marks) -> tuple[np.ndarray, Marks, np.ndarray]:
        """Past the sample, until the target is out of reach: the places, marks and weights."""
        size, sample, hardest = len(self._order), self._sample, self._hardest
        rest = np.setdiff1d(np.arange(sample, size), hardest, assume_unique=True)
        queue = np.concatenate([np.arange(sample), hardest, rest])
        while len(marks) < size and self._within_reach(marks):
            more = math.ceil(len(marks) / 2 / forward.SMALL_BATCH) * forward.SMALL_BATCH
            places = queue[len(marks) : len(marks) + more]
            marks += mark(self.model, self._problem, self._batches(places))
        # The hardest were chosen, so they stand only for themselves; the others stand for the rest.
        weights = np.full(len(marks), (size - len(hardest)) / (len(marks) - len(hardest)))
        weights[sample : sample + len(hardest)] = 1
        by_loss = np.argsort(-marks.losses[sample:], kind="stable")
        self._hardest = queue[sample:][by_loss[: forward.SMALL_BATCH]]
        return queue[: len(marks)], marks, weights

    def _batches(self, places: np.ndarray) -> Iterator[forward.Batch]:
        return forward.batches(self.model, self._examples, self._order[places])

    def _each_epochs_batches(self, places: np.ndarray) -> Iterable[forward.Batch]:
        """Read once and kept as tensors, unless they are large."""
        batches, examples = self._batches(places), self._examples
        if examples.ragged or examples.row_bytes * len(places) > MOST_BYTES_KEPT:
            return batches
        if not self._kept:
            self._kept = [each._replace(x=tf.convert_to_tensor(each.x)) for each in batches]
        return self._kept

    def _within_reach(self, marks: Marks) -> bool:
        size, wrong = len(self._order), len(marks) - marks.correct.sum()
        return self._target is not None and (size - wrong) / size >= self._target

    def _rows_by_level(self, splits: Splits) -> dict[int, np.ndarray]:
        own, trained = self._examples.difficulty, splits.train.difficulty
        if own is None or trained is None or self._problem.kind == "regression":
            return {}
        edges = level_edges(trained, MOST_LEVELS)
        levels = np.searchsorted(edges, own[self._order]).clip(max=len(edges) - 1)
        return {int(levels[rows[0]]): rows for rows in groups(levels)}
