"""Scoring a model on held-out examples, and stopping when it reaches the target."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import keras
import numpy as np

from curriculum.archive import State
from curriculum.data import columns
from curriculum.data.examples import Examples
from curriculum.data.outputs import as_probabilities, chosen_classes
from curriculum.fit.measuring import SMALL_BATCH, Examiner, Marked
from curriculum.fit.order import Turn
from curriculum.fit.scheduler import Logs
from curriculum.schedules.catalog import groups, level_edges
from curriculum.tasks import Problem, Splits
from curriculum.training.scores import ExampleScores, prefixed

MOST_LEVELS = 10
LEAST_PER_LEVEL = 16
OPTIONAL_SCORES = {"balanced_accuracy", "f1", "auc", "mae"}  # logged each epoch only as the metric


@dataclass
class Marker:
    """Compares a model's answers with the targets.

    Attributes:
        groups_by_length: whether training does. Sequences are then padded as little as there.
    """

    examiner: Examiner
    problem: Problem
    gives_logits: bool
    groups_by_length: bool = False

    def outputs(self, examples: Examples, rows: np.ndarray) -> Iterator[Marked]:
        """With probabilities as the outputs, where there are classes."""
        for piece in self.examiner.marks(examples, rows):
            outputs = piece.outputs.astype(np.float32, copy=False)
            if self.gives_logits:
                outputs = as_probabilities(outputs, self.problem.kind == "classes")
            yield Marked(piece.losses, piece.correct, piece.y, outputs)

    def mark(self, examples: Examples, rows: np.ndarray) -> ExampleScores:
        if not (self.groups_by_length and columns.is_ragged(examples.x)):
            return self._marked_in_turn(examples, rows)
        longest_first = np.argsort(-columns.sequence_lengths(examples.x)[rows], kind="stable")
        return self._marked_in_turn(examples, rows[longest_first])[np.argsort(longest_first)]

    def _marked_in_turn(self, examples: Examples, rows: np.ndarray) -> ExampleScores:
        if self.problem.kind == "next_token":  # its outputs are large, and its loss says all
            pieces = self.examiner.marks(examples, rows)
            return ExampleScores.joined(
                *(ExampleScores(losses, correct, y, y, correct) for losses, correct, y, _ in pieces)
            )
        return ExampleScores.joined(*map(self._scored, self.outputs(examples, rows)))

    def _scored(self, piece: Marked) -> ExampleScores:
        losses, _, y, outputs = piece
        answers = {"classes": chosen_classes, "multilabel": lambda given: given > 0.5}
        answer = answers.get(self.problem.kind, np.asarray)(outputs).reshape(len(y), -1)
        targets = y.reshape(len(y), -1).astype(float)
        wanted = targets > 0.5 if self.problem.kind == "multilabel" else targets
        correct = (answer == wanted).all(axis=1).astype(float)
        confidence = outputs.reshape(len(y), -1)[:, -1]
        return ExampleScores(losses, correct, targets, answer.astype(float), confidence)


class Validation(keras.callbacks.Callback):
    """Logs `val_` scores on a fixed sample after each epoch that is due, and stops at `target`.

    It reads on past the sample for as long as the whole set could still meet the target, so it
    stops exactly when validating everything each epoch would. It begins with the examples that
    were hardest last time, as their mistakes rule the target out soonest.
    """

    turn = Turn.VALIDATE

    def __init__(
        self,
        marker: Marker,
        splits: Splits,
        sample: int | None,
        target: float | None,
        metric: str,
        is_due: Callable[[], bool] = lambda: True,
    ) -> None:
        super().__init__()
        self._marker = marker
        self._is_due = is_due
        self._unlogged = OPTIONAL_SCORES - {metric}
        self._problem = splits.problem
        self._examples = splits.validation
        self._target = target
        self._by_source = splits.held_by_source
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
        self._hardest = np.empty(0, int)
        self.whole: dict[str, float] = {}  # the last epoch's scores, if they cover every example

    @property
    def reached(self) -> bool:
        return self._target is not None and self.whole.get("val_accuracy", 0) >= self._target

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if not self._is_due():
            self.whole = {}
            return
        size = len(self._order)
        places = np.concatenate([np.arange(self._sample), self._extra])
        first = self._mark(places)
        correct = np.full(size, np.nan)
        correct[places] = first.correct
        marks, weights = first[: self._sample], None
        if len(marks) < size and self._within_reach(marks):
            places, marks, weights = self._read_on(marks)
            if len(marks) == size:
                correct[places] = marks.correct
        found = marks.summary(self._problem, weights)
        logged = {name: score for name, score in found.items() if name not in self._unlogged}
        logs.update(prefixed("val", logged), val_examples=len(marks))
        scores = prefixed("val", found)
        for level, rows in self._levels.items():
            logs[f"val_accuracy_level_{level}"] = float(np.nanmean(correct[rows]))
        if self._by_source:
            examples, sources = self._by_source
            losses = self._marker.examiner.measure(examples, np.arange(len(examples))).losses
            logs.update(sources.validation_logs(losses))
            if sources.target:
                logs[f"val_loss_{sources.target}"] = found["loss"]
        self.whole = scores if len(marks) == size else {}
        if self.reached:
            self.model.stop_training = True

    def get_state(self) -> State:
        return {"whole": self.whole, "hardest": self._hardest.tolist()}

    def set_state(self, state: State) -> None:
        self.whole, self._hardest = state["whole"], np.array(state.get("hardest", []), int)

    def _read_on(self, marks: ExampleScores) -> tuple[np.ndarray, ExampleScores, np.ndarray]:
        """Past the sample, until the target is out of reach: the places, marks and weights."""
        size, sample, hardest = len(self._order), self._sample, self._hardest
        rest = np.setdiff1d(np.arange(sample, size), hardest, assume_unique=True)
        queue = np.concatenate([np.arange(sample), hardest, rest])
        while len(marks) < size and self._within_reach(marks):
            more = math.ceil(len(marks) / 2 / SMALL_BATCH) * SMALL_BATCH
            places = queue[len(marks) : len(marks) + more]
            marks = ExampleScores.joined(marks, self._mark(places))
        # The hardest were chosen, so they stand only for themselves; the others stand for the rest.
        weights = np.full(len(marks), (size - len(hardest)) / (len(marks) - len(hardest)))
        weights[sample : sample + len(hardest)] = 1
        by_loss = np.argsort(-marks.losses[sample:], kind="stable")
        self._hardest = queue[sample:][by_loss[:SMALL_BATCH]]
        return queue[: len(marks)], marks, weights

    def _mark(self, places: np.ndarray) -> ExampleScores:
        return self._marker.mark(self._examples, self._order[places])

    def _within_reach(self, marks: ExampleScores) -> bool:
        size, wrong = len(self._order), len(marks) - marks.correct.sum()
        return self._target is not None and (size - wrong) / size >= self._target

    def _rows_by_level(self, splits: Splits) -> dict[int, np.ndarray]:
        own, trained = self._examples.difficulty, splits.train.difficulty
        if own is None or trained is None or not self._problem.has_accuracy:
            return {}
        edges = level_edges(trained, MOST_LEVELS)
        levels = np.searchsorted(edges, own[self._order]).clip(max=len(edges) - 1)
        return {int(levels[rows[0]]): rows for rows in groups(levels)}
