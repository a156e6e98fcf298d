"""Exact resume."""

import copy
import json
import sys
import time
from pathlib import Path
from typing import Any

import keras
import numpy as np

from curriculum import checks
from curriculum.callbacks import checkpoint_files
from curriculum.callbacks.scheduler import BesideScheduler
from curriculum.callbacks.signals import DeferredStop
from curriculum.data import keras_internals
from curriculum.storage import claim

TIME_SHARE = 0.02  # of training, at most, goes to saving
STOCK_STATE = {
    keras.callbacks.History: ("epoch", "history"),
    keras.callbacks.EarlyStopping: ("wait", "best", "best_epoch", "best_weights", "stopped_epoch"),
    keras.callbacks.ReduceLROnPlateau: ("wait", "best", "cooldown_counter"),
    keras.callbacks.ModelCheckpoint: ("best",),
}


class Checkpoint(BesideScheduler):
    """Saves training as it goes; a later `fit` with the same folder continues it exactly.

    It saves the weights, optimizer, random state, schedule and place in the epoch; the state of
    History, EarlyStopping, ReduceLROnPlateau and ModelCheckpoint; and that of any callback with
    `get_state()` and `set_state(state)`. On Ctrl-C or SIGTERM it saves, then stops the program.

    Args:
        directory: where the two newest checkpoints are kept.
        every_seconds: least time between saves. It is stretched if saving takes over 2% of it.
        every_steps: save after this many steps instead, whatever that costs.
        past_stop: train on even if a callback had stopped the saved run.
    """

    turn = 10  # after the callbacks whose state it saves

    def __init__(
        self,
        directory: str | Path,
        every_seconds: float = 5.0,
        every_steps: int | None = None,
        past_stop: bool = False,
    ) -> None:
        super().__init__()
        checks.number("every_seconds", every_seconds)
        if every_steps is not None:
            checks.integer("every_steps", every_steps)
        self.directory = Path(directory)
        self._every_seconds, self._every_steps = every_seconds, every_steps
        self._past_stop = past_stop
        self._claim: Any = None

    def on_train_begin(self, logs: Any = None) -> None:
        super().on_train_begin(logs)
        scheduler = self.scheduler
        keras_internals.build_training_state(self.model, scheduler.data[0])
        self._identity = json.loads(json.dumps(scheduler.describe() | self._describe_model()))
        self._metrics_to_restore: list[np.ndarray] = []
        self._at_budget: dict[str, Any] = {}
        if scheduler.is_chief:
            self._claim = claim(self.directory)
        state = checkpoint_files.load_newest(self.directory)
        if self._in_any_process(state is None)[0] and state is not None:
            raise checks.CurriculumError(f"Every worker must be able to read {self.directory}.")
        if state is not None:
            self._restore(state)
        self._saved_steps, self._due = scheduler.steps, time.monotonic() + self._every_seconds
        self._signals = DeferredStop(scheduler.fit.is_running)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.scheduler.fit.begin_at(None)
        if self._metrics_to_restore:  # `fit` has just reset them
            _assign(self.model.metrics_variables, self._metrics_to_restore)
            self._metrics_to_restore = []

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        scheduler = self.scheduler
        if scheduler.mid_epoch and scheduler.out_of_budget:
            # A larger budget must go on from here, as if this epoch had never been closed.
            self._at_budget = copy.deepcopy(self._state())
        elif scheduler.mid_epoch:
            self._save_if_due(ending=scheduler.fit.stopping)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._at_budget or not self.scheduler.mid_epoch:
            self._save_if_due(self.scheduler.fit.stopping or epoch + 1 == self.params["epochs"])

    def on_train_end(self, logs: Any = None) -> None:
        self.scheduler.fit.begin_at(None)
        self._signals.release()
        self._claim = None

    def _in_any_process(self, *flags: bool) -> list[bool]:
        replicas = self.scheduler.replicas
        return list(flags) if replicas is None else replicas.any(list(flags))

    def _save_if_due(self, ending: bool) -> None:
        if self._every_steps:
            due = self.scheduler.steps - self._saved_steps >= self._every_steps
        else:
            due = time.monotonic() >= self._due and self.scheduler.is_chief
        due, signalled = self._in_any_process(due, self._signals.received is not None)
        if due or ending or signalled:
            self._save()
        if signalled:
            self._signals.stop()

    def _state(self) -> dict[str, Any]:
        scheduler = self.scheduler
        return {
            "identity": self._identity,
            "stopped": scheduler.fit.stopping and not scheduler.out_of_budget,
            "variables": {name: _values(group) for name, group in self._variables().items()},
            "metrics": _values(self.model.metrics_variables) if scheduler.mid_epoch else [],
            "callbacks": self._callback_states(),
        }

    def _callback_states(self) -> dict[str, Any]:
        return {name: _state_of(callback) for name, callback in self._stateful_callbacks().items()}

    def _save(self) -> None:
        began, scheduler = time.monotonic(), self.scheduler
        if self._at_budget:
            state = self._at_budget | {"callbacks_after_epoch": self._callback_states()}
        else:
            state = self._state()
        if scheduler.is_chief and all(np.isfinite(a).all() for a in state["variables"]["model"]):
            checkpoint_files.save(self.directory, scheduler.steps, state)
        now = time.monotonic()
        self._saved_steps = scheduler.steps
        self._due = now + max(self._every_seconds, (now - began) / TIME_SHARE)

    def _restore(self, state: dict[str, Any]) -> None:
        refusal = f"The checkpoint in {self.directory} is of another run:"
        if self.model.optimizer and int(self.model.optimizer.iterations.numpy()):
            # The model has trained in this process, and callbacks may have moved its rate since.
            first_rate = state["identity"]["optimizer"].get("learning_rate")
            self._identity["optimizer"]["learning_rate"] = first_rate
        checks.unchanged(state["identity"], self._identity, refusal)
        for name, group in self._variables().items():
            _assign(group, state["variables"][name])
        self._restore_callbacks(state["callbacks"])
        self._metrics_to_restore = state["metrics"]
        scheduler = self.scheduler
        if scheduler.out_of_budget and scheduler.mid_epoch:
            more = f"above the {scheduler.steps} steps already trained"
            checks.expect("callbacks_after_epoch" in state, "max_steps", more, scheduler.max_steps)
            self._restore_callbacks(state["callbacks_after_epoch"])
        finished = scheduler.out_of_budget or (state["stopped"] and not self._past_stop)
        scheduler.fit.begin_at(sys.maxsize if finished else scheduler.epoch)

    def _restore_callbacks(self, states: dict[str, Any]) -> None:
        for name, callback in self._stateful_callbacks().items():
            if name in states:
                _set_state(callback, states[name])

    def _variables(self) -> dict[str, list[Any]]:
        model, optimizer = self.model, self.model.optimizer
        metrics = {id(variable) for variable in model.metrics_variables}
        return {
            "model": [variable for variable in model.variables if id(variable) not in metrics],
            "optimizer": optimizer.variables if optimizer else [],
        }

    def _describe_model(self) -> dict[str, Any]:
        optimizer = self.model.optimizer
        settings = {
            key: value
            for key, value in (optimizer.get_config() if optimizer else {}).items()
            if value is not None and key != "name"
        }
        return {
            "model": {"shapes": [list(variable.shape) for variable in self._variables()["model"]]},
            "optimizer": {"kind": type(optimizer).__name__, **settings},
        }

    def _stateful_callbacks(self) -> dict[str, Any]:
        named: dict[str, Any] = {}
        for callback in self.scheduler.fit.callbacks:
            if hasattr(callback, "get_state") or isinstance(callback, tuple(STOCK_STATE)):
                name = type(callback).__name__
                while name in named:
                    name += "+"
                named[name] = callback
        return named


def _values(variables: list[Any]) -> list[np.ndarray]:
    return [variable.numpy() for variable in variables]


def _assign(variables: list[Any], values: list[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def _state_of(callback: Any) -> dict[str, Any]:
    if hasattr(callback, "get_state"):
        return callback.get_state()
    names = next(names for kind, names in STOCK_STATE.items() if isinstance(callback, kind))
    return {name: getattr(callback, name) for name in names}


def _set_state(callback: Any, state: dict[str, Any]) -> None:
    if hasattr(callback, "set_state"):
        callback.set_state(state)
    else:
        vars(callback).update(state)
