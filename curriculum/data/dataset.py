"""The dataset that is passed to `fit`."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from curriculum import checks
from curriculum.checks import CurriculumError
from curriculum.data import keras_internals
from curriculum.data.columns import map_leaves
from curriculum.data.examples import Examples, read_shards
from curriculum.data.feed import pack


class ShardedDataset(keras.utils.PyDataset):
    """Examples in shards, for an `EpochScheduler` to choose from.

    In `evaluate`, in `predict` and as `validation_data` it gives every example once, in order.

    Args:
        x, y: arrays; tuples or dicts of arrays; lists of sequences of different lengths, which
            are padded with zeros by batch; or objects with `len` and indexing. If `y` is left
            out, the items of such an object may be `(x, y)` pairs. `x` may also be a list with a
            `tf.data.Dataset` of `(x, y)` for each shard. Each is read once, to a temporary file
            if they are large.
        shard_size: examples in a shard (the last may have fewer), or a list with each shard's
            size. The default is one shard.
        batch_size: examples in a step, over all replicas.
        seed: fixes every choice that a schedule makes.
        difficulty: a number for each example; a function from a batch's `(x, y)` to those
            numbers; or "length", for sequences.
        sample_weight: a weight for each example.
    """

    def __init__(
        self,
        x: Any,
        y: Any = None,
        *,
        shard_size: int | Sequence[int] | None = None,
        batch_size: int = 32,
        seed: int = 0,
        difficulty: Any = None,
        sample_weight: Any = None,
    ) -> None:
        super().__init__()
        shards = x if isinstance(x, list | tuple) else [x]
        if len(shards) and hasattr(shards[0], "element_spec"):
            apart = y is None and sample_weight is None and shard_size is None
            checks.expect(
                apart, "y, sample_weight and shard_size", "left out for tf.data", "a value"
            )
            x, shard_size = read_shards(map(_batched, shards))
        self.examples = x if isinstance(x, Examples) else Examples(x, y, sample_weight)
        if difficulty is not None:
            self.examples = self.examples.with_difficulty(difficulty)
        self.catalog = self.examples.catalog(shard_size, batch_size, seed)
        self._replicas = 1

    def __len__(self) -> int:
        return self.catalog.steps(self.catalog.size)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        start = range(len(self))[index] * self.catalog.batch_size
        rows = np.arange(start, min(start + self.catalog.batch_size, self.catalog.size))
        rows = np.resize(rows, -(-len(rows) // self._replicas) * self._replicas)
        # Keras fixes each axis on which the first two batches agree, so here all have one length.
        return map_leaves(_text_as_tensor, pack(*self.examples.take_at_full_length(rows)))

    def on_epoch_end(self) -> None:
        self._replicas = 1

    def on_epoch_begin(self) -> None:
        # `fit` reads these batches only to build the model, but needs equal parts for its replicas.
        callbacks, self._replicas = keras_internals.fit_training_on(self)
        if callbacks is not None and not any(getattr(c, "data", None) is self for c in callbacks):
            raise CurriculumError(
                "A ShardedDataset needs its scheduler: pass "
                "`callbacks=[EpochScheduler(data, schedule)]` to `fit`."
            )


def _text_as_tensor(array: np.ndarray) -> Any:
    """Keras takes no NumPy text from a `PyDataset`."""
    return keras.ops.convert_to_tensor(array, "string") if array.dtype.kind in "OSU" else array


def _batched(dataset: Any) -> Any:
    first_axes = {tuple(spec.shape[:1]) for spec in keras.tree.flatten(dataset.element_spec)}
    return dataset if len(first_axes) == 1 and first_axes != {()} else dataset.batch(256)
