"""Starting TensorFlow: quietly, quickly, and with the right threads and devices."""

import gc
import json
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from typing import Any

from curriculum.checks import CurriculumError
from curriculum.storage import cache_folder

CACHED_PROGRAMS = 200
# TensorFlow and Keras import these at start if they are installed; training needs none of them.
UNNEEDED_AT_START = ("jax", "matplotlib", "sklearn", "pandas", "scipy", "IPython")


def load_keras() -> None:
    """Import Keras on TensorFlow. It starts no threads, so the process may still fork."""
    if "keras" in sys.modules:
        return
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    hidden = [name for name in UNNEEDED_AT_START if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()  # the import makes a million objects, and none is garbage
    try:
        with _muted():
            import keras  # noqa: F401
            import tensorflow as tf
    finally:
        for name in hidden:
            del sys.modules[name]
        gc.freeze()
        gc.enable()
    tf.get_logger().setLevel("ERROR")


def start(threads: int | None = None, distribute: str = "none") -> Any:
    """Set TensorFlow running. Returns the distribution strategy, if there is one."""
    with suppress(OSError):  # a home folder that cannot be written only costs compile time
        _cache_compiled_programs(threads)
    load_keras()
    import tensorflow as tf

    if threads:
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(threads)
    with _muted():
        if distribute == "multi_worker":
            from curriculum.data.distribution import MultiWorkerStrategy

            return MultiWorkerStrategy()
        if distribute == "mirrored":
            if not tf.config.list_physical_devices("GPU"):
                _split_cpu(tf)
            kind = "GPU" if tf.config.list_physical_devices("GPU") else "CPU"
            devices = [device.name for device in tf.config.list_logical_devices(kind)]
            return tf.distribute.MirroredStrategy(devices)
        tf.config.list_logical_devices()
    return None


def is_chief(distribute: str) -> bool:
    """Whether this is the process that writes the run folder."""
    if distribute != "multi_worker":
        return True
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        task, cluster = config["task"], config["cluster"]
        cluster[task["type"]][task["index"]]
    except (KeyError, IndexError, TypeError, ValueError):
        raise CurriculumError(
            "distribute=multi_worker needs TF_CONFIG, such as "
            '{"cluster": {"worker": ["a:2000", "b:2000"]}, "task": {"type": "worker", "index": 0}}'
        ) from None
    return task["type"] == ("chief" if "chief" in cluster else "worker") and task["index"] == 0


def versions() -> dict[str, str | None]:
    found: dict[str, str | None] = {"python": platform.python_version()}
    for name in ("curriculum", "tensorflow", "keras", "numpy", "hydra-core"):
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:  # run from a checkout, or another TensorFlow build
            found[name] = None
    return found


def _split_cpu(tf: Any) -> None:
    cpu = tf.config.list_physical_devices("CPU")[0]
    if not tf.config.get_logical_device_configuration(cpu):
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)


def _cache_compiled_programs(threads: int | None) -> None:
    flags = os.environ.get("TF_XLA_FLAGS", "")
    if "persistent_cache" in flags:
        return
    # Compiled code suits one processor, and a home folder may be shared among machines.
    folder = cache_folder(f"xla/{platform.node()}-{versions()['tensorflow']}-{threads or 'all'}")
    for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-CACHED_PROGRAMS]:
        old.unlink()
    if os.access(folder, os.W_OK):
        os.environ["TF_XLA_FLAGS"] = f'{flags} --tf_xla_persistent_cache_directory="{folder}"'


@contextmanager
def _muted() -> Iterator[None]:
    """TensorFlow's libraries write to file descriptor 2 before they read their log level."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "3":
        yield
        return
    saved = os.dup(2)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
