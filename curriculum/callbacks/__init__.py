"""Keras callbacks. Each may have a `turn`: lower turns run first, and Keras's own have 0."""

from curriculum.callbacks.best import KeepBest
from curriculum.callbacks.checkpoint import Checkpoint
from curriculum.callbacks.guards import Diverged, FreshStart, StopOnNaN
from curriculum.callbacks.scheduler import EpochScheduler

__all__ = ["Checkpoint", "Diverged", "EpochScheduler", "FreshStart", "KeepBest", "StopOnNaN"]
