"""What a schedule knows about the data, and seeded ways to pick from it."""

import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from curriculum.checks import CurriculumError
from curriculum.schedules.sources import Sources

ORDERS = ("easy_first", "hard_first", "random")


@dataclass(frozen=True, eq=False)
class Catalog:
    """The data as a schedule sees it: numbered examples, without their contents."""

    shard_bounds: np.ndarray  # shard i is examples bounds[i] up to bounds[i + 1]
    batch_size: int
    seed: int = 0
    difficulty: np.ndarray | None = None
    read_classes: Callable[[], np.ndarray | None] = lambda: None
    # Called with a schedule's name if it picks single examples, which not all data allows.
    require_rows: Callable[[str], object] = lambda name: None
    has_rows: bool = True  # False for pipelines, which are best read a shard at a time
    read_extents: Callable[[], Mapping[str, int]] = dict  # the examples' full "length" or "size"
    read_lengths: Callable[[], np.ndarray | None] = lambda: None  # of sequences that vary
    sources: Sources | None = None
    timed: bool = False  # whether the budget is in seconds, so that its steps are not known
    budget: int | None = None  # the steps that an open-ended schedule paces itself over
    branch: tuple[int, ...] = ()
    _passes: dict[tuple[str, int], np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @property
    def size(self) -> int:
        return int(self.shard_bounds[-1])

    @property
    def shard_sizes(self) -> np.ndarray:
        return np.diff(self.shard_bounds)

    @property
    def steps_per_pass(self) -> int:
        return int(np.ceil(self.shard_sizes / self.batch_size).sum())

    def steps(self, examples: int) -> int:
        return math.ceil(examples / self.batch_size)

    def shard(self, number: int) -> np.ndarray:
        return np.arange(self.shard_bounds[number], self.shard_bounds[number + 1])

    def rng(self, stream: str, *keys: int) -> np.random.Generator:
        """A generator that is a pure function of the seed, `stream` and `keys`."""
        # NumPy ignores trailing zeros in a seed, so the lengths are part of it.
        lengths = [len(self.branch), len(keys)]
        name = zlib.crc32(stream.encode())
        return np.random.default_rng([self.seed, name, *lengths, *self.branch, *keys])

    def fork(self, number: int, budget: int | None) -> "Catalog":
        """The same data for part `number` of a combined schedule, with shuffles of its own."""
        branch = (*self.branch, number) if number else self.branch
        return replace(self, branch=branch, budget=budget)

    def cycle(self, stream: str, size: int, start: int, count: int) -> np.ndarray:
        """Items `start` to `start + count` of endless shuffled passes over `range(size)`."""
        parts = [np.empty(0, np.int64)]
        while count:
            lap, offset = divmod(start, size)
            if (stream, lap) not in self._passes:
                self._passes.pop((stream, lap - 1), None)
                self._passes[stream, lap] = self.rng(stream, lap).permutation(size)
            parts.append(self._passes[stream, lap][offset : offset + count])
            start, count = start + len(parts[-1]), count - len(parts[-1])
        return np.concatenate(parts)

    def classes(self) -> np.ndarray:
        """Each example's class, numbered from 0."""
        classes = self.read_classes()
        if classes is None:
            raise CurriculumError("Balancing by class needs class labels, and this data has none.")
        return classes

    def ranked(self, order: str) -> np.ndarray:
        """Every example, in one of `ORDERS`. Ties fall at random."""
        shuffled = self.rng("ties").permutation(self.size)
        if order == "random":
            return shuffled
        ranked = shuffled[np.argsort(self._scores()[shuffled], kind="stable")]
        return ranked if order == "easy_first" else ranked[::-1]

    def levels(self, most: int) -> list[np.ndarray]:
        """The examples of each level of difficulty, easiest first. See `level_edges`."""
        scores = self._scores()
        return groups(np.searchsorted(level_edges(scores, most), scores))

    def _scores(self) -> np.ndarray:
        if self.difficulty is None:
            raise CurriculumError(
                "This schedule needs each example's difficulty. Pass `difficulty=` to "
                "ShardedDataset; on the command line, name a column (task.difficulty=COLUMN) or "
                "let a model score the examples (difficulty=cross_validated)."
            )
        return self.difficulty


def level_edges(difficulty: np.ndarray, most: int) -> np.ndarray:
    """The highest difficulty of each level: one level a value, or `most` quantiles if fewer."""
    values = np.unique(difficulty)
    if len(values) <= most:
        return values
    return np.unique(np.quantile(difficulty, np.arange(1, most + 1) / most, method="lower"))


def groups(keys: np.ndarray) -> list[np.ndarray]:
    """The positions of each key that occurs, for keys that are whole numbers from 0."""
    small = keys.astype(np.min_scalar_type(keys.max()))  # NumPy radix-sorts small integers
    parts = np.split(np.argsort(small, kind="stable"), np.cumsum(np.bincount(keys))[:-1])
    return [part for part in parts if len(part)]


def draw(rng: np.random.Generator, pool: np.ndarray, count: int) -> np.ndarray:
    """`count` members of `pool` in random order, none again before all have had a turn."""
    laps, rest = divmod(count, len(pool))
    last = pool[rng.choice(len(pool), rest, replace=False)]
    if not laps:
        return last
    return np.concatenate([rng.permuted(np.tile(pool, (laps, 1)), axis=1).ravel(), last])


def blend(
    rng: np.random.Generator, pools: Sequence[np.ndarray], shares: np.ndarray, count: int
) -> np.ndarray:
    """`count` examples in random order, from each pool in proportion to its share."""
    # One random offset rounds all the counts, so each is right on average and off by under 1.
    marks = np.floor(np.cumsum(shares) / np.sum(shares) * count + rng.random()).astype(int)
    marks[-1] = count
    counts = np.diff(np.minimum(marks, count), prepend=0)
    mixed = np.concatenate([draw(rng, pool, n) for pool, n in zip(pools, counts, strict=True)])
    rng.shuffle(mixed)
    return mixed
