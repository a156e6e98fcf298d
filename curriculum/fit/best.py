"""Choosing the best model, and stopping early, in a way that suits a curriculum."""

import math

from curriculum import checks, internals
from curriculum.archive import State
from curriculum.checks import CurriculumError
from curriculum.fit import models
from curriculum.fit.scheduler import Logs, SchedulerCompanion


class KeepBest(SchedulerCompanion):
    """Ends training with the best weights by a validation metric, and stops when it stalls.

    Training metrics are refused, since an easy stage flatters them. Patience runs only in the
    schedule's final stage, since validation may stall while hard examples are still closed.

    Args:
        monitor: a key of the logs that starts with "val_". Of equal epochs the later is kept.
        patience: epochs without improvement before stopping; None never stops.
        restore: whether to put the best weights back when training ends.
        mode: "min" or "max". With "auto", Keras must know which way the metric improves.
    """

    def __init__(
        self,
        monitor: str = "val_loss",
        patience: int | None = None,
        restore: bool = True,
        mode: str = "auto",
    ) -> None:
        super().__init__()
        checks.expect(monitor.startswith("val_"), "monitor", "a validation metric", monitor)
        if patience is not None:
            checks.integer("patience", patience)
        checks.choice("mode", mode, ("auto", "min", "max"))
        self.monitor = monitor
        self.patience = patience
        self.restore = restore
        self.mode = mode

    def on_train_begin(self, logs: Logs = None) -> None:
        super().on_train_begin(logs)
        self._sign = {"min": -1, "max": 1}.get(self.mode)
        self.set_state({"best": None, "wait": 0, "steps": None, "weights": None})

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if self.monitor not in logs:
            may_skip = self.sampler.validations or self.scheduler.fit.validation_data is not None
            if may_skip and not any(key.startswith("val_") for key in logs):
                return
            raise CurriculumError(f"{self.monitor} is not among the logs: {sorted(logs)}")
        self._sign = self._sign or self._sign_by_keras()
        state, value = self.state, float(logs[self.monitor])
        score = self._sign * value
        best = -math.inf if state["best"] is None else self._sign * state["best"]
        waiting = self.sampler.in_final_stage and not score > best
        state["wait"] = state["wait"] + 1 if waiting else 0
        if score >= best:
            weights = models.values_of(self.model.weights) if self.restore else None
            state.update(best=value, steps=self.sampler.steps, weights=weights)
        if self.out_of_patience:
            self.model.stop_training = True

    @property
    def out_of_patience(self) -> bool:
        return self.patience is not None and self.state["wait"] >= self.patience

    def on_train_end(self, logs: Logs = None) -> None:
        if self.state["weights"] is not None:
            self.model.set_weights(self.state["weights"])

    def get_state(self) -> State:
        return self.state

    def set_state(self, state: State) -> None:
        self.state = state

    def _sign_by_keras(self) -> int:
        upwards = internals.improves_upwards(self.model, self.monitor.removeprefix("val_"))
        if upwards is None:
            raise CurriculumError(
                f"Keras does not know whether a higher {self.monitor} is better. Give KeepBest "
                '`mode="max"` if it is, and `mode="min"` if not.'
            )
        return 1 if upwards else -1
