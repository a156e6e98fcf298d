"""Choosing the best model, and stopping early, in a way that suits a curriculum."""

import math
from typing import Any

from curriculum import checks
from curriculum.callbacks.scheduler import BesideScheduler


class KeepBest(BesideScheduler):
    """Ends training with the best weights by a validation metric, and stops when it stalls.

    Training metrics are refused, since an easy stage flatters them. Patience runs only in the
    schedule's final stage, since validation may stall while hard examples are still closed.

    Args:
        monitor: a key of the logs that starts with "val_". A loss or an error is better when
            lower, anything else when higher. Of equal epochs the later is kept.
        patience: epochs without improvement before stopping; None never stops.
        restore: whether to put the best weights back when training ends.
    """

    def __init__(
        self, monitor: str = "val_loss", patience: int | None = None, restore: bool = True
    ) -> None:
        super().__init__()
        checks.expect(monitor.startswith("val_"), "monitor", "a validation metric", monitor)
        if patience is not None:
            checks.integer("patience", patience)
        self.monitor, self.patience, self.restore = monitor, patience, restore
        self._sign = -1 if "loss" in monitor or "error" in monitor else 1

    def on_train_begin(self, logs: Any = None) -> None:
        super().on_train_begin(logs)
        self.set_state({"score": -math.inf, "wait": 0, "steps": None, "weights": None})

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.monitor not in logs:
            if not any(key.startswith("val_") for key in logs) and self.scheduler.fit.validates:
                return  # `validation_freq` skipped this epoch
            raise checks.CurriculumError(f"{self.monitor} is not among the logs: {sorted(logs)}")
        state, score = self.state, self._sign * float(logs[self.monitor])
        waiting = self.scheduler.lesson.final and not score > state["score"]
        state["wait"] = state["wait"] + 1 if waiting else 0
        if score >= state["score"]:
            weights = self.model.get_weights() if self.restore else None
            state.update(score=score, steps=self.scheduler.steps, weights=weights)
        if self.out_of_patience:
            self.model.stop_training = True

    @property
    def out_of_patience(self) -> bool:
        return self.patience is not None and self.state["wait"] >= self.patience

    def on_train_end(self, logs: Any = None) -> None:
        if self.state["weights"] is not None:
            self.model.set_weights(self.state["weights"])

    def get_state(self) -> dict[str, Any]:
        return self.state

    def set_state(self, state: dict[str, Any]) -> None:
        self.state = state
