"""The dataset that is passed to `fit`."""

import keras
import numpy as np

from curriculum import internals
from curriculum.checks import CurriculumError
from curriculum.data.batches import Batch, Batches
from curriculum.data.columns import padded_to
from curriculum.data.sharded import ShardedExamples
from curriculum.data.trees import Tree, leaves, map_leaves
from curriculum.fit import lengths, models
from curriculum.fit.weights import WeightShaper


class ShardedDataset(ShardedExamples, keras.utils.PyDataset):
    """Examples in shards, for an `EpochScheduler` or a `Sampler` to choose from.

    It takes the arguments of `ShardedExamples`. In `evaluate`, in `predict` and as
    `validation_data` it gives every example once, in order.
    """

    _in_order: Batches | None = None
    _reading_model: keras.Model | None = None
    _shaper: WeightShaper | None = None
    _replicas = 1
    _full_lengths: Tree = None

    def __len__(self) -> int:
        return self.catalog.steps(self.catalog.size)

    def __getitem__(self, index: int) -> Batch:
        index = range(len(self))[index]
        batch = self._for_reader(index)
        if index == 1 and self._may_vary and internals.is_sampling_shapes():
            # TensorFlow fixes each axis on which the first two batches agree.
            batch = lengths.unlike(self._for_reader(0), self.source, self._reader())
        if self._full_lengths is not None:
            batch = map_leaves(padded_to, batch, self._full_lengths)
        if self._replicas > 1:
            batch = map_leaves(self._divisible, batch)
        return map_leaves(models.text_as_tensor, batch)

    def on_epoch_begin(self) -> None:
        self.on_epoch_end()
        call = internals.innermost_call()
        if call is None:
            return
        self._reading_model = call.model  # TensorFlow asks for batches from another thread
        if self.is_weighted:
            self.shaper_for(call.model, self._batches()[0])
        if call.method == "predict" and self._may_vary:
            self._full_lengths = lengths.for_joining_outputs(
                call.model, self._batches(), self.source
            )
        is_trained_on = call.method == "fit" and call.variables["x"] is self
        if self.streams and not is_trained_on:
            raise CurriculumError("Data with a stream can only be trained on: it may never end.")
        if is_trained_on and not any(getattr(c, "data", None) is self for c in call.callbacks):
            raise CurriculumError(
                "A ShardedDataset needs its scheduler: pass "
                "`callbacks=[EpochScheduler(data, schedule)]` to `fit`."
            )
        if internals.is_building_model():
            self._replicas = models.replica_count(call.model)

    def on_epoch_end(self) -> None:
        self._in_order = None
        self._reading_model = None
        self._replicas = 1
        self._full_lengths = None

    @property
    def is_weighted(self) -> bool:
        return bool(leaves(self.source.ragged_parts[2]))

    def shaper_for(self, model: keras.Model, batch: Batch) -> WeightShaper:
        if (
            not self._shaper
            or self._shaper.model is not model
            or self._shaper.loss is not model.loss
        ):
            self._shaper = WeightShaper(model, batch)
        return self._shaper

    def _reader(self) -> keras.Model | None:
        call = None if self._reading_model else internals.innermost_call()
        return call.model if call else self._reading_model

    def _for_reader(self, index: int) -> Batch:
        batch = self._batches()[index]
        model = self._reader() if self.is_weighted else None
        return self.shaper_for(model, batch)(batch) if model else batch

    @property
    def _may_vary(self) -> bool:
        return self.source.ragged or self.source.lengths_sampled

    def _batches(self) -> Batches:
        if self._in_order is None:
            self._in_order = self.batches(np.arange(self.catalog.size))
        return self._in_order

    def _divisible(self, array: np.ndarray) -> np.ndarray:
        """Keras reads this batch only to build the model, but in equal parts for its replicas."""
        return array[np.arange(-(-len(array) // self._replicas) * self._replicas) % len(array)]

    @staticmethod
    def _float_dtype() -> np.dtype:
        return np.dtype(keras.config.floatx())
