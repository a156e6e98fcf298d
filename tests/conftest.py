import os
import signal
from types import SimpleNamespace

import pytest
from hypothesis import settings

collect_ignore = ["cli/stream_worker.py", "fit/on_devices.py"]  # each needs a process of its own
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores it for background jobs
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _own_compile_cache(monkeypatch):
    """A job that ran in this process has set it, and the commands would inherit that."""
    monkeypatch.delenv("TF_XLA_FLAGS", raising=False)


@pytest.fixture
def small_chunks(monkeypatch):
    """So that an epoch of a few rows crosses to Keras in several pieces."""
    monkeypatch.setattr("curriculum.data.batches.CHUNK_BYTES", 160)
    if os.environ.get("KERAS_BACKEND", "tensorflow") == "tensorflow":
        monkeypatch.setattr("curriculum.fit.tensorflow_feed.CHUNK_BYTES", 160)


@pytest.fixture
def now(monkeypatch):
    """The seconds that a budget's clock sees, in a list."""
    seconds = [0.0]
    still = SimpleNamespace(perf_counter=lambda: seconds[0])
    monkeypatch.setattr("curriculum.sampling.clock.time", still)
    return seconds
