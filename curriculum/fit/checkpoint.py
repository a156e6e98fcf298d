"""Exact resume."""

import copy
import json
import sys
import time
import warnings
from pathlib import Path

import filelock
import keras
import numpy as np

from curriculum import checks, internals
from curriculum.archive import State
from curriculum.fit import callback_state, models
from curriculum.fit.order import Turn
from curriculum.fit.scheduler import Logs, SchedulerCompanion
from curriculum.fit.tap import running_metrics
from curriculum.sampling.streaming import InexactResumeWarning
from curriculum.signals import DeferredStop
from curriculum.storage import claim
from curriculum.store import checkpoints

TIME_SHARE = 0.02  # of training, at most, goes to saving


class Checkpoint(SchedulerCompanion):
    """Saves training as it goes; a later `fit` with the same folder continues it exactly.

    It saves the weights, optimizer, random state, schedule and place in the epoch; the state of
    Keras's own callbacks; and that of any callback with `get_state()` and `set_state(state)`. On
    Ctrl-C or SIGTERM it saves, then stops the program.

    Args:
        directory: where the two newest checkpoints are kept.
        every_seconds: least time between saves. It is stretched if saving takes over 2% of it.
        every_steps: save after this many steps instead, whatever that costs.
        past_stop: train on even if a callback had stopped the saved run.
    """

    turn = Turn.SAVE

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
        self._every_seconds = every_seconds
        self._every_steps = every_steps
        self._past_stop = past_stop
        self._claim: filelock.BaseFileLock | None = None
        self._made_to_append: list[keras.callbacks.CSVLogger] = []

    def set_model(self, model: keras.Model) -> None:
        super().set_model(model)
        # Before any callback begins: a CSVLogger would then erase the rows of the saved run.
        if checkpoints.exist(self.directory) and (call := internals.innermost_call()):
            loggers = [c for c in call.callbacks if isinstance(c, keras.callbacks.CSVLogger)]
            self._made_to_append += [logger for logger in loggers if not logger.append]
            for logger in loggers:
                logger.append = True

    def on_train_begin(self, logs: Logs = None) -> None:
        while self._made_to_append:
            self._made_to_append.pop().append = False
        super().on_train_begin(logs)
        scheduler = self.scheduler
        self._callbacks = callback_state.by_name(scheduler.fit.callbacks)
        models.build_for_training(self.model, scheduler.data[0])
        identity = self.sampler.describe() | self._describe_model()
        self._identity = json.loads(json.dumps(identity, default=str))
        self._mid_epoch_state: State | None = None
        self._before_closing: State = {}
        if scheduler.is_chief:
            self._claim = claim(self.directory)
        state = checkpoints.load_newest(self.directory, self._identity)
        if self._in_any_process(state is None)[0] and state is not None:
            raise checks.CurriculumError(f"Every worker must be able to read {self.directory}.")
        if state is not None:
            self._resume(state)
        self._saved_steps = self.sampler.steps
        self._due = time.monotonic() + self._every_seconds
        self._signals = DeferredStop(scheduler.fit.is_running)

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self.scheduler.fit.begin_at(None)

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        if state := self._mid_epoch_state:
            # This epoch has begun twice: metrics were reset, and a rate may have been cut again.
            self._mid_epoch_state = None
            self._restore_variables(state)
            models.assign(running_metrics(self.model), state["metrics"])
            self._restore_callbacks(state["callbacks"])

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        if not self.sampler.mid_epoch:
            return
        if self.sampler.out_of_budget or self.scheduler.fit.stopping:
            # A longer run must go on from here, as if this epoch had never been closed.
            self._before_closing = copy.deepcopy(self._state())
        else:
            self._save_if_due(ending=False)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if self._before_closing or not self.sampler.mid_epoch:
            self._save_if_due(self.scheduler.fit.stopping or epoch + 1 == self.params["epochs"])

    def on_train_end(self, logs: Logs = None) -> None:
        self.scheduler.fit.begin_at(None)
        self._signals.release()
        self._claim = None

    def _in_any_process(self, *flags: bool) -> list[bool]:
        replicas = self.scheduler.replicas
        return list(flags) if replicas is None else replicas.any(list(flags))

    def _save_if_due(self, ending: bool) -> None:
        if self._every_steps:
            due = self.sampler.steps - self._saved_steps >= self._every_steps
        else:
            due = time.monotonic() >= self._due and self.scheduler.is_chief
        due, signalled = self._in_any_process(due, self._signals.received is not None)
        if due or ending or signalled:
            self._save()
        if signalled:
            self._signals.stop()

    def _save(self) -> None:
        began = time.monotonic()
        state = self._state()
        if self._before_closing:
            closed = {"variables": state["variables"], "callbacks": state["callbacks"]}
            state = self._before_closing | {"after_epoch": closed}
        finite = all(np.isfinite(array).all() for array in state["variables"]["model"])
        if self.scheduler.is_chief and finite:
            checkpoints.save(self.directory, self.sampler.steps, state)
        now = time.monotonic()
        self._saved_steps = self.sampler.steps
        self._due = now + max(self._every_seconds, (now - began) / TIME_SHARE)

    def _state(self) -> State:
        variables = {name: models.values_of(group) for name, group in self._variables().items()}
        metrics = running_metrics(self.model) if self.sampler.mid_epoch else []
        return {
            "identity": self._identity,
            "stopped": self.scheduler.fit.stopping and not self.sampler.out_of_budget,
            "variables": variables | _backend_random_state(),
            "metrics": models.values_of(metrics),
            "callbacks": {name: callback_state.state_of(c) for name, c in self._callbacks.items()},
        }

    def _resume(self, state: State) -> None:
        self._refuse_another_run(state["identity"])
        sampler = self.sampler
        self.scheduler.set_state(state["callbacks"][self._name_of(self.scheduler)])
        finished = sampler.out_of_budget or (state["stopped"] and not self._past_stop)
        if sampler.out_of_budget and sampler.mid_epoch:
            more = f"above the {sampler.steps} steps already trained"
            checks.expect("after_epoch" in state, "max_steps", more, sampler.max_steps)
        if finished:
            state = state | state.get("after_epoch", {})
        elif sampler.mid_epoch:
            self._mid_epoch_state = copy.deepcopy(state)
        self._restore_variables(state)
        self._restore_callbacks(state["callbacks"])
        self.scheduler.fit.begin_at(sys.maxsize if finished else sampler.epoch)
        if self.scheduler.data.source.fingerprint is None and not finished:
            warnings.warn(
                "The tf.data shards shuffle or augment their examples, and their random state "
                "cannot be saved. The run continues with other draws than it would have had.",
                InexactResumeWarning,
                stacklevel=2,
            )

    def _refuse_another_run(self, saved: State) -> None:
        ignored = {"name", "shared_object_id"}
        optimizer = self.model.optimizer
        if optimizer and int(keras.ops.convert_to_numpy(optimizer.iterations)):
            ignored.add("learning_rate")  # it has trained here, and callbacks may have moved that
        before, now = (
            each | {"optimizer": _without(ignored, each["optimizer"])}
            for each in (saved, self._identity)
        )
        checks.unchanged(before, now, f"The checkpoint in {self.directory} is of another run:")
        self._identity = self._identity | {"optimizer": saved["optimizer"]}

    def _restore_variables(self, state: State) -> None:
        for name, group in self._variables().items():
            models.assign(group, state["variables"][name])
        _set_backend_random_state(state["variables"])

    def _restore_callbacks(self, states: State) -> None:
        for name, callback in self._callbacks.items():
            if name in states and callback is not self.scheduler:
                callback_state.restore(callback, states[name])

    def _name_of(self, callback: keras.callbacks.Callback) -> str:
        return next(name for name, each in self._callbacks.items() if each is callback)

    def _variables(self) -> dict[str, list[keras.Variable]]:
        model, optimizer = self.model, self.model.optimizer
        metrics = {id(variable) for variable in model.metrics_variables}
        return {
            "model": [variable for variable in model.variables if id(variable) not in metrics],
            "optimizer": optimizer.variables if optimizer else [],
        }

    def _describe_model(self) -> State:
        optimizer = self.model.optimizer
        config = optimizer.get_config() if optimizer else {}
        settings = {key: value for key, value in config.items() if value is not None}
        return {
            "model": {"shapes": [list(variable.shape) for variable in self._variables()["model"]]},
            "optimizer": {"kind": type(optimizer).__name__, **settings},
        }


def _without(keys: set[str], settings: object) -> object:
    """At any depth, as a wrapper's config holds those of its optimizers."""
    if not isinstance(settings, dict):
        return settings
    return {key: _without(keys, value) for key, value in settings.items() if key not in keys}


def _backend_random_state() -> dict[str, list[np.ndarray]]:
    """Keras's layers keep theirs in variables, but a PyTorch module inside a model does not."""
    if keras.backend.backend() != "torch":
        return {}
    import torch

    on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return {"torch": [state.numpy() for state in (torch.get_rng_state(), *on_gpus)]}


def _set_backend_random_state(saved: dict[str, list[np.ndarray]]) -> None:
    if keras.backend.backend() == "torch" and "torch" in saved:
        import torch

        on_cpu, *on_gpus = map(torch.tensor, saved["torch"])
        torch.set_rng_state(on_cpu)
        torch.cuda.set_rng_state_all(on_gpus[: torch.cuda.device_count()])
