"""Schedules decide what each epoch trains on. They are plain NumPy and know nothing of Keras."""

from curriculum.schedules import pacing
from curriculum.schedules.bandit import Bandit
from curriculum.schedules.base import Form, Lesson, Schedule
from curriculum.schedules.catalog import Catalog
from curriculum.schedules.combine import Chain, Retry
from curriculum.schedules.grow import Grow
from curriculum.schedules.learner import Learner
from curriculum.schedules.mastery import Mastery
from curriculum.schedules.mix import Mix
from curriculum.schedules.paced import Paced
from curriculum.schedules.robust import Robust
from curriculum.schedules.sampled import Sampled
from curriculum.schedules.self_paced import SelfPaced
from curriculum.schedules.shards import Decay, Uniform
from curriculum.schedules.two_set import TwoSet

__all__ = [
    "Bandit",
    "Catalog",
    "Chain",
    "Decay",
    "Form",
    "Grow",
    "Learner",
    "Lesson",
    "Mastery",
    "Mix",
    "Paced",
    "Retry",
    "Robust",
    "Sampled",
    "Schedule",
    "SelfPaced",
    "TwoSet",
    "Uniform",
    "pacing",
]
