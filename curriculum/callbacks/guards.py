"""What to do when training goes wrong: a loss that is not finite, or a model that is stuck."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from curriculum.callbacks.scheduler import BesideScheduler
from curriculum.checks import CurriculumError
from curriculum.data import keras_internals


class Diverged(CurriculumError):
    """The loss or the weights are no longer finite."""


class StopOnNaN(BesideScheduler):
    """Raises `Diverged`, after putting back the weights from the start of the epoch."""

    turn = -30

    def on_train_begin(self, logs: Any = None) -> None:
        super().on_train_begin(logs)
        self._good: list[np.ndarray] = []
        self.good_steps = 0

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._good = self._good or self.model.get_weights()
        self.good_steps = self._steps_before = self.scheduler.steps

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not math.isfinite(logs.get("loss", 0)):
            first = self.scheduler.steps + 1  # the scheduler has yet to count this call
            last = self._steps_before + min(batch + 1, self.scheduler.served_steps)
            where = f"step {last}" if first == last else f"steps {first} to {last}"
            self._give_up(f"The loss became {logs['loss']}", where)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        weights = self.model.get_weights()
        if not all(np.isfinite(array).all() for array in weights):
            self._give_up("The weights stopped being finite", f"step {self.scheduler.steps}")
        self._good = weights

    def _give_up(self, what: str, where: str) -> None:
        if self._good:
            self.model.set_weights(self._good)
        raise Diverged(
            f"{what} in stage {self.scheduler.lesson.stage}, at {where}. The model is back as it "
            f"was after step {self.good_steps}. Try a lower learning rate, or gradient clipping."
        )


class FreshStart(BesideScheduler):
    """Renews the weights and the optimizer when `schedules.Retry` begins another attempt.

    Args:
        weights: from the attempt's number (2, 3, ...) to new initial weights.
    """

    turn = -5

    def __init__(self, weights: Callable[[int], list[np.ndarray]]) -> None:
        super().__init__()
        self._weights = weights

    def on_train_begin(self, logs: Any = None) -> None:
        super().on_train_begin(logs)
        keras_internals.build_training_state(self.model, self.scheduler.data[0])
        self._unused = [keras.ops.convert_to_numpy(v) for v in self.model.optimizer.variables]
        self.attempt = 1

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        attempt = int(self.scheduler.lesson.logs.get("attempt", 1))
        if attempt != self.attempt:
            self.attempt = attempt
            self.model.set_weights(self._weights(attempt))
            self.model.optimizer.set_weights(self._unused)

    def get_state(self) -> dict[str, Any]:
        return {"attempt": self.attempt}

    def set_state(self, state: dict[str, Any]) -> None:
        self.attempt = state["attempt"]
