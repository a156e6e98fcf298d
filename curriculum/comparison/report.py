"""The comparison of some runs: its answer, and what to be wary of."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from curriculum.comparison import saving, tables
from curriculum.comparison.grouping import Arm, arms_of, bucket, same_task
from curriculum.comparison.intervals import LEAST_SEEDS, RISK
from curriculum.comparison.loading import FORMS, Run, find_runs
from curriculum.comparison.verdicts import NO_DIFFERENCE, exceeds, extra_feature, summarise
from curriculum.storage import write_text
from curriculum.store.folder import write_csv
from curriculum.terminal import table

MOST_OVERLAP = 0.05  # of a run's time


class Report:
    """The comparison of all runs under `roots`. It prints as a table, and shows in a notebook.

    Args:
        target: the validation score to time; by default the lowest target of each task's runs.

    Attributes:
        risk: of a false finding in each test: 5%, shared among all the report's tests.
    """

    def __init__(self, roots: Sequence[Path], target: float | None = None) -> None:
        self.runs = find_runs(roots)
        self.arms = arms_of(self.runs)
        self.groups = [group for arm in self.arms for group in arm.groups]
        targets = {
            group: min(filter(None, map(_own_target, family)), default=None)
            if target is None
            else target
            for family in same_task(self.arms)
            for arm in family
            for group in arm.groups
        }
        tests = sum(1 + (targets[group] is not None) for group in self.groups if group.control)
        tests += sum(map(saving.can_be_measured, self.arms))
        self.risk = RISK / max(1, tests)
        self.summaries = [summarise(group, targets[group], self.risk) for group in self.groups]
        self.savings = list(filter(None, (saving.saving_of(arm, self.risk) for arm in self.arms)))

    @property
    def verdicts(self) -> dict[str, str]:
        """For each arm, at its largest budget: "better", "worse", "no clear difference", ..."""
        return {s.group.name: s.overall for s in self.summaries if not s.group.is_control}

    def answer(self) -> str:
        """In one sentence."""
        if clear := [each for each in self.savings if each.is_clear]:
            best = max(clear, key=lambda each: each.factor)
            return f"Yes: {best.arm.name} reaches the control's quality {tables.sooner(best)}."
        judged = [s for s in self.summaries if s.gain and not s.doubt]
        for overall, opening in (("better", "Yes"), ("mixed", "In part"), ("worse", "No")):
            if found := {s.group.name: s.verdict for s in judged if s.overall == overall}:
                findings = "; ".join(f"{name} ({verdict})" for name, verdict in found.items())
                return f"{opening}, against the control: {findings}."
        if judged:
            return f"Not measurably: against the control, there is {NO_DIFFERENCE}."
        doubt = next((s.doubt for s in self.summaries if s.doubt), "")
        missing = "no run has finished" if not self.groups else "no schedule has a control here"
        return f"No conclusion follows: {doubt or missing}."

    def subject(self) -> list[tuple[str, str]]:
        """The data, the model and the budget."""
        found = {
            "Data": [group.first.about("data") for group in self.groups],
            "Model": [group.first.about("model") for group in self.groups],
            "Budget": [
                g.shown(g.nominal_budget) for g in sorted(self.groups, key=lambda g: g.budget)
            ],
        }
        return [
            (key, "; ".join(dict.fromkeys(texts))) for key, texts in found.items() if any(texts)
        ]

    def cautions(self) -> list[str]:
        groups, found = self.groups, []
        if few := [group for group in groups if len(group.runs) < LEAST_SEEDS]:
            found.append(
                f"{len(few)} of {len(groups)} groups have fewer than {LEAST_SEEDS} seeds. "
                "With so few, no conclusion follows."
            )
        if cut := {
            s.group.shown(s.group.shared_budget): 0 for s in self.summaries if " at " in s.measure
        }:
            found.append(
                "Budgets are unequal, so the longer runs are compared at the shared budget: "
                f"{' and '.join(cut)}."
            )
        if scored := [group for group in groups if group.budget > group.nominal_budget]:
            names = ", ".join(dict.fromkeys(group.name for group in scored))
            is_ahead = any(
                g.control and exceeds(g.budget, g.control.budget, g.unit) for g in scored
            )
            advice = " For a full verdict, also run the control with that much." if is_ahead else ""
            found.append(
                f"The budgets and times of {names} include scoring difficulty or tuning.{advice}"
            )
        if lone := {g.name: 0 for g in groups if not g.is_control and g.control is None}:
            found.append(
                f"No control for {', '.join(lone)}: run the same settings with schedule=uniform "
                "to learn whether the curriculum helped."
            )
        if any(
            s.reach and s.reach.target != s.group.first.result.target_accuracy
            for s in self.summaries
        ):
            found.append(
                "Some runs trained towards another target, or none. Their way to this one is "
                "estimated from their validation samples."
            )
        return found + self._about_fairness() + self._about_times()

    def set_aside(self) -> list[list[str]]:
        rows = [[run.name, run.status, run.note[:500]] for run in self.runs if not run.completed]
        return rows and [["run", "status", "reason"], *rows]

    def text(self) -> str:
        parts = (
            tables.savings(self.savings, self.risk),
            tables.comparisons(self.summaries, self.risk),
            tables.outcomes(self.summaries),
            self.set_aside(),
        )
        opening = "\n".join([self.answer(), *(f"{key}: {text}." for key, text in self.subject())])
        return "\n\n".join([opening, *(table(rows) for rows in parts if rows), *self.cautions()])

    def html(self, whole_page: bool = True) -> str:
        from curriculum.comparison import page  # Matplotlib is slow to import

        return page.html(self, whole_page)

    def write(self, folder: str | Path) -> None:
        """report.html and summary.csv."""
        savings = {each.arm.groups[-1]: each for each in self.savings}
        rows = [tables.csv_row(summary, savings.get(summary.group)) for summary in self.summaries]
        write_text(Path(folder, "report.html"), self.html())
        write_csv(Path(folder, "summary.csv"), rows)

    __str__ = __repr__ = text

    def _repr_html_(self) -> str:
        return self.html(whole_page=False)

    def _about_fairness(self) -> list[str]:
        found = []
        pairs = [(arm.first, arm.control.first) for arm in self.arms if arm.control]
        if column := next(filter(None, itertools.starmap(extra_feature, pairs)), None):
            found.append(
                f"The control has no task.difficulty, so it has {column!r} as one more feature."
            )
        if any(control.goes_by_shard for _, control in pairs):
            found.append(
                "The control trained on one shard at a time. That is fair only if the shards are "
                "alike; otherwise run it with schedule.mix=true."
            )
        if any(run.unit == "steps" and run.history.keys() & FORMS for run, _ in pairs):
            found.append("Steps differ in their cost here. For equal compute, set max_seconds.")
        for family in same_task(self.arms):
            alike = bucket(family, lambda arm: arm.first.settings.get("task.difficulty"))
            if any(len({arm.first.result.data_source for arm in arms}) > 1 for arms in alike):
                found.append("The data changed between these runs, so they are kept apart.")
        return found

    def _about_times(self) -> list[str]:
        runs = [run for group in self.groups for run in group.finished if run.result.machine]
        by_machine = bucket(runs, lambda run: run.result.machine)
        found = (
            ["The runs were on several machines, so their times mean less."]
            if len(by_machine) > 1
            else []
        )
        if any(map(_overlap, by_machine)):
            found.append("Jobs shared the machine, so their times mean less. Run them in turn.")
        return found


def _own_target(arm: Arm) -> float | None:
    return arm.first.settings.get("target_accuracy")


def _overlap(runs: list[Run]) -> bool:
    spans = sorted(run.result.last_span for run in runs if run.result.last_span)
    pairs = itertools.pairwise(spans)
    return any(end - later > MOST_OVERLAP * (end - start) for (start, end), (later, _) in pairs)
