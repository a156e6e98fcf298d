"""Bases for schedules that draw each epoch's examples, and so choose how long an epoch is."""

import itertools
import math
from dataclasses import dataclass
from typing import ClassVar

from curriculum import checks
from curriculum.schedules.base import Schedule
from curriculum.schedules.catalog import Catalog
from curriculum.schedules.learner import Learner

DEFAULT_PASSES = 10
LEAST_DECISIONS = 20  # in a plan, however short it is
STRETCH = 0.05


@dataclass(kw_only=True)
class Sampled(Schedule):
    """A schedule that draws each epoch's examples from all over the data.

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
        if not self.mixes_sources:
            catalog.require_rows(type(self).__name__)
        self.total_steps = self.steps or catalog.budget or DEFAULT_PASSES * catalog.steps_per_pass
        self.shard_steps = catalog.steps(catalog.shard_sizes.max())
        self.first_epoch_steps = self.epoch_steps or self._default_epoch_steps()

    def progress(self, learner: Learner) -> float:
        """The share of the plan that is spent."""
        if self.steps or not (self.catalog.budget or self.catalog.timed):
            return learner.steps / self.total_steps
        return learner.progress

    @property
    def open_ended(self) -> bool:
        return self.steps is None

    @property
    def interruptible(self) -> bool:
        return self.open_ended

    def length(self) -> int:
        return math.ceil(self.total_steps / self.first_epoch_steps)

    def size(self, epoch: int) -> int:
        return self.first_epoch_steps * self.catalog.batch_size

    def _default_epoch_steps(self) -> int:
        return self.shard_steps

    def _short_enough_to_decide(self, steps: int) -> int:
        return max(1, min(steps, self.total_steps // LEAST_DECISIONS))


@dataclass(kw_only=True)
class Stretching(Sampled):
    """A schedule that must decide often at first, and less often as training goes on.

    Unless `epoch_steps` fixes their length, epochs start at `usual_epoch_steps` (less in a short
    plan) and grow to 5% of the steps before them, up to the largest shard. Each one costs a
    validation, however short.
    """

    usual_epoch_steps: ClassVar[int]

    def start(self, catalog: Catalog) -> None:
        super().start(catalog)
        self._starts = [0]

    def length(self) -> int:
        return next(e for e in itertools.count() if self._steps_before(e) >= self.total_steps)

    def size(self, epoch: int) -> int:
        steps = self._steps_before(epoch + 1) - self._steps_before(epoch)
        return steps * self.catalog.batch_size

    def _default_epoch_steps(self) -> int:
        return self._short_enough_to_decide(self.usual_epoch_steps)

    def _steps_before(self, epoch: int) -> int:
        while len(self._starts) <= epoch:
            done = self._starts[-1]
            stretched = 0 if self.epoch_steps else min(int(done * STRETCH), self.shard_steps)
            end = done + max(self.first_epoch_steps, stretched)
            self._starts.append(self.steps if self.steps and done < self.steps < end else end)
        return self._starts[epoch]
