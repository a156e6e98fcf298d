"""Keras callbacks: the scheduler, and those that work beside it."""

from curriculum.fit.audit import LabelAudit
from curriculum.fit.best import KeepBest
from curriculum.fit.checkpoint import Checkpoint
from curriculum.fit.guards import Diverged, FreshStart, StopOnNaN
from curriculum.fit.rate import RateDecay
from curriculum.fit.scheduler import EpochScheduler

__all__ = [
    "Checkpoint",
    "Diverged",
    "EpochScheduler",
    "FreshStart",
    "KeepBest",
    "LabelAudit",
    "RateDecay",
    "StopOnNaN",
]
