"""Each group against its control, and what may be concluded."""

import math
from dataclasses import dataclass

import numpy as np

from curriculum.comparison.grouping import Group
from curriculum.comparison.intervals import LEAST_SEEDS, Difference, wilson
from curriculum.comparison.loading import Run
from curriculum.store.result import title_of

Pair = tuple[Run, Run]  # of one seed: the group's run, and the control's
NEAR = 0.05  # of a budget: a timed run may miss it by this, and so may a point of validation
FINDINGS = ("better", "worse", "mixed")
NO_DIFFERENCE = "no clear difference"


@dataclass
class Reach:
    """How a group did against the target, within the shared budget."""

    target: float
    count: int
    low: float  # Wilson's interval for the share of seeds
    high: float
    count_in_own_budget: int
    steps: float  # medians over all seeds: infinite unless more than half got there
    seconds: float


@dataclass
class Summary:
    """`gain` and `extra` are the group's score, and its steps or seconds to the target, minus the
    control's. `head_start` is 1 if `gain` rests on a larger budget, and -1 if on a smaller one."""

    group: Group
    final_scores: np.ndarray
    at_shared_budget: float  # mean validation score
    reach: Reach | None = None
    measure: str = ""  # which score `gain` compares
    gain: Difference | None = None
    extra: Difference | None = None
    head_start: int = 0
    doubt: str = ""  # why nothing may be concluded, if so

    @property
    def overall(self) -> str:
        signs = {self._score_sign, self._time_sign} - {0}
        if self.gain is None or self.doubt or not signs:
            return self.verdict
        return "mixed" if len(signs) > 1 else {1: "better", -1: "worse"}[signs.pop()]

    @property
    def verdict(self) -> str:
        if self.gain is None:
            return "control" if self.group.is_control else "no control to compare with"
        if self.doubt:
            return f"no conclusion follows: {self.doubt}"
        first = self.group.first
        score = "score" if first.sign > 0 else title_of(first.metric)
        findings = [("", f"higher {score}", f"lower {score}")[self._score_sign * first.sign]]
        findings += [("", "sooner", "slower")[self._time_sign]]
        verdict = ", ".join(filter(None, findings)) or NO_DIFFERENCE
        failed = len(self.group.runs) - len(self.group.finished)
        return f"{verdict} (but {failed} failed)" if failed else verdict

    @property
    def _score_sign(self) -> int:
        return self.gain.sign * self.group.first.sign if self.gain else 0

    @property
    def _time_sign(self) -> int:
        return -self.extra.sign if self.extra else 0


def summarise(group: Group, target: float | None, risk: float) -> Summary:
    """`risk` is that of a false finding, for each of its one or two tests."""
    budget = group.shared_budget
    summary = Summary(
        group,
        np.array([run.final_score for run in group.finished]),
        float(np.mean([run.validation_at(budget) for run in group.finished] or math.nan)),
        None if target is None else _reach(group, target),
    )
    if group.control is None:
        return summary
    by_seed = group.control.runs
    pairs = [(run, by_seed[seed]) for seed, run in group.runs.items() if seed in by_seed]
    on_same_data = [pair for pair in pairs if share_their_data(*pair)]
    scored = [(own, other) for own, other in on_same_data if own.completed and other.completed]
    _compare_scores(summary, scored, risk)
    if target is not None and not summary.head_start:
        summary.extra = _extra_time(on_same_data, target, budget, risk)
    assert summary.gain is not None
    if len(on_same_data) < min(len(pairs), LEAST_SEEDS):
        summary.doubt = "the control was run on other data"
    elif summary.gain.pairs < LEAST_SEEDS:
        summary.doubt = f"too few seeds ({summary.gain.pairs} of {LEAST_SEEDS})"
    elif summary.overall in FINDINGS and (
        column := extra_feature(group.first, group.control.first)
    ):
        summary.doubt = f"only the control has {column!r} as a feature; give it task.difficulty too"
    elif summary.head_start and summary.gain.sign * group.first.sign == summary.head_start:
        summary.doubt = f"its budget was {'larger' if summary.head_start > 0 else 'smaller'}"
    return summary


def exceeds(amount: float, budget: float, unit: str) -> bool:
    slack = NEAR if unit == "seconds" else 0.0
    return amount > budget * (1 + slack)


def _compare_scores(summary: Summary, pairs: list[Pair], risk: float) -> None:
    group, budget = summary.group, summary.group.shared_budget
    longer = [run for pair in pairs for run in pair if exceeds(run.spent, budget, group.unit)]
    if longer and all(_can_be_cut(run, budget) for run in longer):
        summary.measure = f"validation {title_of(group.first.metric)} at {group.shown(budget)}"
        gains = [own.validation_at(budget) - other.validation_at(budget) for own, other in pairs]
    else:
        summary.measure = group.first.final_title
        gains = [own.final_score - other.final_score for own, other in pairs]
        if longer and group.control:
            summary.head_start = 1 if group.budget > group.control.budget else -1
    summary.gain = Difference.of(gains, risk)


def _can_be_cut(run: Run, budget: float) -> bool:
    """Halfway, a run whose rate falls is worse than one that was planned to end there."""
    spent = run.curve(run.unit)[0]
    return not run.rate_falls and bool(np.any((spent <= budget) & (spent >= budget * (1 - NEAR))))


def extra_feature(own: Run, control: Run) -> str | None:
    """The arm's column of difficulties, if the control learns from it."""
    column = own.settings.get("task.difficulty")
    is_free = not control.settings.get("task.difficulty") and not own.settings.get("task.features")
    return column if is_free and column not in (control.settings.get("task.ignore") or ()) else None


def share_their_data(own: Run, control: Run) -> bool:
    first, second = own.result, control.result
    if own.settings.get("task.difficulty") != control.settings.get("task.difficulty"):
        known = first.labels_fingerprint and second.labels_fingerprint
        return not known or first.labels_fingerprint == second.labels_fingerprint
    # A function's difficulty is part of the other splits' fingerprints.
    has_function = "function" in {run.settings.get("difficulty.kind") for run in (own, control)}
    splits = ("test",) if has_function else ("train", "validation", "test")
    return first.data_source == second.data_source and all(
        first.data_fingerprint.get(split) == second.data_fingerprint.get(split) for split in splits
    )


def _extra_time(pairs: list[Pair], target: float, budget: float, risk: float) -> Difference:
    """A run reached the target between two validations. Where those were at other points than the
    control's, only the part of a difference that they prove is counted."""
    differences, gaps = [], [0.0]
    for own, control in pairs:
        (after, by), (control_after, control_by) = (
            run.reached_between(target, budget) for run in (own, control)
        )
        if own.is_validated_like(control):
            differences.append(by - control_by)
            gaps.append(by - after)
        else:
            differences.append(min(0.0, by - control_after) + max(0.0, after - control_by))
    return Difference.of(differences, risk, max(gaps))


def _reach(group: Group, target: float) -> Reach:
    runs = group.runs.values()
    steps, seconds = np.array([run.reached(target, group.shared_budget) for run in runs]).T
    count = int(np.isfinite(steps).sum())
    in_own = sum(math.isfinite(run.reached(target, math.inf)[0]) for run in runs)
    return Reach(
        target, count, *wilson(count, len(runs)), in_own, np.median(steps), np.median(seconds)
    )
