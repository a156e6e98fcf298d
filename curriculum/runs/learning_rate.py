"""The optimizer, and the `lr_schedule` that moves its rate."""

from typing import Any

import keras

from curriculum.callbacks.scheduler import BesideScheduler
from curriculum.checks import CurriculumError
from curriculum.runs.command import instantiate


def build_optimizer(config: dict[str, Any], horizon: int) -> tuple[Any, list[Any]]:
    """The optimizer, and the callbacks that its rate needs."""
    settings = config["lr_schedule"]
    optimizer = instantiate("optimizer", config["optimizer"])
    if not isinstance(optimizer, keras.optimizers.Optimizer):
        raise CurriculumError(f"optimizer: expected a Keras optimizer. Received: {optimizer!r}")
    rate = float(optimizer.learning_rate.numpy())
    if settings["kind"] == "cosine":
        updates = max(1, horizon // (optimizer.gradient_accumulation_steps or 1))
        optimizer.learning_rate = keras.optimizers.schedules.CosineDecay(
            rate, updates, alpha=settings["final"]
        )
    if settings["kind"] == "plateau":
        return optimizer, [Plateau(factor=settings["factor"], patience=settings["patience"])]
    if settings["kind"] == "polish":
        return optimizer, [Polish(rate * settings["factor"], settings["at_accuracy"])]
    return optimizer, []


class Plateau(BesideScheduler, keras.callbacks.ReduceLROnPlateau):
    """Waits for the final stage: before it, validation may stall because examples are closed."""

    def on_train_begin(self, logs: Any = None) -> None:
        BesideScheduler.on_train_begin(self, logs)
        keras.callbacks.ReduceLROnPlateau.on_train_begin(self, logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.scheduler.lesson.final:
            super().on_epoch_end(epoch, dict(logs))


class Polish(keras.callbacks.Callback):
    """Drops to `rate` once validation accuracy has reached `at_accuracy`."""

    def __init__(self, rate: float, at_accuracy: float) -> None:
        super().__init__()
        self._rate, self._at_accuracy = rate, at_accuracy

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if logs.get("val_accuracy", 0) >= self._at_accuracy:
            self.model.optimizer.learning_rate = self._rate
