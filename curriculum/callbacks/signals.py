"""Holding Ctrl-C and SIGTERM back until training has reached a point where it can be saved."""

import signal
import threading
import time
from collections.abc import Callable
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
ECHO_SECONDS = 2  # a terminal and a parent process may both pass on the same Ctrl-C


class DeferredStop:
    """Notes a stop signal in `received`. A second one, later, acts at once.

    Args:
        still_wanted: false once the training that this protects has ended in an error.
    """

    def __init__(self, still_wanted: Callable[[], bool]) -> None:
        self.received: int | None = None
        self._still_wanted, self._since = still_wanted, 0.0
        self._previous: dict[int, Any] = {}
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                previous = signal.getsignal(number)
                if isinstance(previous, DeferredStop):  # left by a `fit` that raised
                    previous = previous._previous[number]
                if previous not in (signal.SIG_IGN, None):
                    self._previous[number] = previous
                    signal.signal(number, self)

    def __call__(self, number: int, frame: Any) -> None:
        if not self._still_wanted() or (self.received and time.monotonic() > self._since):
            self.release()
            signal.raise_signal(number)
        elif self.received is None:
            self.received, self._since = number, time.monotonic() + ECHO_SECONDS

    def release(self) -> None:
        for number, previous in self._previous.items():
            signal.signal(number, previous)

    def stop(self) -> None:
        """Do what the signal asked for."""
        self.release()
        if self.received == signal.SIGINT:
            raise KeyboardInterrupt
        raise SystemExit(128 + signal.SIGTERM)
