"""Starting TensorFlow: threads, devices and the cache of compiled programs."""

import ctypes
import json
import os
import platform
import shutil
from contextlib import suppress
from importlib import metadata
from typing import Any

from curriculum.backend import load_keras, muted
from curriculum.checks import CurriculumError
from curriculum.storage import cache_folder

CACHED_PROGRAMS = 200
ROOM_FOR_PROGRAMS = 1 << 30
MALLOC_OPTIONS = {
    "M_TRIM_THRESHOLD": (-1, 256 << 20),
    "M_TOP_PAD": (-2, 64 << 20),
    "M_MMAP_THRESHOLD": (-3, 32 << 20),
}


def start(threads: int | None = None, distribute: str = "none") -> Any:
    """Set TensorFlow running. Returns the distribution strategy, if there is one."""
    with suppress(OSError):  # a home folder that cannot be written only costs compile time
        _cache_compiled_programs(threads)
    _keep_freed_memory()
    load_keras()
    import tensorflow as tf

    if threads:
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(threads)
    with muted():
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


def _keep_freed_memory() -> None:
    """XLA frees its scratch space after each step. By default glibc hands that back to the system,
    and faulting it in again takes 40% of a step."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in MALLOC_OPTIONS.values():
            ctypes.CDLL(None).mallopt(option, size)


def _split_cpu(tf: Any) -> None:
    cpu = tf.config.list_physical_devices("CPU")[0]
    if not tf.config.get_logical_device_configuration(cpu):
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )


def _cache_compiled_programs(threads: int | None) -> None:
    flags = os.environ.get("TF_XLA_FLAGS", "")
    if "persistent_cache" in flags:
        return
    # Compiled code suits one processor, and a home folder may be shared among machines.
    folder = cache_folder(f"xla/{platform.node()}-{versions()['tensorflow']}-{threads or 'all'}")
    for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-CACHED_PROGRAMS]:
        old.unlink()
    # TensorFlow fails the step if it cannot store what it compiled.
    if os.access(folder, os.W_OK) and shutil.disk_usage(folder).free > ROOM_FOR_PROGRAMS:
        os.environ["TF_XLA_FLAGS"] = f'{flags} --tf_xla_persistent_cache_directory="{folder}"'
