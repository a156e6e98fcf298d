"""Each example's loss and answer, noted by the training step itself.

The step appends them to a variable, which is read when it is nearly full. So it works under a
compiler and with several steps a call, and training waits for no copy.
"""

from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from curriculum import internals
from curriculum.checks import CurriculumError
from curriculum.data.examples import Examples
from curriculum.data.trees import Tree
from curriculum.fit import marking, models
from curriculum.fit.correctness import Answer
from curriculum.fit.losses import Tensor
from curriculum.fit.measuring import sample_for
from curriculum.schedules.evidence import Opinions

LEAST_ROWS = 8192


class Classifier(NamedTuple):
    """The output that gives each example one class, or several yes-or-no answers."""

    path: internals.OutputPath
    answer: Answer
    gives_logits: bool
    width: int

    @property
    def is_multilabel(self) -> bool:
        return self.width > 1 and self.answer in (Answer.PROBABILITY, Answer.LOGIT)


class Noted(NamedTuple):
    losses: np.ndarray
    correct: np.ndarray
    opinions: Opinions | None


class Notes(keras.metrics.Metric):
    """JAX's step carries only the model's state, and a metric's is the part that may change."""

    def __init__(self, replicas: int, rows: int, columns: int) -> None:
        super().__init__(name="example_notes", dtype="float32")
        self.rows = self.add_variable((replicas, rows, columns), "zeros", "float32")
        self.count = self.add_variable((), "zeros", "int32")

    def update_state(self, *arguments: object, **named: object) -> None:
        pass

    def reset_state(self) -> None:
        pass

    def result(self) -> dict[str, Tensor]:
        return {}


class Tap:
    """Args: `output`: the key or place of the output whose opinions are wanted, among several."""

    def __init__(
        self, model: keras.Model, examples: Examples, output: str | int | None = None
    ) -> None:
        self._model = model
        x, y = sample_for(model, examples)
        self._answers = marking.answers_of(model, x, y)
        self.classifier = _classifier(model, self._answers, x, y, output)
        self._notes: Notes | None = None
        self.capacity = 0

    def make_room(self, rows_a_call: int) -> None:
        """Between epochs. A larger variable means compiling again."""
        if rows_a_call <= self.capacity:
            return
        self.capacity = max(LEAST_ROWS, 4 * rows_a_call)
        columns = 2 + (len(Opinions._fields) if self.classifier else 0)
        with models.strategy_scope(self._model):
            self._notes = Notes(models.replica_count(self._model), self.capacity, columns)
        self._renew(self._notes)

    def open(self) -> None:
        """Around each call of the training function, which may trace the step."""
        internals.watch_loss(self._model, self._note)

    def close(self) -> None:
        internals.watch_loss(self._model, None)

    def remove(self) -> None:
        self._renew(None)

    def read(self, batch_sizes: np.ndarray) -> Noted:
        """What was noted since the last reading, in batches of those sizes."""
        assert self._notes is not None
        expected, count = int(batch_sizes.sum()), int(self._notes.count.numpy())
        self._notes.count.assign(0)
        if count != expected:
            raise CurriculumError(
                f"Training had {expected:,} examples, but `compute_loss` was given {count:,}. To "
                "record examples, a `train_step` must call it once, and a `transform` must keep "
                "the rows of its batch."
            )
        losses, correct, *opinions = _in_order(self._notes.rows.numpy(), batch_sizes).T
        return Noted(losses, correct, Opinions(*opinions) if opinions else None)

    def _renew(self, notes: Notes | None) -> None:
        if keras.backend.backend() == "jax":
            internals.hold_metric(self._model, notes, Notes)
        self._model.make_train_function(force=True)

    def _note(self, y: Tree, outputs: Tree) -> None:
        notes, model = self._notes, self._model
        if notes is None or (keras.backend.backend() == "jax" and not internals.is_stateless()):
            return
        losses, correct = marking.marks(model, self._answers, y, outputs)
        found = [losses, correct]
        if self.classifier:
            truth, output = marking.paired(model, y, outputs)[self.classifier.path]
            found += _opinions(self.classifier, truth, output)
        known = next((column for column in found if column is not None), None)
        if known is None:  # the loss is one number for the batch
            known = ops.zeros(ops.shape(keras.tree.flatten(outputs)[0])[:1])
        unknown = ops.full(ops.shape(known), np.nan) if losses is None or correct is None else None
        columns = [unknown if each is None else ops.cast(each, "float32") for each in found]
        rows = ops.stop_gradient(ops.expand_dims(ops.stack(columns, axis=1), 0))
        count = ops.convert_to_tensor(notes.count)
        start = ops.minimum(count, self.capacity - ops.shape(rows)[1])
        place = ops.stack([models.replica_number(model), start, 0])
        notes.rows.assign(ops.slice_update(ops.convert_to_tensor(notes.rows), place, rows))
        notes.count.assign(count + ops.shape(rows)[1])


def running_metrics(model: keras.Model) -> list[keras.Variable]:
    """The variables of the model's own metrics."""
    notes = {id(v) for each in model.metrics if isinstance(each, Notes) for v in each.variables}
    return [variable for variable in model.metrics_variables if id(variable) not in notes]


def _opinions(classifier: Classifier, truth: Tensor, output: Tensor) -> list[Tensor]:
    """The fields of `Opinions`."""
    output = ops.cast(output, "float32")
    if classifier.answer in (Answer.PROBABILITY, Answer.LOGIT):
        yes = ops.reshape(
            ops.sigmoid(output) if classifier.gives_logits else output, (-1, classifier.width)
        )
        is_yes = ops.reshape(ops.cast(truth, "float32"), (-1, classifier.width)) > 0.5
        doubts = ops.where(is_yes, 1 - yes, yes)
        doubt = ops.max(doubts, axis=1)
        if (
            classifier.is_multilabel
        ):  # the rival is the output to turn round; the label is none of them
            return [
                ops.full_like(doubt, classifier.width),
                1 - doubt,
                ops.argmax(doubts, axis=1),
                doubt,
            ]
        return [is_yes[:, 0], 1 - doubt, ops.logical_not(is_yes[:, 0]), doubt]
    chances = ops.softmax(output) if classifier.gives_logits else output
    chances = ops.reshape(chances, (-1, classifier.width))  # (rows, classes)
    labels = ops.argmax(truth, axis=-1) if classifier.answer is Answer.ONE_HOT else truth
    labels = ops.reshape(ops.cast(labels, "int32"), (-1, 1))
    is_label = ops.equal(labels, ops.arange(classifier.width, dtype="int32"))
    others = ops.where(is_label, -1.0, chances)
    own = ops.max(ops.where(is_label, chances, -1.0), axis=1)  # -1 for a class that is ignored
    return [labels[:, 0], own, ops.argmax(others, axis=1), ops.max(others, axis=1)]


def _classifier(
    model: keras.Model, answers: marking.Answers, x: Tree, y: Tree, wanted: str | int | None
) -> Classifier | None:
    found = {}
    for path, (_, output) in marking.paired(model, y, models.outputs_for(model, x)).items():
        if path not in answers:
            continue
        values = ops.convert_to_numpy(ops.cast(output, "float32"))
        width = values.shape[-1] if values.ndim > 1 else 1
        if values.size != len(values) * width:
            continue
        are_chances = values.min() >= 0 and np.allclose(values.sum(axis=-1), 1, atol=0.02)
        is_yes_or_no = answers[path] in (Answer.PROBABILITY, Answer.LOGIT)
        gives_logits = answers[path] is Answer.LOGIT if is_yes_or_no else not are_chances
        found[path[0] if path else 0] = Classifier(path, answers[path], gives_logits, width)
    if wanted is None:
        return next(iter(found.values())) if len(found) == 1 else None
    if wanted not in found:
        raise CurriculumError(f"`output` must be one of {list(found)}. Received: {wanted!r}")
    return found[wanted]


def _in_order(lanes: np.ndarray, batch_sizes: np.ndarray) -> np.ndarray:
    """Each replica has filled its own lane, with its part of every batch."""
    if len(lanes) == 1:
        return lanes[0, : batch_sizes.sum()]
    parts = np.diff(models.replica_cuts(batch_sizes[:, None], len(lanes)))  # (batches, replicas)
    lane_of = np.repeat(np.tile(np.arange(len(lanes)), len(parts)), parts.ravel())
    rows = np.empty((len(lane_of), lanes.shape[2]), lanes.dtype)
    for number, lane in enumerate(lanes):
        rows[lane_of == number] = lane[: parts[:, number].sum()]
    return rows
