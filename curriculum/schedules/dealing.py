"""From shares to the source of each example."""

import numpy as np

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
LEAST_WEIGHT = 1e-12
FITTING_ROUNDS = 50


def deal(
    shares: np.ndarray, batch_size: int, first: int, left: np.ndarray, stops: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The source of each example, and whether the data ends with them.

    A batch's examples are evenly spaced points, laid over the shares, so it is within one example
    of each. From batch to batch the points move on by the golden ratio, which evens that out too.

    Args:
        shares: (steps, sources); they need not sum to 1.
        first: the first example's number in the run. Where lessons begin then changes nothing.
        left: the examples that each source may still give. Then the others take its share.
        stops: for each source, whether the data ends when it has none left.
    """
    count, width = len(shares) * batch_size, shares.shape[1]
    batches, places = np.divmod(first + np.arange(count), batch_size)
    turns = np.argsort(np.argsort(_golden(np.arange(batch_size))))  # mixes any part of a batch too
    points = (turns[places] + _golden(batches)) / batch_size
    # With its step added, each point can be looked up among all the steps' shares at once.
    points += np.arange(count) // batch_size
    dealt = np.empty(0, int)
    while (left > 0).any():
        edges = np.cumsum((shares + LEAST_WEIGHT) * (left > 0), axis=1)
        edges = edges / edges[:, -1:] + np.arange(len(shares))[:, None]
        chosen = np.searchsorted(edges.ravel(), points[len(dealt) :], side="right") % width
        emptied = np.flatnonzero((np.bincount(chosen, minlength=width) >= left) & (left > 0))
        if not len(emptied):
            return np.append(dealt, chosen), False
        last = min(np.flatnonzero(chosen == source)[int(left[source]) - 1] for source in emptied)
        dealt = np.append(dealt, chosen[: last + 1])
        left = left - np.bincount(chosen[: last + 1], minlength=width)
        if stops[chosen[last]]:
            break
    return dealt, True


def _golden(numbers: np.ndarray) -> np.ndarray:
    return numbers.astype(np.uint64) * GOLDEN / 2.0**64


def factors_to_last(planned: np.ndarray, left: np.ndarray, examples: float) -> np.ndarray:
    """What to multiply each source's share by, for `left` to last it through `examples`.

    `planned` has the shares at even points of the rest of the run: (points, sources).
    """
    factors = (left > 0).astype(float)
    for _ in range(FITTING_ROUNDS):
        shares = (planned + LEAST_WEIGHT) * factors
        wanted = examples * (shares / shares.sum(axis=1, keepdims=True)).mean(axis=0)
        factors = np.minimum(1, factors * left / wanted.clip(min=LEAST_WEIGHT))
        factors = np.maximum(factors / factors.max(), LEAST_WEIGHT) * (left > 0)
    return factors
