"""A checkpoint on disk: one .npz holding a JSON tree, whose arrays stand beside it."""

import json
import warnings
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from curriculum.checks import CurriculumError
from curriculum.storage import replacing

FORMAT_VERSION = 1
KEPT = 2  # the newest, and one to fall back on
DAMAGE = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


class DamagedCheckpointWarning(UserWarning):
    pass


def save(folder: Path, steps: int, state: dict[str, Any]) -> None:
    arrays: dict[str, Any] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Mapping):
            return dict(value)
        array = np.asarray(value)
        if array.dtype == object:
            raise CurriculumError(
                "State for a checkpoint must be numbers, text, lists, dicts or arrays. "
                f"Received: {type(value).__name__}"
            )
        name = f"array_{len(arrays)}"
        arrays[name] = array
        return {"__array__": name, "dtype": array.dtype.name}

    tree = json.dumps({"format_version": FORMAT_VERSION, **state}, default=encode)
    path = folder / f"step-{steps:012d}.npz"
    with replacing(path) as draft:
        np.savez(draft, tree=np.frombuffer(tree.encode(), np.uint8), **arrays)
    for old in [other for other in _stored(folder) if other <= path][:-KEPT]:
        old.unlink()


def load_newest(folder: Path) -> dict[str, Any] | None:
    """The newest checkpoint that is whole, or None if none was ever written."""
    faults = []
    for path in reversed(_stored(folder)):
        try:
            state = _read(path)
        except DAMAGE as error:
            faults.append(f"{path} is damaged ({error}).")
            continue
        if state["format_version"] > FORMAT_VERSION:
            raise CurriculumError(f"{path} was written by a newer release of curriculum.")
        if faults:
            message = " ".join([*faults, f"Continuing from {path.name}."])
            warnings.warn(message, DamagedCheckpointWarning, stacklevel=2)
        return state
    if faults:
        raise CurriculumError(" ".join([*faults, f"Delete {folder} to train from the start."]))
    return None


def _stored(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.npz"))


def _read(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        if broken := archive.testzip():
            raise ValueError(f"{broken} fails its checksum")
    with np.load(path, allow_pickle=False) as stored:

        def decode(node: dict[str, Any]) -> Any:
            if "__array__" not in node:
                return node
            array = stored[node["__array__"]]
            return array.view(node["dtype"]) if array.dtype.kind == "V" else array  # bfloat16

        return json.loads(stored["tree"].tobytes(), object_hook=decode)
