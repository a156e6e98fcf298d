"""Named sources, as a schedule sees them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from curriculum import checks

MOST_SOURCES = 1000


@dataclass(frozen=True, eq=False)
class Sources:
    """Which source each example is from. A stream has one number, which means its next example.

    Attributes:
        of: for each example, its source's place in `names`.
        streams: for the place of each stream, whether it can be read again.
        target: the source that the run is scored on, if the data names one.
    """

    names: Sequence[str]
    of: np.ndarray
    streams: Mapping[int, bool] = field(default_factory=dict)
    target: str | None = None

    def __post_init__(self) -> None:
        count = len(self.names)
        checks.expect(count <= MOST_SOURCES, "sources", f"at most {MOST_SOURCES:,}", count)

    @classmethod
    def named(cls, names: ArrayLike) -> "Sources":
        """From a name for each example."""
        distinct, places = np.unique(np.asarray(names).astype(str), return_inverse=True)
        return cls(distinct.tolist(), places)

    def place(self, name: object, argument: str) -> int:
        checks.choice(argument, str(name), self.names)
        return self.names.index(str(name))

    def rows(self, place: int) -> np.ndarray:
        return np.flatnonzero(self.of == place)

    def counts(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.of[rows], minlength=len(self.names))

    @cached_property
    def sizes(self) -> np.ndarray:
        """Infinite for a stream."""
        sizes = np.bincount(self.of, minlength=len(self.names)).astype(float)
        sizes[list(self.streams)] = np.inf
        return sizes

    def logs(self, in_epoch: np.ndarray, usage: "Usage") -> dict[str, float]:
        """`in_epoch` counts each source's examples."""
        tracks = {"share": in_epoch / max(1, in_epoch.sum()), "passes": usage.passes}
        return {
            f"{track}_{name}": value
            for track, values in tracks.items()
            for name, value in zip(self.names, values.tolist(), strict=True)
        }

    def validation_logs(self, losses: np.ndarray) -> dict[str, float]:
        """From a loss for each example."""
        return {
            f"val_loss_{name}": float(losses[self.of == place].mean())
            for place, name in enumerate(self.names)
            if self.sizes[place]
        }


class Usage(NamedTuple):
    """For each source."""

    drawn: np.ndarray  # the examples trained on so far, with repeats
    sizes: np.ndarray  # infinite for a stream, until its end is met

    @property
    def passes(self) -> np.ndarray:
        return self.drawn / self.sizes
