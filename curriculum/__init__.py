"""Curriculum learning for Keras: any schedule, in one ordinary `fit`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from curriculum import optimizers, schedules, scoring
    from curriculum.callbacks import Checkpoint, EpochScheduler, LabelAudit
    from curriculum.comparison.study import compare
    from curriculum.data.sharded import ShardedExamples
    from curriculum.fit.dataset import ShardedDataset
    from curriculum.sampling.sampler import Sampler

__all__ = [
    "Checkpoint",
    "EpochScheduler",
    "LabelAudit",
    "Sampler",
    "ShardedDataset",
    "ShardedExamples",
    "compare",
    "optimizers",
    "schedules",
    "scoring",
]

_HOMES = {
    "Checkpoint": "curriculum.callbacks",
    "EpochScheduler": "curriculum.callbacks",
    "LabelAudit": "curriculum.callbacks",
    "Sampler": "curriculum.sampling.sampler",
    "ShardedDataset": "curriculum.fit.dataset",
    "compare": "curriculum.comparison.study",
    "ShardedExamples": "curriculum.data.sharded",
}


def __getattr__(name: str) -> Any:
    # Keras takes seconds to import, and the commands check their input before they need it.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in __all__:
        return import_module(f"curriculum.{name}")
    raise AttributeError(f"module 'curriculum' has no attribute {name!r}")
