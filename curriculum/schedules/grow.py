"""Short sequences and small pictures first."""

import bisect
import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from curriculum import checks
from curriculum.checks import CurriculumError
from curriculum.schedules.base import Form, Lesson, Schedule
from curriculum.schedules.catalog import Catalog
from curriculum.schedules.learner import Learner
from curriculum.schedules.mix import unscheduled

Values = Sequence[float | None]
# The share of the full form to begin with, the least, the stages, and when the last begins.
DEFAULTS = {
    "length": (1 / 16, 16, 3, 0.85),
    "size": (3 / 8, 16, 3, 0.8),
}
BATCHES_SORTED_TOGETHER = 50


class Grow(Schedule):
    """Raise the examples' length or size, the batch size or settings of your own, in a few stages.

    Whole numbers grow geometrically, and other settings in a straight line. With nothing named,
    pictures grow in size and sequences in length. See Shortformer (Press, Smith and Lewis, 2021).

    >>> from curriculum import Sampler, ShardedExamples
    >>> data = ShardedExamples(np.ones((100, 64, 3)), np.zeros(100), batch_size=4)
    >>> [x.shape[1] for x, y in Sampler(data, Grow(length=(4, 64), full_at=0.8), max_steps=5)]
    [4, 4, 16, 16, 64]

    Args:
        schedule: chooses the examples. By default they are all shuffled together.
        length, size, batch_size, settings: each is `(first, last)`, or a value for each stage.
            As the last `length` or `size`, None is the examples' own. A size is the longer side.
            The settings go to the dataset's `transform`.
        stages: their number. Each new shape costs a compilation.
        full_at: the share of the budget at which the last stage begins; the others share the time
            before it equally. Or a list of the shares at which the stages after the first begin.
        recut: whether sequences are cut into several rows, or cut short. By default a language
            model's are recut: those whose targets are their next tokens.
    """

    def __init__(
        self,
        schedule: Schedule | None = None,
        *,
        length: Values | None = None,
        size: Values | None = None,
        batch_size: Values | None = None,
        stages: int | None = None,
        full_at: float | Sequence[float] | None = None,
        recut: bool | None = None,
        **settings: Values,
    ) -> None:
        is_schedule = schedule is None or isinstance(schedule, Schedule)
        checks.expect(is_schedule, "schedule", "a Schedule", schedule)
        named = {"length": length, "size": size, "batch_size": batch_size}
        self._ranges = {name: values for name, values in named.items() if values is not None}
        for name, values in (self._ranges | settings).items():
            _check_range(name, values, is_whole=name in named)
        if stages is not None:
            checks.integer("stages", stages, 2, 100)
        for share in [] if full_at is None else np.ravel(full_at).tolist():
            checks.number("full_at", share, "(0, 1)")
        if recut is not None:
            checks.flag("recut", recut)
        self.schedule = schedule
        self._settings = settings
        self._stages = stages
        self._full_at = full_at
        self._recut = recut

    def start(self, catalog: Catalog) -> None:
        super().start(catalog)
        self._base = copy.copy(self.schedule) or unscheduled(catalog)
        self._base.start(catalog)
        if self._base.changes_of_form():
            raise CurriculumError("Use one Grow, with everything that is to grow.")
        self._forms = self._planned_forms()
        self._lengths = catalog.read_lengths() if self.groups_by_length else None

    def form(self, learner: Learner) -> Form:
        ends = [form.until for form in self._forms]
        return self._forms[bisect.bisect_right(ends, learner.progress + 1e-9)]

    def changes_of_form(self) -> int:
        return len(self._forms) - 1

    def lesson(self, epoch: int, learner: Learner) -> Lesson:
        lesson = self._base.lesson(epoch, learner)
        if self._lengths is None:
            return lesson
        indices = np.asarray(lesson.indices)
        order = self._like_with_like(self._lengths[indices], epoch, self.form(learner))
        weights = None if lesson.weights is None else np.asarray(lesson.weights)[order]
        return replace(lesson, indices=indices[order], weights=weights)

    def observe(self, epoch: int, learner: Learner) -> None:
        self._base.observe(epoch, learner)

    def length(self) -> int | None:
        return self._base.length()

    def size(self, epoch: int) -> int | None:
        return self._base.size(epoch)

    @property
    def open_ended(self) -> bool:
        return self.schedule is None or self.schedule.open_ended

    @property
    def interruptible(self) -> bool:
        return self._base.interruptible

    @property
    def recuts(self) -> bool:
        return bool(self._recut)

    @property
    def groups_by_length(self) -> bool:
        return "length" in self._ranges or not (self._ranges or self._settings)

    def parts(self) -> Sequence[Schedule]:
        return [self.schedule] if self.schedule else []

    def get_state(self) -> dict[str, Any]:
        return self._base.get_state()

    def set_state(self, state: dict[str, Any]) -> None:
        self._base.set_state(state)

    def _planned_forms(self) -> list[Form]:
        ranges, extents = dict(self._ranges), self.catalog.read_extents()
        if not ranges and not self._settings:
            name = next(iter(extents), None)
            if name is None:
                raise CurriculumError(
                    "Grow found neither pictures nor sequences in this data. Name what is to "
                    "grow, as in length=(32, 512) or batch_size=(8, 64)."
                )
            ranges[name] = (self._default_first(name, extents[name]), None)
        *_, stages, full_at = DEFAULTS["size" if "size" in ranges else "length"]
        starts = self._starts(ranges | self._settings, stages, full_at)
        count = len(starts)
        whole = {name: _geometric(name, each, count, extents) for name, each in ranges.items()}
        own = {name: _linear(values, count) for name, values in self._settings.items()}
        forms: list[Form] = []
        for stage, until in enumerate([*starts[1:], math.inf]):
            form = Form(
                length=whole["length"][stage] if "length" in whole else None,
                size=whole["size"][stage] if "size" in whole else None,
                batch_size=whole["batch_size"][stage] if "batch_size" in whole else None,
                settings={name: values[stage] for name, values in own.items()},
                recut=self._recut,
                stage=len(forms),
                until=until,
            )
            if forms and form.logs == forms[-1].logs:  # rounding has made two stages one
                form = replace(form, stage=forms.pop().stage)
            forms.append(form)
        return forms

    def _default_first(self, name: str, full: int) -> int:
        share, least = DEFAULTS[name][:2]
        first = _rounded(share * full)
        lengths = self.catalog.read_lengths() if name == "length" else None
        if lengths is not None:  # a few very long ones must not leave all the others uncut
            first = min(first, 2 ** int(math.log2(max(1, np.median(lengths)))))
        return min(full, max(least, first))

    def _starts(self, ranges: Mapping[str, Values], stages: int, full_at: float) -> list[float]:
        counts = {len(values) for values in ranges.values() if len(values) > 2}
        counts |= {self._stages} if self._stages else set()
        if isinstance(self._full_at, Sequence):
            counts.add(len(self._full_at) + 1)
        if len(counts) > 1:
            raise CurriculumError(f"Grow's arguments differ in their stages: {sorted(counts)}.")
        if isinstance(self._full_at, Sequence):
            rises = bool((np.diff(self._full_at) > 0).all())
            checks.expect(rises, "full_at", "shares that rise", self._full_at)
            return [0.0, *self._full_at]
        return np.linspace(0, self._full_at or full_at, max(counts, default=stages)).tolist()

    def _like_with_like(self, lengths: np.ndarray, epoch: int, form: Form) -> np.ndarray:
        """An order in which a batch's sequences are about as long, and the batches are shuffled."""
        batch_size = form.batch_size or self.catalog.batch_size
        pools = np.arange(len(lengths)) // (batch_size * BATCHES_SORTED_TOGETHER)
        order = np.lexsort((lengths, pools))
        whole = len(order) // batch_size * batch_size
        batches = self.catalog.rng("like with like", epoch).permutation(whole // batch_size)
        return np.append(order[:whole].reshape(-1, batch_size)[batches], order[whole:])


def _check_range(name: str, values: Values, is_whole: bool) -> None:
    is_listed = isinstance(values, Sequence) and not isinstance(values, str) and len(values) >= 2
    checks.expect(is_listed, name, "(first, last), or a value for each stage", values)
    may_be_own = name in DEFAULTS and values[-1] is None
    for value in values[:-1] if may_be_own else values:
        if is_whole:
            checks.integer(name, value)
        else:
            checks.number(name, value, "(-inf, inf)")


def _geometric(name: str, values: Values, count: int, extents: Mapping[str, int]) -> list[int]:
    if values[-1] is None and name not in extents:
        kind = "pictures" if name == "size" else "sequences"
        raise CurriculumError(f"Grow found no {kind} in this data, so it needs the last `{name}`.")
    given = [int(value or extents[name]) for value in values]
    if len(given) == count:
        return given
    between = np.geomspace(given[0], given[-1], count)[1:-1]
    # Sequences are padded to powers of two, which also divide the usual contexts.
    steps = [2 ** round(math.log2(v)) if name == "length" else _rounded(v) for v in between]
    return [given[0], *np.clip(steps, min(given), max(given)).astype(int).tolist(), given[-1]]


def _linear(values: Values, count: int) -> list[float]:
    given = [value or 0 for value in values]
    if len(given) == count:
        return given
    line = np.linspace(given[0], given[-1], count)
    return (line.round().astype(int) if all(type(v) is int for v in given) else line).tolist()


def _rounded(value: float) -> int:
    """To three binary digits, as in 16, 20, 24, 28, 32, 40."""
    unit = 2 ** max(0, int(math.log2(max(1, value))) - 2)
    return max(1, round(value / unit) * unit)
