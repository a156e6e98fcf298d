"""What the training steps have shown of each example, and which labels that puts in doubt.

An example's evidence is a weighted mean over the steps that it was in. A step counts by how
accurate the model was then, and by how far it still contradicted the labels that it had doubted:
so neither an untrained model nor one that has learnt its labels by heart has much say.
"""

from typing import NamedTuple

import numpy as np

from curriculum.archive import State

BLOCK = 2048  # examples that are weighed together
SHARPNESS = 4
FULL_INDEPENDENCE = 0.8
EARLY_PASSES = 3
LEAST_WEIGHT = 1e-12
SUREST_SHARE = 0.25


class Opinions(NamedTuple):
    """What the model made of each of some examples."""

    label: np.ndarray
    own: np.ndarray  # the probability of the label
    rival: np.ndarray  # the most likely other class
    other: np.ndarray  # its probability

    @classmethod
    def of(cls, labels: np.ndarray, probabilities: np.ndarray) -> "Opinions":
        rows, classes = np.arange(len(labels)), labels.astype(int)
        is_known = (classes >= 0) & (classes < probabilities.shape[1])  # a loss may ignore some
        classes = np.where(is_known, classes, 0)
        others = probabilities.astype(np.float32)
        own = np.where(is_known, others[rows, classes], -1)
        others[rows, classes] = -1
        rivals = others.argmax(axis=1)
        return cls(labels, own, rivals, others[rows, rivals])

    @property
    def doubt(self) -> np.ndarray:
        """From 0 to 1; above a half where another class is likelier than the label."""
        return self.other / np.maximum(self.own + self.other, LEAST_WEIGHT)

    @property
    def score(self) -> np.ndarray:
        """From 0 to 1. It ranks wrong labels better than `doubt`, as it asks for confidence too."""
        return (1 + np.sqrt(self.other) - np.sqrt(self.own)) / 2

    @property
    def answers(self) -> np.ndarray:
        return np.where(self.other > self.own, self.rival, self.label)

    def sure_disagreement(self) -> float:
        """The share of labels that are contradicted where the model is surest of each class.

        A model that is merely weak makes few mistakes there; wrong labels occur there too.
        """
        known = np.flatnonzero(self.own >= 0)
        if not len(known):
            return 0.0
        answers = self.answers[known].astype(int)
        order = np.argsort(2 * answers - np.maximum(self.own, self.other)[known].astype(float))
        counts = np.bincount(answers)
        ranks = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
        surest = known[order[ranks < SUREST_SHARE * np.repeat(counts, counts)]]
        return float(np.mean(self.other[surest] > self.own[surest]))


class Evidence:
    """It takes 26 bytes an example, however many classes there are.

    Attributes:
        fixed_threshold: set by a schedule when it starts to avoid the doubted examples, as the
            steps then no longer show how common they are.
    """

    def __init__(self, size: int) -> None:
        self._block = min(size, BLOCK)
        self._sums = np.zeros((4, size), np.float32)  # of weights, losses, `own` and `other`
        self._classes = np.full((2, size), -1, np.int32)  # the label, and the leading rival
        self._leads = np.zeros(size, np.float16)  # of that rival, in a majority vote
        self._waiting = np.empty((0, 6))
        # "anywhere", "where_sure" and "lately" are shares of contradicted labels; the first two are
        # weighted sums.
        self._totals = {
            "weight": 0.0,
            "anywhere": 0.0,
            "where_sure": 0.0,
            "lately": 0.0,
            "examples": 0.0,
        }
        self.fixed_threshold: float | None = None

    def add(self, rows: np.ndarray, losses: np.ndarray, opinions: Opinions | None) -> None:
        """The result does not depend on how the examples are divided among calls."""
        columns = opinions or np.full((4, len(rows)), np.nan)
        waiting = np.concatenate([self._waiting, np.column_stack([rows, losses, *columns])])
        whole = len(waiting) // self._block * self._block
        for start in range(0, whole, self._block):
            self._weigh(waiting[start : start + self._block])
        self._waiting = waiting[whole:]

    def finish(self) -> None:
        if len(self._waiting):
            self._weigh(self._waiting)
        self._waiting = self._waiting[:0]

    def losses(self) -> np.ndarray:
        """NaN for an example that was never trained on."""
        return self._means(1, slice(None))

    @property
    def lacks_classes(self) -> bool:
        return self._classes[0].max() < 0 and not (self._waiting[:, 3] >= 0).any()

    def opinions(self, rows: np.ndarray | slice = slice(None)) -> Opinions:
        """For such an example, and where there are no classes: NaN, and -1 for a class."""
        label, rival = self._classes[:, rows]
        own, other = (np.where(label < 0, np.nan, self._means(kind, rows)) for kind in (2, 3))
        return Opinions(label, own, rival, other)

    def threshold(self) -> float:
        """The doubt above which a label is flagged.

        It is high for a model whose objections fade where it is sure, as those are its own
        mistakes; and lower for one that has since learnt the labels, which hides some doubt.
        """
        weight, anywhere, where_sure, lately, _ = self._totals.values()
        if self.fixed_threshold or not anywhere:
            return self.fixed_threshold or 0.5
        learnt = max(0.0, 1 - lately * weight / anywhere)
        return float(np.clip(1 - 0.9 * where_sure / anywhere * (1 + learnt**2), 0.5, 0.9))

    def get_state(self) -> State:
        arrays = self._sums, self._classes, self._leads, self._waiting
        return {
            "arrays": [array.copy() for array in arrays],
            "totals": dict(self._totals),
            "threshold": self.fixed_threshold,
        }

    def set_state(self, state: State) -> None:
        self._sums, self._classes, self._leads, self._waiting = map(np.array, state["arrays"])
        self._totals = dict(state["totals"])
        self.fixed_threshold = state["threshold"]

    def _means(self, kind: int, rows: np.ndarray | slice) -> np.ndarray:
        weights = self._sums[0, rows]
        return self._sums[kind, rows] / np.where(weights > 0, weights, np.nan)

    def _weigh(self, block: np.ndarray) -> None:
        numbers, losses, label, own, rival, other = block.T
        rows = numbers.astype(int)
        has_class = own >= 0  # not if it is NaN, or the loss ignores this label
        weight = 1.0
        if has_class.any():
            chosen = rows[has_class]
            weight = self._weight(chosen, own[has_class], other[has_class])
            self._total(Opinions(label, own, rival, other), weight)
            self._classes[0, chosen] = label[has_class]
            self._vote(chosen, rival[has_class], weight * other[has_class])
        for sums, values in zip(self._sums, (1, losses, own, other), strict=True):
            np.add.at(sums, rows, np.asarray(weight * values, np.float32))

    def _weight(self, rows: np.ndarray, own: np.ndarray, other: np.ndarray) -> float:
        weights, _, own_sums, other_sums = self._sums[:, rows]
        objections = np.maximum(0, other_sums - own_sums) / np.maximum(weights, LEAST_WEIGHT)
        upheld = (objections[other > own].sum() + 0.5) / (objections.sum() + 0.5)
        # In the first passes, a model that drops its objections is learning, not memorising.
        passes = self._totals["examples"] / len(self._leads)
        independence = min(
            1.0, max(upheld / FULL_INDEPENDENCE, (EARLY_PASSES / (passes + 1)) ** 0.5)
        )
        return float((independence * np.mean(own > other)) ** SHARPNESS + LEAST_WEIGHT)

    def _total(self, opinions: Opinions, weight: float) -> None:
        totals, known = self._totals, opinions.own >= 0
        contradicted = float(np.mean((opinions.other > opinions.own)[known]))
        totals["examples"] += len(known)
        totals["weight"] += weight
        totals["anywhere"] += weight * contradicted
        totals["where_sure"] += weight * opinions.sure_disagreement()
        totals["lately"] += (contradicted - totals["lately"]) * len(known) / self._block

    def _vote(self, rows: np.ndarray, rivals: np.ndarray, votes: np.ndarray) -> None:
        """Boyer and Moore's, which keeps one candidate."""
        leaders = self._classes[1, rows]
        leads = self._leads[rows] + np.where(leaders == rivals, votes, -votes)
        self._classes[1, rows] = np.where(leads <= 0, rivals, leaders)
        self._leads[rows] = np.abs(leads).clip(max=np.finfo(np.float16).max)
