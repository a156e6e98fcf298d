"""Schedules made of schedules."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from curriculum import checks
from curriculum.schedules.base import Form, Lesson, Schedule
from curriculum.schedules.catalog import Catalog
from curriculum.schedules.learner import Learner
from curriculum.schedules.plan import planned_steps
from curriculum.schedules.sampled import Sampled


class _InTurn(Schedule):
    """Runs `_parts` one after another. The one in turn is `state["part"]`."""

    _parts: list[Schedule]
    _lengths: list[int]  # in epochs; 0 if not known
    _budgets: list[int]  # in steps; 0 if not known

    def _start_parts(self, catalog: Catalog, parts: Sequence[Schedule], share_budget: bool) -> None:
        Schedule.start(self, catalog)
        self._parts = [copy.copy(part) for part in parts]
        self._lengths, self._budgets = [], []
        left = catalog.budget
        for number, part in enumerate(self._parts):
            budget = left and max(1, left // (len(parts) - number))
            part.start(catalog.fork(number, budget if share_budget else catalog.budget))
            planned = planned_steps(part) or 0
            fills_budget = part.open_ended or not planned
            self._budgets.append((part.catalog.budget or planned) if fills_budget else planned)
            length = part.length()
            if length is None and number < len(parts) - 1:
                raise checks.CurriculumError(
                    f"{type(part).__name__} needs a `length()` for anything to follow it."
                )
            self._lengths.append(length or 0)
            left = left and max(1, left - planned)
        self._shares_time = share_budget and catalog.timed
        self.state = {"part": 0, "began": 0, "began_at_step": 0, "began_at_progress": 0.0}

    def _in_turn(self, epoch: int, learner: Learner) -> tuple[Schedule, int, Learner]:
        """The part in turn, with the epoch and the learner as it sees them."""
        number = self.state["part"]
        own_learner = learner.within(self.state["began_at_step"], self._budgets[number])
        if self._goes_by_time:
            spent = learner.progress - self.state["began_at_progress"]
            own_learner = replace(own_learner, progress=spent / self._share_of_time)
        return self._parts[number], epoch - self.state["began"], own_learner

    @property
    def _goes_by_time(self) -> bool:
        """Whether the part in turn has a share of a budget in seconds."""
        number = self.state["part"]
        part = self._parts[number]
        is_last = number + 1 == len(self._parts)
        return self._shares_time and part.open_ended and (is_last or isinstance(part, Sampled))

    @property
    def _share_of_time(self) -> float:
        parts_left = len(self._parts) - self.state["part"]
        return max(1e-6, 1 - self.state["began_at_progress"]) / parts_left

    def _hands_over(self, learner: Learner) -> bool:
        return True

    @property
    def interruptible(self) -> bool:
        return self._goes_by_time and self._parts[self.state["part"]].interruptible

    def changes_of_form(self) -> int:
        return sum(part.changes_of_form() for part in self._parts)

    def form(self, learner: Learner) -> Form:
        part, _, own_learner = self._in_turn(0, learner)
        form = part.form(own_learner)
        if form.until == math.inf:
            return form
        if self._goes_by_time:
            until = self.state["began_at_progress"] + form.until * self._share_of_time
            return replace(form, until=until)
        steps = self.state["began_at_step"] + form.until * self._budgets[self.state["part"]]
        return replace(form, until=steps / (self.catalog.budget or sum(self._budgets)))

    def length(self) -> int | None:
        return sum(self._lengths) if self._lengths[-1] else None

    def observe(self, epoch: int, learner: Learner) -> None:
        part, own_epoch, own_learner = self._in_turn(epoch, learner)
        part.observe(own_epoch, own_learner)
        number = self.state["part"]
        at_end = own_epoch + 1 == self._lengths[number]
        at_end = own_learner.progress >= 1 - 1e-6 if self._goes_by_time else at_end
        if at_end and number + 1 < len(self._parts) and self._hands_over(learner):
            self.state.update(part=number + 1, began=epoch + 1, began_at_step=learner.steps)
            self.state["began_at_progress"] = learner.progress

    def get_state(self) -> dict[str, Any]:
        return {**self.state, "parts": [part.get_state() for part in self._parts]}

    def set_state(self, state: dict[str, Any]) -> None:
        self.state = {key: value for key, value in state.items() if key != "parts"}
        for part, own_state in zip(self._parts, state["parts"], strict=True):
            part.set_state(own_state)


@dataclass
class Chain(_InTurn):
    """Run each schedule's plan in turn. Stages are numbered on from one to the next.

    Open-ended parts without `steps` of their own share what is left of the budget equally.
    """

    schedules: Sequence[Schedule]

    def __post_init__(self) -> None:
        parts = self.schedules
        listed = isinstance(parts, Sequence) and all(isinstance(p, Schedule) for p in parts)
        checks.expect(listed and len(parts) > 0, "schedules", "a list of schedules", parts)

    def start(self, catalog: Catalog) -> None:
        self._start_parts(catalog, self.schedules, share_budget=True)
        self.state.update(first_stage=0, top_stage=0)

    @property
    def open_ended(self) -> bool:
        *earlier, last = self.schedules
        share_the_budget = [part for part in earlier if isinstance(part, Sampled)]
        return any(part.open_ended for part in (*share_the_budget, last))

    def parts(self) -> Sequence[Schedule]:
        return self.schedules

    def size(self, epoch: int) -> int | None:
        for part, length in zip(self._parts[:-1], self._lengths, strict=False):
            if epoch < length:
                return part.size(epoch)
            epoch -= length
        return self._parts[-1].size(epoch)

    def lesson(self, epoch: int, learner: Learner) -> Lesson:
        part, own_epoch, own_learner = self._in_turn(epoch, learner)
        lesson = part.lesson(own_epoch, own_learner)
        if epoch and not own_epoch:
            self.state["first_stage"] = self.state["top_stage"] + 1
        stage = self.state["first_stage"] + int(lesson.stage)
        self.state["top_stage"] = max(self.state["top_stage"], stage)
        return replace(lesson, stage=stage, final=lesson.final and part is self._parts[-1])


@dataclass
class Retry(_InTurn):
    """If a schedule's plan ends with the model stuck, run it again with other shuffles.

    Each lesson has its `attempt`, from 1. The `FreshStart` callback renews the weights when that
    changes. A model that is not stuck trains on.

    Args:
        attempts: the most times that the plan is run.
        stuck_below: the model is stuck if `val_accuracy` is lower than this at the plan's end.
    """

    schedule: Schedule
    attempts: int = 3
    stuck_below: float = 0.9

    def __post_init__(self) -> None:
        checks.integer("attempts", self.attempts)
        checks.number("stuck_below", self.stuck_below, "[0, 1]")

    def start(self, catalog: Catalog) -> None:
        self._start_parts(catalog, [self.schedule] * self.attempts, share_budget=False)

    def parts(self) -> Sequence[Schedule]:
        return [self.schedule]

    def lesson(self, epoch: int, learner: Learner) -> Lesson:
        part, own_epoch, own_learner = self._in_turn(epoch, learner)
        lesson = part.lesson(own_epoch, own_learner)
        attempt = self.state["part"] + 1
        return replace(lesson, attempt=attempt, logs={**lesson.logs, "attempt": attempt})

    def _hands_over(self, learner: Learner) -> bool:
        if "val_accuracy" not in learner.logs:
            raise checks.CurriculumError("More than one attempt needs `val_accuracy` in the logs.")
        return learner.logs["val_accuracy"] < self.stuck_below
