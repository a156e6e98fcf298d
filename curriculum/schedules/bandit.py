"""Spend time on the levels where the model is changing fastest."""

from dataclasses import dataclass

import numpy as np

from curriculum import checks
from curriculum.schedules.base import Learner, Lesson, Stretching
from curriculum.schedules.catalog import Catalog, blend, draw


@dataclass
class Bandit(Stretching):
    """Favour the level of difficulty whose loss has the steepest slope, down or up.

    A rising loss is a level being forgotten, so it draws attention too.

    Args:
        policy: "greedy" gives the steepest level all but `epsilon` of the epoch; "softmax" shares
            that part out by exp(slope / steepest slope / `temperature`).
        epsilon: share of each epoch that is spread evenly over the levels.
        window: the last scores that a slope is fitted to.
        levels: the most levels. More distinct difficulties than this are cut at quantiles.
        probe: examples of each level measured after each epoch.
    """

    policy: str = "greedy"
    epsilon: float = 0.1
    temperature: float = 0.25
    window: int = 10
    levels: int = 10
    probe: int = 32
    first_epoch_steps = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("policy", self.policy, ("greedy", "softmax"))
        checks.number("epsilon", self.epsilon, "[0, 1]")
        checks.number("temperature", self.temperature, "(0, inf)")
        checks.integer("window", self.window, 2)
        checks.integer("levels", self.levels)
        checks.integer("probe", self.probe)

    def start(self, catalog: Catalog) -> None:
        super().start(catalog)
        self._pools = catalog.levels(self.levels)
        rng = catalog.rng("probe")
        self._probe = np.concatenate([draw(rng, pool, self.probe) for pool in self._pools])
        self.state = {"scores": []}

    def shares(self) -> np.ndarray:
        """Each level's share of the next epoch."""
        levels, scores = len(self._pools), np.array(self.state["scores"])  # (epochs, levels)
        time = np.arange(len(scores)) - (len(scores) - 1) / 2
        slopes = np.abs(time @ (scores - scores[:1])) if len(scores) else np.zeros(levels)
        if not slopes.max() > 0:
            return np.full(levels, 1 / levels)
        if self.policy == "greedy":
            favour = (slopes == slopes.max()).astype(float)
        else:
            favour = np.exp((slopes / slopes.max() - 1) / self.temperature)
        return (1 - self.epsilon) * favour / favour.sum() + self.epsilon / levels

    def lesson(self, epoch: int, learner: Learner) -> Lesson:
        shares = self.shares()
        indices = blend(self.catalog.rng("examples", epoch), self._pools, shares, self.size(epoch))
        return Lesson(indices, logs={"level": int(shares.argmax())})

    def observe(self, epoch: int, learner: Learner) -> None:
        losses, _ = learner.measure(self._probe)
        by_level = losses.reshape(len(self._pools), -1).mean(axis=1).tolist()
        self.state["scores"] = [*self.state["scores"], by_level][-self.window :]
