"""The training so far, as a schedule sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from curriculum.schedules.evidence import Evidence
from curriculum.schedules.sources import Usage


class Measured(NamedTuple):
    """For each of some examples. NaN stands for what is not known."""

    losses: np.ndarray
    correct: np.ndarray  # 1 or 0; NaN where the targets are not classes


@dataclass(frozen=True)
class Learner:
    """How far training has come, and how the model is doing.

    Attributes:
        measure: from the numbers of training examples to their `(losses, correct)`.
        logs: those of the last finished epoch.
        steps: the steps that this schedule has trained for.
        progress: the share of its budget that is spent. It passes 1 in a run that was extended.
        reported: set where the model cannot be run, and `measure` gives what the training loop
            reported: the examples that it reported on in the last epoch.
        usage: how much of each source is trained on, if the data has sources.
        recalled: as `measure`, from the training steps where it can, if it `reads_reports`.
        evidence: what the training steps have shown, for a schedule that `reads_evidence`.
    """

    measure: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    logs: Mapping[str, float] = field(default_factory=dict)
    steps: int = 0
    progress: float = 0.0
    reported: np.ndarray | None = None
    usage: Usage | None = None
    recalled: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]] | None = None
    evidence: Evidence | None = None

    def assess(self, groups: Sequence[np.ndarray], probes: Sequence[np.ndarray]) -> list[Measured]:
        """How the model does on each group: by its probe, or else by its reported examples."""
        if self.reported is not None and len(self.reported):
            probes = [self.reported[np.isin(self.reported, group)] for group in groups]
        losses, correct = self.measure(np.concatenate(probes))
        cuts = np.cumsum([len(probe) for probe in probes])[:-1]
        return list(map(Measured, np.split(losses, cuts), np.split(correct, cuts)))

    def within(self, first_step: int, steps: int) -> "Learner":
        """As seen by a schedule that began at `first_step`, with a budget of `steps`."""
        own_steps = self.steps - first_step
        return replace(self, steps=own_steps, progress=own_steps / steps if steps else 0.0)
