"""Keeping a run's streams in step with what is trained."""

import warnings
from collections.abc import Mapping

import numpy as np

from curriculum.archive import State
from curriculum.data.streams import Stream
from curriculum.schedules.sources import Usage


class InexactResumeWarning(UserWarning):
    pass


def newly_ended(streams: Mapping[int, Stream], usage: Usage, coming: np.ndarray) -> dict[int, int]:
    """The size of each stream whose first pass ends within the `coming` examples of each source."""
    ended = {}
    for source, stream in streams.items():
        stream.go_to(int(usage.drawn[source]))
        if coming[source] and usage.sizes[source] == np.inf:
            # One more, so that a lesson knows whether it takes the last.
            needed = int(usage.drawn[source] + coming[source]) + 1
            stream.read_to(needed)
            if stream.end is not None and stream.end < needed:
                ended[source] = stream.end
    return ended


def state_of(streams: Mapping[int, Stream], usage: Usage) -> list[State | None]:
    drawn = usage.drawn.tolist()
    return [stream.get_state(drawn[k]) if drawn[k] else None for k, stream in streams.items()]


def resume(streams: Mapping[int, Stream], usage: Usage, states: list[State | None]) -> None:
    for (source, stream), state in zip(streams.items(), states, strict=True):
        if state and not stream.resume(int(usage.drawn[source]), state):
            warnings.warn(
                f"Source {stream.name!r} does not give the examples that it gave before. The run "
                "goes on with what it gives now, so examples may be repeated or missed.",
                InexactResumeWarning,
                stacklevel=2,
            )
