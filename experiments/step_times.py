"""Where the time of a run with a clock went: the steps of each form, and the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from curriculum.comparison.grouping import Arm
from curriculum.comparison.loading import FORMS, Run
from curriculum.terminal import table


class Stage(NamedTuple):
    form: str
    steps: int
    seconds_a_step: float


def stages_of(run: Run) -> list[Stage]:
    """From the clock's readings within epochs, as compiling and validating fall between those."""
    assert run.folder
    _, steps, progress = np.transpose(run.folder.read_clock())
    history, ends = run.history, run.history["steps"]
    is_within = np.searchsorted(ends, steps[:-1]) == np.searchsorted(ends, steps[1:], "right")
    stages, start = [], 0
    for number in np.unique(history["stage"]):
        last = np.flatnonzero(history["stage"] == number)[-1]
        stop = int(ends[last])
        form = ", ".join(f"{name} {history[name][last]:g}" for name in FORMS if name in history)
        counts = is_within & (start < steps[1:]) & (steps[1:] <= stop)
        seconds = np.diff(progress)[counts].sum() * run.budget
        stages.append(Stage(form, stop - start, seconds / np.diff(steps)[counts].sum()))
        start = stop
    return stages


def show_step_times(arms: Sequence[Arm]) -> None:
    """Under each arm's largest budget, for the seed with the median number of steps."""
    rows = [["arm", "form", "steps", "ms a step", "seconds"]]
    for arm in arms:
        runs = sorted(arm.groups[-1].finished, key=lambda run: run.result.steps)
        run = runs[len(runs) // 2]
        rest = run.result.train_seconds
        for form, steps, each in stages_of(run):
            rows.append([arm.name, form, str(steps), f"{1000 * each:.0f}", f"{steps * each:.1f}"])
            rest -= steps * each
        rows.append([arm.name, "compiling, validating and pauses", "", "", f"{rest:.1f}"])
    print(table(rows), flush=True)
