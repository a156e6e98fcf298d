"""Scores of a model's answers, and of the best constant answer."""

from dataclasses import dataclass, field

import numpy as np

from curriculum.tasks import Problem

METRICS = {
    "classes": ("accuracy", "balanced_accuracy", "f1", "auc", "loss"),
    "multilabel": ("accuracy", "loss"),
    "next_token": ("bits", "loss"),
    "regression": ("r2", "mae", "loss"),
}
LOWER_IS_BETTER = ("loss", "mae", "bits")


@dataclass
class ExampleScores:
    """Each array has a row for each of some examples."""

    losses: np.ndarray
    correct: np.ndarray
    targets: np.ndarray  # (rows, values)
    answers: np.ndarray  # as `targets`
    confidence: np.ndarray = field(repr=False)  # with two classes, higher for the second

    def __len__(self) -> int:
        return len(self.losses)

    def __getitem__(self, rows: slice | np.ndarray) -> "ExampleScores":
        return ExampleScores(*(array[rows] for array in vars(self).values()))

    @staticmethod
    def joined(*pieces: "ExampleScores") -> "ExampleScores":
        fields = zip(*(vars(piece).values() for piece in pieces), strict=True)
        return ExampleScores(*map(np.concatenate, fields))

    def summary(self, problem: Problem, weights: np.ndarray | None = None) -> dict[str, float]:
        weights = np.ones(len(self)) if weights is None else weights
        each = {"loss": self.losses}
        if problem.kind == "regression":
            errors = self.answers - self.targets
            variance = self.targets.var(axis=0).mean()
            each["r2"] = (
                1 - (errors**2).mean(axis=1) / variance if variance else np.zeros(len(self))
            )
            each["mae"] = np.abs(errors * problem.target_scale).mean(axis=1)
        elif problem.kind == "next_token":
            each["bits"] = self.losses / np.log(2)
        else:
            each["accuracy"] = self.correct
        for place, name in enumerate(problem.output_names):
            each[f"{name}_accuracy"] = self.answers[:, place] == self.targets[:, place]
        scores = {name: float(np.average(values, weights=weights)) for name, values in each.items()}
        return scores | self._by_class(problem, weights) if problem.has_one_class else scores

    def confusion(self, classes: int, weights: np.ndarray | None = None) -> np.ndarray:
        """A row for each true class, and a column for each answer."""
        pairs = (self.targets[:, 0] * classes + self.answers[:, 0]).astype(int)
        return np.bincount(pairs, weights, classes**2).reshape(classes, classes)

    def of_best_constant(self, problem: Problem) -> dict[str, float]:
        """For each metric, the score of the one answer that does best by it on these examples."""
        if problem.kind == "regression":
            errors = self.targets - np.median(self.targets, axis=0)
            return {"r2": 0.0, "mae": float(np.abs(errors * problem.target_scale).mean())}
        if problem.kind == "next_token":
            shares = np.unique(self.targets, return_counts=True)[1] / self.targets.size
            return {"bits": float(-shares @ np.log2(shares))}
        counts = np.unique(self.targets, axis=0, return_counts=True)[1]
        share = float(counts.max() / len(self))
        if not problem.has_one_class:
            return {"accuracy": share}
        return {
            "accuracy": share,
            "balanced_accuracy": 1 / len(counts),
            "f1": 2 * share / (1 + share) / len(counts),
            "auc": 0.5,
        }

    def _by_class(self, problem: Problem, weights: np.ndarray) -> dict[str, float]:
        """Means over the classes that are present."""
        classes = problem.output_shape[0]
        truth, answer = self.targets[:, 0].astype(int), self.answers[:, 0].astype(int)
        true, given = (np.bincount(each, weights, classes) for each in (truth, answer))
        right = np.bincount(truth, weights * (truth == answer), classes)
        present = true > 0
        scores = {
            "balanced_accuracy": float(np.mean(right[present] / true[present])),
            "f1": float(np.mean(2 * right[present] / (true + given)[present])),
        }
        return (
            scores | {"auc": _auc(truth == 1, self.confidence, weights)} if classes == 2 else scores
        )


def _auc(is_second: np.ndarray, confidence: np.ndarray, weights: np.ndarray) -> float:
    """The chance that an example of the second class ranks above one of the first."""
    ranks = np.unique(confidence, return_inverse=True)[1]
    first, second = (np.bincount(ranks, weights * own) for own in (~is_second, is_second))
    pairs = first.sum() * second.sum()
    return float(second @ (np.cumsum(first) - first / 2) / pairs) if pairs else 0.5


def prefixed(prefix: str, scores: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}_{name}": score for name, score in scores.items()}
