"""Making a step on several devices the step that one device would take."""

from collections.abc import Callable, Iterable

import keras
import tensorflow as tf

from curriculum import internals
from curriculum.checks import CurriculumError
from curriculum.data import columns
from curriculum.data.streams import Stream
from curriculum.data.trees import Tree
from curriculum.fit import models
from curriculum.fit.losses import unreduced


class Replicas:
    """This process's place in a model's `tf.distribute` strategy."""

    def __init__(self, model: keras.Model) -> None:
        if model.steps_per_execution > 1:
            raise CurriculumError("Under tf.distribute, Keras needs `steps_per_execution=1`.")
        self.strategy = strategy = model.distribute_strategy
        self.count: int = strategy.num_replicas_in_sync
        local = len(strategy.extended.worker_devices)
        first = _process_number(strategy) * local
        self.own = range(first, first + local)
        self.is_chief = first == 0
        self._total = tf.function(
            lambda value: strategy.reduce("SUM", strategy.run(tf.identity, (value,)), axis=None)
        )
        layers = models.all_layers(model)
        self._normalises = any(isinstance(each, keras.layers.BatchNormalization) for each in layers)
        self._make_whole(model)

    def any(self, flags: list[bool]) -> list[bool]:
        """Whether each flag is set in any process. All processes must call this together."""
        if len(self.own) == self.count:
            return flags
        return [bool(total) for total in self._total(tf.constant(flags, tf.float32)).numpy()]

    def mean(self, value: float) -> float:
        """Over all processes, which must call this together."""
        if len(self.own) == self.count:
            return value
        return float(self._total(tf.constant([value], tf.float32))[0]) / self.count

    def require_same(self, streams: Iterable[Stream]) -> None:
        """Each process trains on its part of the same batches, so that none repeats another."""
        for stream in streams:
            own = int(columns.fingerprint(stream.first)[:4], 16)
            if self.any([abs(self.mean(own) - own) > 0.5 / self.count])[0]:
                raise CurriculumError(
                    f"Source {stream.name!r} differs between the workers. Give each the whole "
                    "stream, with one seed for its shuffle: each takes its own part of it."
                )

    def own_parts(self, rows: int) -> list[slice]:
        """This process's parts of a batch. They may differ in size, as no row is ever added."""
        if rows < self.count and self._normalises:
            raise CurriculumError(
                f"A batch of {rows} leaves some of the {self.count} replicas without an example, "
                "which batch normalisation cannot take. Choose a batch size or shard size that "
                f"leaves at least {self.count} for an epoch's last batch."
            )
        cuts = models.replica_cuts(rows, self.count)
        return [slice(cuts[replica], cuts[replica + 1]) for replica in self.own]

    def _make_whole(self, model: keras.Model) -> None:
        if internals.has_compiled_loss(model):
            internals.wrap_compiled_losses(model, _WholeBatchLoss)
        for optimizer in models.inner_optimizers(model.optimizer):
            if optimizer.clipnorm or optimizer.global_clipnorm or optimizer.clipvalue:
                internals.clip_after(optimizer, _clip_whole_gradient)
        model.make_train_function(force=True)
        model.make_test_function(force=True)


class _WholeBatchLoss:
    """Keras averages its replicas' means, which is the batch's mean only if each replica has as
    many rows, unmasked values or weight. This weighs each by its part of the whole divisor."""

    def __init__(self, loss: keras.losses.Loss) -> None:
        self.wrapped = loss

    def __call__(self, truth: Tree, output: Tree, weights: tf.Tensor | None = None) -> tf.Tensor:
        own = self.wrapped(truth, output, weights)
        context = tf.distribute.get_replica_context()
        if context is None or context.num_replicas_in_sync == 1:
            return own
        each = unreduced(self.wrapped, truth, output)
        if each is None or self.wrapped.reduction in (None, "none"):
            return own
        count = context.num_replicas_in_sync
        own = tf.reduce_sum(own)  # without rows, Keras may leave it unreduced
        if self.wrapped.reduction != "sum":
            divisor = tf.cast(self._divisor(each.values, each.mask, weights), own.dtype)
            own *= count * tf.math.divide_no_nan(divisor, context.all_reduce("SUM", divisor))
        # Keras logs `count` times each replica's value, so all get the same, with own gradients.
        whole = context.all_reduce("SUM", tf.stop_gradient(own))
        return own - tf.stop_gradient(own) + whole / count

    def _divisor(
        self, values: tf.Tensor, mask: tf.Tensor | None, weights: tf.Tensor | None
    ) -> tf.Tensor:
        counted = None if mask is None else tf.cast(mask, tf.float32)
        if self.wrapped.reduction == "mean_with_sample_weight" and weights is not None:
            weights = tf.cast(weights, tf.float32)
            if counted is not None and weights.shape.rank > counted.shape.rank:
                weights = weights[..., 0]
            counted = weights if counted is None else weights * counted
        return tf.size(values) if counted is None else tf.reduce_sum(counted)


def _clip_whole_gradient(
    gradients: list[tf.Tensor], clip: Callable[[list[tf.Tensor]], list[tf.Tensor]]
) -> list[tf.Tensor]:
    """Keras clips each replica's part before summing; one device would clip the sum."""
    context = tf.distribute.get_replica_context()
    whole = context.all_reduce("SUM", list(gradients))
    return [tf.convert_to_tensor(each) / context.num_replicas_in_sync for each in clip(whole)]


def _process_number(strategy: tf.distribute.Strategy) -> int:
    """A strategy tells this only to a function that makes a dataset."""
    numbers = []

    def note(context: tf.distribute.InputContext) -> tf.data.Dataset:
        numbers.append(context.input_pipeline_id)
        return tf.data.Dataset.from_tensors([0])

    strategy.distribute_datasets_from_function(note)
    return numbers[0]
