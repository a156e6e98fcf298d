"""The protocol between a schedule and the training loop."""

import copy
import dataclasses
import inspect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from curriculum.schedules.catalog import Catalog
from curriculum.schedules.describing import described
from curriculum.schedules.learner import Learner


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
    attempt: int = 1  # when it rises, `FreshStart` renews the model
    limits: np.ndarray | None = None  # by source: the examples after which it is dry
    is_last: bool = False  # the data ends with it, and so does the run


@dataclass(frozen=True)
class Form:
    """The form in which examples are trained on. None leaves a thing as the data has it."""

    length: int | None = None
    size: int | None = None
    batch_size: int | None = None
    settings: Mapping[str, float] = field(default_factory=dict)  # for the data's `transform`
    recut: bool | None = None  # whether sequences become several rows; None goes by the data
    stage: int = 0
    until: float = math.inf  # the progress at which it changes

    @property
    def logs(self) -> dict[str, float]:
        named = {"length": self.length, "size": self.size, "batch_size": self.batch_size}
        return {name: value for name, value in named.items() if value} | dict(self.settings)


class Schedule:
    """Decides what each epoch trains on. A subclass needs only `lesson`.

    Keep whatever changes during training in the dict `self.state`, as numbers, text, lists, dicts
    or arrays: it is emptied when training starts, and saved in checkpoints.
    """

    catalog: Catalog
    state: dict[str, Any]
    _arguments: dict[str, object]

    def __new__(cls, *args: object, **kwargs: object) -> Self:
        # Noted here, since a subclass may keep its arguments in any way, or change them later.
        schedule = super().__new__(cls)
        schedule._arguments = _arguments_of(cls, args, kwargs)
        return schedule

    def start(self, catalog: Catalog) -> None:
        """Meet the data, and forget any earlier training."""
        self.catalog = catalog
        self.state = {}

    def lesson(self, epoch: int, learner: Learner) -> Lesson:
        """The lesson for `epoch`, counted from 0. It may lie past `length()`."""
        raise NotImplementedError

    def observe(self, epoch: int, learner: Learner) -> None:
        """Take feedback, after `epoch` has been trained in full."""

    def form(self, learner: Learner) -> Form:
        """The form of the examples from now on. It may change within a lesson."""
        return Form()

    def changes_of_form(self) -> int:
        return 0

    def length(self) -> int | None:
        """The number of epochs in the plan, if it has an end of its own."""
        return None

    def size(self, epoch: int) -> int | None:
        """The number of examples in `epoch`, if that is known beforehand."""
        return None

    @property
    def open_ended(self) -> bool:
        """Whether the plan's length is only a default, which any budget may replace."""
        return False

    @property
    def interruptible(self) -> bool:
        """Whether, under a budget in seconds, a long lesson is cut short to decide again."""
        return False

    def parts(self) -> Sequence["Schedule"]:
        """The schedules that it was given to run."""
        return ()

    @property
    def mixes_sources(self) -> bool:
        """Whether it goes by the data's sources."""
        return any(part.mixes_sources for part in self.parts())

    @property
    def reads_evidence(self) -> bool:
        """Whether it needs `learner.evidence`, which the training steps then record."""
        return any(part.reads_evidence for part in self.parts())

    @property
    def reads_reports(self) -> bool:
        """Whether it asks `learner.recalled` for losses, which the training steps then record."""
        return any(part.reads_reports for part in self.parts())

    @property
    def recuts(self) -> bool:
        """Whether it was told to cut each sequence into several rows."""
        return any(part.recuts for part in self.parts())

    @property
    def groups_by_length(self) -> bool:
        """Whether sequences of different lengths are batched with their like."""
        return any(part.groups_by_length for part in self.parts())

    def lasting(self, passes: int) -> "Schedule":
        """An open-ended schedule whose plan would end sooner, made to last `passes`."""
        return self

    def get_state(self) -> dict[str, Any]:
        return copy.deepcopy(self.state)

    def set_state(self, state: dict[str, Any]) -> None:
        self.state = copy.deepcopy(state)

    def describe(self) -> dict[str, object]:
        """The settings, which a checkpoint compares before it resumes."""
        fields: Any = dataclasses.fields(self) if dataclasses.is_dataclass(self) else ()
        names = [item.name for item in fields]
        settings = {name: described(getattr(self, name, None)) for name in names}
        return {"kind": type(self).__name__, **self._arguments, **settings}


def _arguments_of(
    kind: type[Schedule], args: tuple[object, ...], kwargs: dict[str, object]
) -> dict[str, object]:
    if kind.__init__ is object.__init__:
        return {}
    try:
        bound = inspect.signature(kind.__init__).bind(None, *args, **kwargs)
    except TypeError:  # `__init__` will say what is wrong; or this is a copy, which gets them later
        return {}
    bound.apply_defaults()
    return {name: described(value) for name, value in list(bound.arguments.items())[1:]}
