"""Each example's loss and outputs, noted by the training step itself.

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
from curriculum.data.outputs import as_probabilities
from curriculum.data.trees import Tree
from curriculum.fit import marking, models
from curriculum.fit.correctness import Answer, is_stock_loss_for_classes
from curriculum.fit.losses import Tensor
from curriculum.fit.measuring import sample_for
from curriculum.schedules.evidence import Opinions

USUAL_ROWS = 1 << 15
USUAL_VALUES = 1 << 19


class Classifier(NamedTuple):
    """The output that gives each example one class, or several yes-or-no answers."""

    path: internals.OutputPath
    answer: Answer
    gives_logits: bool
    width: int

    @property
    def is_multilabel(self) -> bool:
        return self.width > 1 and self.answer in (Answer.PROBABILITY, Answer.LOGIT)

    @property
    def columns(self) -> int:
        """Of its output and its targets together."""
        return self.width + (1 if self.answer is Answer.NUMBERED else self.width)

    def opinions(self, noted: np.ndarray) -> Opinions:
        outputs, truth = noted[:, : self.width], noted[:, self.width :]
        one_of_many = self.answer in (Answer.NUMBERED, Answer.ONE_HOT)
        chances = as_probabilities(outputs, one_of_many) if self.gives_logits else outputs
        if one_of_many:
            labels = truth[:, 0] if self.answer is Answer.NUMBERED else truth.argmax(axis=1)
            return Opinions.of(labels, chances)
        doubts = np.where(truth > 0.5, 1 - chances, chances)
        doubt = doubts.max(axis=1)
        if self.is_multilabel:  # the rival is the output to turn round; the label is none of them
            return Opinions(
                np.full(len(doubt), self.width), 1 - doubt, doubts.argmax(axis=1), doubt
            )
        return Opinions(truth[:, 0] > 0.5, 1 - doubt, truth[:, 0] <= 0.5, doubt)


class Notes(keras.metrics.Metric):
    """JAX's step carries only the model's state, and a metric's is the part that may change."""

    def __init__(self, replicas: int, rows: int, columns: int) -> None:
        super().__init__(name="example_notes", dtype="float32")
        self.rows = self.add_variable((replicas * rows, columns), "zeros", "float32")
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
        self.classifier = _classifier(model, *sample_for(model, examples), output)
        self._notes: Notes | None = None
        self.capacity = 0
        # Eager PyTorch pays for each operation, so it notes many batches at once if it may.
        is_eager = keras.backend.backend() == "torch" and not model.jit_compile
        has_one_output = self.classifier is not None and not self.classifier.path
        self._may_wait = is_eager and has_one_output and is_stock_loss_for_classes(model.loss)
        self._waiting: list[tuple[Tensor, Tensor]] = []

    def make_room(self, rows_a_call: int) -> None:
        """Between epochs. A larger variable means compiling again."""
        if rows_a_call <= self.capacity:
            return
        columns = 1 + (self.classifier.columns if self.classifier else 0)
        self.capacity = max(min(USUAL_ROWS, USUAL_VALUES // columns), 2 * rows_a_call)
        with models.strategy_scope(self._model):
            self._notes = Notes(models.replica_count(self._model), self.capacity, columns)
        self._renew(self._notes)

    def open(self) -> None:
        """Around each call of the training function, which may trace the step."""
        internals.watch_loss(self._model, self._watch)

    def close(self) -> None:
        internals.watch_loss(self._model, None)

    def remove(self) -> None:
        self._renew(None)

    def read(self, batch_sizes: np.ndarray) -> tuple[np.ndarray, Opinions | None]:
        """The losses and opinions since the last reading, in batches of those sizes."""
        assert self._notes is not None
        waiting, self._waiting = self._waiting, []
        expected = int(batch_sizes.sum())
        count = int(self._notes.count.numpy()) + sum(len(y) for y, _ in waiting)
        if count != expected:
            raise CurriculumError(
                f"Training had {expected:,} examples, but `compute_loss` was given {count:,}. To "
                "record examples, a `train_step` must call it once, and a `transform` must keep "
                "the rows of its batch."
            )
        if waiting:
            self._note(*map(ops.concatenate, zip(*waiting, strict=True)))
        self._notes.count.assign(0)
        rows = self._notes.rows.numpy()
        noted = _in_order(rows.reshape(-1, self.capacity, rows.shape[1]), batch_sizes)
        return noted[:, 0], self.classifier.opinions(noted[:, 1:]) if self.classifier else None

    def _renew(self, notes: Notes | None) -> None:
        if keras.backend.backend() == "jax":
            internals.hold_metric(self._model, notes, Notes)
        self._model.make_train_function(force=True)

    def _watch(self, y: Tree, outputs: Tree) -> None:
        if self._may_wait and ops.is_tensor(y) and internals.mask_of(outputs) is None:
            self._waiting.append((y.detach().clone(), outputs.detach().clone()))
        else:
            self._note(y, outputs)

    def _note(self, y: Tree, outputs: Tree) -> None:
        notes, model = self._notes, self._model
        if notes is None or (keras.backend.backend() == "jax" and not internals.is_stateless()):
            return
        losses = marking.marks(model, {}, y, outputs)[0]
        if losses is None:  # the loss is one number for the batch
            losses = ops.full(ops.shape(keras.tree.flatten(outputs)[0])[:1], np.nan)
        parts = [ops.expand_dims(losses, 1)]
        if classifier := self.classifier:
            truth, output = marking.paired(model, y, outputs)[classifier.path]
            parts.append(ops.reshape(output, (-1, classifier.width)))
            parts.append(ops.reshape(truth, (-1, classifier.columns - classifier.width)))
        rows = ops.concatenate([ops.cast(part, "float32") for part in parts], axis=1)
        count, size = ops.convert_to_tensor(notes.count), ops.shape(rows)[0]
        start = ops.minimum(count, self.capacity - size)
        self._write(notes.rows, start, ops.stop_gradient(rows))
        notes.count.assign(count + size)

    def _write(self, variable: keras.Variable, start: Tensor, rows: Tensor) -> None:
        """In place where it can be: without a compiler, `slice_update` copies everything."""
        is_plain = not self._model.jit_compile and models.replica_count(self._model) == 1
        if keras.backend.backend() == "tensorflow" and is_plain:  # XLA makes a loop of a scatter
            import tensorflow as tf

            variable.value.scatter_update(
                tf.IndexedSlices(rows, start + tf.range(tf.shape(rows)[0]))
            )
            return
        if keras.backend.backend() == "torch":
            variable.value.data.index_copy_(0, start + ops.arange(len(rows), dtype="int64"), rows)
            return
        place = ops.stack([start + self.capacity * models.replica_number(self._model), 0])
        variable.assign(ops.slice_update(ops.convert_to_tensor(variable), place, rows))


def running_metrics(model: keras.Model) -> list[keras.Variable]:
    """The variables of the model's own metrics."""
    notes = {id(v) for each in model.metrics if isinstance(each, Notes) for v in each.variables}
    return [variable for variable in model.metrics_variables if id(variable) not in notes]


def _classifier(
    model: keras.Model, x: Tree, y: Tree, wanted: str | int | None
) -> Classifier | None:
    outputs = models.outputs_for(model, x)
    answers = marking.answers_of(model, x, y, outputs)
    found = {}
    for path, (_, output) in marking.paired(model, y, outputs).items():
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
