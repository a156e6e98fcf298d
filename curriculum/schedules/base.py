"""The protocol between a schedule and the training loop."""

import copy
import dataclasses
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np

from curriculum import checks
from curriculum.schedules.catalog import Catalog

DEFAULT_PASSES = 10
STRETCH = 0.05


@dataclass(frozen=True, eq=False)
class Lesson:
    """What one epoch trains on."""

    indices: np.ndarray  # the examples, in training order; repeats are allowed
    stage: int = 0
    weights: np.ndarray | None = None  # one per index; multiplies the data's sample weights
    shard: int = -1  # -1 when the lesson is not about one shard
    open_share: float = 1.0  # how much of the data the schedule has opened so far
    final: bool = True  # False while stages remain, which holds early stopping off
    logs: Mapping[str, float] = field(default_factory=dict)
    upcoming: np.ndarray | None = None  # examples worth loading from disk meanwhile


class Learner(Protocol):
    """The model in training, as a schedule may examine it."""

    logs: Mapping[str, float]  # of the last finished epoch

    def measure(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each training example's loss, and 1 or 0 for right or wrong (NaN in regression)."""


class Schedule:
    """Decides what each epoch trains on. A subclass needs only `lesson`.

    Keep whatever changes during training in the dict `self.state`, as numbers, text, lists or
    arrays: it is emptied when training starts, and saved in checkpoints.
    """

    catalog: Catalog
    state: dict[str, Any]

    def start(self, catalog: Catalog) -> None:
        """Meet the data, and forget any earlier training."""
        self.catalog = catalog
        self.state = {}

    def lesson(self, epoch: int, learner: Learner) -> Lesson:
        """The lesson for `epoch`, counted from 0. It may lie past `length()`."""
        raise NotImplementedError

    def observe(self, epoch: int, learner: Learner) -> None:
        """Take feedback, after `epoch` has been trained in full."""

    def length(self) -> int | None:
        """The number of epochs in the plan, if it has an end of its own."""
        return None

    def size(self, epoch: int) -> int | None:
        """The number of examples in `epoch`, if that is known beforehand."""
        return None

    def get_state(self) -> dict[str, Any]:
        return copy.deepcopy(self.state)

    def set_state(self, state: dict[str, Any]) -> None:
        self.state = copy.deepcopy(state)

    def describe(self) -> dict[str, Any]:
        """The settings, which a checkpoint compares before it resumes."""
        fields: Any = dataclasses.fields(self) if dataclasses.is_dataclass(self) else ()
        settings = {item.name: _plain(getattr(self, item.name)) for item in fields}
        return {"kind": type(self).__name__, **settings}


def _plain(value: Any) -> Any:
    if isinstance(value, Schedule):
        return value.describe()
    if isinstance(value, list | tuple | range | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "__qualname__", type(value).__name__)


@dataclass(kw_only=True)
class Sampled(Schedule):
    """A schedule that draws each epoch's examples, and so may choose the epoch's length.

    Args:
        epoch_steps: steps in an epoch. The default covers the largest shard.
        steps: length of the plan. The default is the run's budget, or ten passes over the data.
    """

    epoch_steps: int | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        for name in ("epoch_steps", "steps"):
            if getattr(self, name) is not None:
                checks.integer(name, getattr(self, name))

    def start(self, catalog: Catalog) -> None:
        super().start(catalog)
        self.total_steps = self.steps or catalog.budget or DEFAULT_PASSES * catalog.steps_per_pass
        self.shard_steps = catalog.steps(catalog.shard_sizes.max())
        self.stride = self.epoch_steps or self._default_stride()
        self.epoch_size = self.stride * catalog.batch_size

    def _default_stride(self) -> int:
        return self.shard_steps

    def length(self) -> int:
        return math.ceil(self.total_steps / self.stride)

    def size(self, epoch: int) -> int:
        return self.epoch_size


@dataclass(kw_only=True)
class Stretching(Sampled):
    """A schedule that must decide often at first, and less often as training goes on.

    Unless `epoch_steps` fixes their length, epochs start at `first_epoch_steps` and grow to 5% of
    the steps before them, up to the largest shard. Each one costs a validation, however short.
    """

    first_epoch_steps: ClassVar[int]

    def start(self, catalog: Catalog) -> None:
        super().start(catalog)
        self._starts = [0]

    def _default_stride(self) -> int:
        return self.first_epoch_steps

    def length(self) -> int:
        return next(e for e in itertools.count() if self._steps_before(e) >= self.total_steps)

    def size(self, epoch: int) -> int:
        return (self._steps_before(epoch + 1) - self._steps_before(epoch)) * self.catalog.batch_size

    def _steps_before(self, epoch: int) -> int:
        while len(self._starts) <= epoch:
            done = self._starts[-1]
            stretched = 0 if self.epoch_steps else min(int(done * STRETCH), self.shard_steps)
            end = done + max(self.stride, stretched)
            self._starts.append(self.steps if self.steps and done < self.steps < end else end)
        return self._starts[epoch]
