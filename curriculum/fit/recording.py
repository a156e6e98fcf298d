"""From the training step's notes to the sampler."""

import keras
import numpy as np

from curriculum.data.batches import Batches
from curriculum.fit.tap import Tap
from curriculum.sampling.sampler import Sampler


class Recording:
    """Knows which example each note is of. With JAX, sync the model before it is `read`."""

    def __init__(self, model: keras.Model, sampler: Sampler, output: str | int | None) -> None:
        self.tap = Tap(model, sampler.data.numbered("Recording examples"), output)
        self._sampler = sampler
        self._rows = np.empty(0, int)  # of this epoch, from the first that is not read
        self._batch_size = 1
        self._steps = 0  # that are trained, and not read

    def begin_epoch(self, batches: Batches) -> None:
        self._rows = batches.rows
        self._batch_size = batches.batch_size
        self.tap.make_room(self._sampler.steps_a_call * self._batch_size)

    def count(self, steps: int) -> bool:
        """Returns whether it must be read before the next call."""
        self._steps += steps
        return (self._steps + self._sampler.steps_a_call) * self._batch_size > self.tap.capacity

    def read(self) -> None:
        if not self._steps:
            return
        ends = np.minimum(np.arange(self._steps + 1) * self._batch_size, len(self._rows))
        rows, self._rows = np.split(self._rows, ends[-1:])
        self._steps = 0
        losses, opinions = self.tap.read(np.diff(ends))
        self._sampler.note(rows, losses, None, opinions)
