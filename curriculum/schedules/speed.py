"""How many steps a budget in seconds holds, from the steps that it has held so far."""

import math

import numpy as np

LEAST_SPAN = 0.02  # of the budget, between two marks: the clock moves in coarse ticks
MOST_MARKS = 5
Marks = list[list[float]]  # each is [steps, progress]


def marked(marks: Marks, steps: int, progress: float) -> Marks:
    if marks and progress + 1e-9 < marks[-1][1] + LEAST_SPAN:
        return marks
    return [*marks, [steps, progress]][-MOST_MARKS:]


def steps_in_budget(marks: Marks) -> float:
    """At the recent pace, without pauses such as compiling. Infinite until two spans agree.

    >>> round(steps_in_budget([[0, 0.0], [8, 0.2], [108, 0.3], [308, 0.5]]))
    1000
    """
    if len(marks) < 3:
        return math.inf
    steps, spans = np.diff(marks, axis=0).T
    is_steady = steps / spans >= (steps / spans).max() / 2
    if is_steady.sum() < 2 and len(marks) < MOST_MARKS:
        return math.inf
    return float(steps[is_steady].sum() / spans[is_steady].sum())
