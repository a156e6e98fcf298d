"""Running a saved model on many inputs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from curriculum.data.examples import Examples
from curriculum.models.fused_gru import fuse

BATCH_BYTES = 1 << 20
LARGEST_BATCH = 256  # a GRU's state for this many rows still fits the processor's cache
ROWS_WORTH_COMPILING = 2048


class Inference:
    def __init__(self, model: Any) -> None:
        self._model, self._fused = model, fuse(model)
        jit = self._fused is not model
        self._compiled = tf.function(
            self._fused, jit_compile=jit, reduce_retracing=not jit, autograph=False
        )
        self._warm = False

    def outputs(self, examples: Examples) -> Iterator[np.ndarray]:
        """The outputs for all of `examples`, in order, a batch at a time."""
        size = int(np.clip(BATCH_BYTES // examples.row_bytes, 16, LARGEST_BATCH))
        self._warm |= len(examples) >= ROWS_WORTH_COMPILING
        for start in range(0, len(examples), size):
            rows = np.arange(start, min(start + size, len(examples)))
            if self._warm:  # a short batch is filled up, so that it is not compiled for
                yield self._compiled(examples.take(np.resize(rows, size))[0]).numpy()[: len(rows)]
            else:
                yield self._model(examples.take(rows)[0], training=False).numpy()
