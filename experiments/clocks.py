"""A callback for benchmarks that times the other callbacks."""

import json
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import keras

from curriculum.data.keras_internals import RunningFit


class Clocks(keras.callbacks.Callback):
    """Writes each callback's seconds to `path`. The rest of `fit` is compiling and training."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self._path = Path(path)
        self._spent: dict[str, float] = defaultdict(float)

    def on_train_begin(self, logs: Any = None) -> None:
        for callback in RunningFit().callbacks:
            for name in ("on_epoch_begin", "on_train_batch_end", "on_epoch_end"):
                hook = partial(self._clock, type(callback).__name__, getattr(callback, name))
                setattr(callback, name, hook)

    def on_train_end(self, logs: Any = None) -> None:
        self._path.write_text(json.dumps(self._spent))

    def _clock(self, name: str, hook: Any, *arguments: Any, **options: Any) -> None:
        began = time.perf_counter()
        hook(*arguments, **options)
        self._spent[name] += time.perf_counter() - began
