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
PROBABILITY_FLOOR = 0.05  # so that high odds take a confident rival
PAIR_PRIOR = 10  # examples, with which a pair of classes starts out like any other
HIGHEST_THRESHOLD = 6.0
# Four weighted sums; the label; the leading rival, and its lead in a vote. Side by side, as
# examples come at random, and each place in memory that is read costs as much as all the sums.
FIELDS = ("weight", "loss", "own", "other", "label", "rival", "lead")
ENTRY = np.dtype([(name, "i4" if name in ("label", "rival") else "f4") for name in FIELDS])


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
    def answers(self) -> np.ndarray:
        return np.where(self.other > self.own, self.rival, self.label)

    def surest(self, share: float) -> np.ndarray:
        """The places of that share of each answer's examples which the model is surest of.

        A model that is merely weak makes few mistakes there; wrong labels occur there too.
        """
        known = np.flatnonzero(self.own >= 0)
        answers = self.answers[known].astype(int)
        order = np.argsort(2 * answers - np.maximum(self.own, self.other)[known].astype(float))
        counts = np.bincount(answers)
        ranks = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
        return known[order[ranks < share * np.repeat(counts, counts)]]

    def disagreement(self, share: float = 1.0) -> float:
        """The share of labels that are contradicted, among the `surest(share)`."""
        among = self.own >= 0 if share == 1 else self.surest(share)
        is_contradicted = (self.other > self.own)[among]
        return np.count_nonzero(is_contradicted) / max(1, len(is_contradicted))

    def odds(self) -> np.ndarray:
        """How much likelier the rival is than the label; more so if such objections hold up."""
        return self.other / (self.own + PROBABILITY_FLOOR) * np.sqrt(self._pair_strength())

    def _pair_strength(self) -> np.ndarray:
        """How far more often than others a (label, rival) is contradicted where the model is sure.

        Classes that merely overlap are confused where it is unsure.
        """
        is_contradicted = self.other > self.own
        is_sure = np.zeros(len(self.own), bool)
        is_sure[self.surest(0.5)] = True
        keys = self.label.astype(np.int64) * (int(self.rival.max()) + 2) + self.rival
        pairs = np.unique(keys, return_inverse=True)[1]
        anywhere = np.bincount(pairs, is_contradicted)
        where_sure = np.bincount(pairs, is_contradicted & is_sure)
        expected = anywhere * (where_sure.sum() + 1) / (anywhere.sum() + 1)
        return ((where_sure + PAIR_PRIOR) / (expected + PAIR_PRIOR)).astype(np.float32)[pairs]


class Evidence:
    """It takes 28 bytes an example, however many classes there are.

    Attributes:
        fixed_threshold: set by a schedule when it starts to avoid the doubted examples, as the
            steps then no longer show how common they are.
    """

    def __init__(self, size: int) -> None:
        self._block = min(size, BLOCK)
        self._entries = np.zeros(size, ENTRY)
        self._entries["label"] = self._entries["rival"] = -1
        self._waiting = [np.empty(0, int), *np.empty((5, 0), np.float32)]  # as `_weigh` takes them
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
        given = (rows, losses, *(opinions or np.full((4, len(rows)), -1)))
        start = 0
        while start < len(rows):
            stop = start + self._block - len(self._waiting[0])
            self._waiting = [
                np.concatenate([old, new[start:stop]], dtype=old.dtype, casting="unsafe")
                for old, new in zip(self._waiting, given, strict=True)
            ]
            if len(self._waiting[0]) == self._block:
                self.finish()
            start = stop

    def finish(self) -> None:
        if len(self._waiting[0]):
            self._weigh(*self._waiting)
        self._waiting = [column[:0] for column in self._waiting]

    def losses(self) -> np.ndarray:
        """NaN for an example that was never trained on."""
        return _mean(self._entries, "loss")

    @property
    def lacks_classes(self) -> bool:
        waiting = Opinions(*self._waiting[2:])
        return self._entries["label"].max() < 0 and not (waiting.own >= 0).any()

    def opinions(self, rows: np.ndarray | slice = slice(None)) -> Opinions:
        """For such an example, and where there are no classes: NaN, and -1 for a class."""
        entries = self._entries[rows]
        label, rival = entries["label"].copy(), entries["rival"].copy()
        own = np.where(label < 0, np.nan, _mean(entries, "own"))
        other = np.where(label < 0, np.nan, _mean(entries, "other"))
        return Opinions(label, own, rival, other)

    def threshold(self) -> float:
        """The odds above which a label is flagged.

        It is high for a model whose objections fade where it is sure, as those are its own
        mistakes; and lower for one that has since learnt the labels, which hides some doubt.
        """
        weight, anywhere, where_sure, lately, _ = self._totals.values()
        if self.fixed_threshold or not where_sure:
            return self.fixed_threshold or HIGHEST_THRESHOLD
        learnt = max(0.0, 1 - lately * weight / anywhere)
        lasting = where_sure / anywhere * (1 + learnt**2)
        return float(np.clip(0.75 / lasting - 0.7, 1.4 - 0.9 * learnt, HIGHEST_THRESHOLD))

    def get_state(self) -> State:
        return {
            "entries": {name: self._entries[name].copy() for name in FIELDS},
            "waiting": [column.copy() for column in self._waiting],
            "totals": dict(self._totals),
            "threshold": self.fixed_threshold,
        }

    def set_state(self, state: State) -> None:
        for name, values in state["entries"].items():
            self._entries[name] = values
        self._waiting = list(state["waiting"])
        self._totals = dict(state["totals"])
        self.fixed_threshold = state["threshold"]

    def _weigh(self, rows: np.ndarray, losses: np.ndarray, *columns: np.ndarray) -> None:
        """An example that is in the block twice counts once, by its later step."""
        entries, seen = self._entries.take(rows), Opinions(*columns)
        has_class = seen.own >= 0  # not if it is NaN, or the loss ignores this label
        weight = 1.0
        if has_class.any():
            contradicted = seen.disagreement()
            weight = (self._independence(entries, seen) * (1 - contradicted)) ** SHARPNESS
            weight += LEAST_WEIGHT
            self._total(seen, contradicted, weight)
            entries["label"] = np.where(has_class, seen.label, -1)
            _vote(entries, seen.rival, weight * seen.other * has_class)
        entries["weight"] += weight
        entries["loss"] += weight * losses
        entries["own"] += weight * seen.own
        entries["other"] += weight * seen.other
        self._entries.put(rows, entries)

    def _independence(self, entries: np.ndarray, seen: Opinions) -> float:
        """How far the model upholds its earlier objections to these examples' labels."""
        objections = np.maximum(0, entries["other"] - entries["own"]) * (entries["label"] >= 0)
        objections /= np.maximum(entries["weight"], LEAST_WEIGHT)
        upheld = ((objections * (seen.other > seen.own)).sum() + 0.5) / (objections.sum() + 0.5)
        # In the first passes, a model that drops its objections is learning, not memorising.
        passes = self._totals["examples"] / len(self._entries)
        learning = (EARLY_PASSES / (passes + 1)) ** 0.5
        return min(1.0, max(float(upheld) / FULL_INDEPENDENCE, learning))

    def _total(self, seen: Opinions, contradicted: float, weight: float) -> None:
        totals, count = self._totals, len(seen.own)
        totals["examples"] += count
        totals["weight"] += weight
        totals["anywhere"] += weight * contradicted
        totals["where_sure"] += weight * seen.disagreement(SUREST_SHARE)
        totals["lately"] += (contradicted - totals["lately"]) * count / self._block


def _mean(entries: np.ndarray, name: str) -> np.ndarray:
    return entries[name] / np.where(entries["weight"] > 0, entries["weight"], np.nan)


def _vote(entries: np.ndarray, rivals: np.ndarray, votes: np.ndarray) -> None:
    """Boyer and Moore's majority vote, which keeps one candidate."""
    leads = entries["lead"] + np.where(entries["rival"] == rivals, votes, -votes)
    entries["rival"] = np.where((leads <= 0) & (votes != 0), rivals, entries["rival"])
    entries["lead"] = np.abs(leads)
