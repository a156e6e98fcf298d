"""Columns larger than memory: rows of fixed size in files, read at random."""

import mmap
import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from curriculum.checks import CurriculumError
from curriculum.data.columns import Column
from curriculum.storage import cache_folder

MEMORY_BYTES = 256 << 20  # data beyond this stays on disk
WINDOW_BYTES = 32 << 20  # mapped pages count as memory, so only this much is mapped at once
DENSE = 0.25  # read ahead only where at least this share of the rows is wanted


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@dataclass
class Segment:
    """`rows` consecutive rows in a file, from byte `offset`."""

    path: Path
    offset: int
    rows: int
    stamp: tuple[int, int] = field(init=False)

    def __post_init__(self) -> None:
        self.stamp = _stamp(self.path)


class DiskArray(Column):
    """One array whose rows lie in one or more files."""

    def __init__(
        self, segments: Sequence[Segment], row_shape: tuple[int, ...], dtype: Any, keep: Any = None
    ) -> None:
        self.dtype, self._row_shape = np.dtype(dtype), row_shape
        self._keep = keep  # a temporary file lives as long as this does
        self._row_bytes = int(np.prod(row_shape, dtype=int)) * self.dtype.itemsize
        step = max(1, WINDOW_BYTES // self._row_bytes)
        self._windows = [
            (segment, segment.offset + first * self._row_bytes, min(step, segment.rows - first))
            for segment in segments
            for first in range(0, segment.rows, step)
        ]
        self._bounds = np.cumsum([0, *(rows for _, _, rows in self._windows)])
        self._fingerprint = ""

    def __len__(self) -> int:
        return int(self._bounds[-1])

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        taken = np.empty((len(rows), *self._row_shape), self.dtype)
        for window, places in self._by_window(rows):
            taken[places] = self._read(window, rows[places] - self._bounds[window])
        return taken

    def prefetch(self, rows: np.ndarray) -> None:
        threading.Thread(target=self._warm, args=(rows,), daemon=True).start()

    def fingerprint(self) -> str:
        self._fingerprint = self._fingerprint or super().fingerprint()
        return self._fingerprint

    def _by_window(self, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        order = np.argsort(rows, kind="stable")
        cuts = np.searchsorted(rows[order], self._bounds)
        for window in np.flatnonzero(np.diff(cuts)).tolist():
            yield window, order[cuts[window] : cuts[window + 1]]

    def _read(self, window: int, rows: np.ndarray) -> np.ndarray:
        segment, offset, count = self._windows[window]
        if not segment.path.exists() or _stamp(segment.path) != segment.stamp:
            raise CurriculumError(f"{segment.path} changed while it was being trained on.")
        shape = (count, *self._row_shape)
        mapped = np.memmap(segment.path, self.dtype, "r", offset, shape)
        if len(rows) < DENSE * count and hasattr(mmap, "MADV_RANDOM"):
            mapped.base.madvise(mmap.MADV_RANDOM)  # type: ignore[union-attr]
        return np.asarray(mapped).take(rows, axis=0)

    def _warm(self, rows: np.ndarray) -> None:
        """Bring rows into the system's file cache. We hold no copy, so none can go stale."""
        scratch = bytearray(1 << 20)
        for window, places in self._by_window(rows):
            segment, offset, count = self._windows[window]
            if len(places) >= DENSE * count and segment.path.exists():
                with segment.path.open("rb", buffering=0) as file:
                    file.seek(offset)
                    for _ in range(0, count * self._row_bytes, len(scratch)):
                        file.readinto(scratch)


class Allowance:
    """Memory that several `ColumnBuilder`s share."""

    def __init__(self) -> None:
        self.left = MEMORY_BYTES


class ColumnBuilder:
    """Collects blocks of rows in memory, and moves to a temporary file when they grow large."""

    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self._blocks: list[np.ndarray] = []
        self._file: Any = None
        self._form: tuple[tuple[int, ...], np.dtype] | None = None
        self.rows = 0

    def add(self, block: np.ndarray, source: str) -> None:
        self._form = row_shape, dtype = self._form or (block.shape[1:], block.dtype)
        if block.shape[1:] != row_shape:
            raise CurriculumError(
                f"{source} has rows of shape {block.shape[1:]}, but earlier rows have {row_shape}."
            )
        converted = np.ascontiguousarray(block, dtype)
        rounds_only = dtype.kind == "f" and dtype.itemsize >= 4
        if block.dtype != dtype and not rounds_only and not np.array_equal(converted, block):
            raise CurriculumError(f"{source} holds {block.dtype}, but earlier rows hold {dtype}.")
        self._blocks.append(converted)
        self.rows += len(block)
        self._allowance.left -= converted.nbytes
        if self._allowance.left < 0:
            self._spill()

    def finish(self, group: int | None = None) -> Any:
        """The column. With `group`, each run of that many rows becomes one row."""
        assert self._form is not None
        row_shape, dtype = self._form
        rows = self.rows // (group or 1)
        row_shape = (group, *row_shape) if group else row_shape
        if self._file is None:
            whole, self._blocks = np.concatenate(self._blocks), []
            return whole.reshape(rows, *row_shape)
        return DiskArray([Segment(self._path(), 0, rows)], row_shape, dtype, keep=self._file)

    def _spill(self) -> None:
        folder = cache_folder("spill")
        try:
            if self._file is None:
                # A file without a name is freed even if the process is killed.
                nameless = Path("/proc/self/fd").is_dir()
                create: Any = tempfile.TemporaryFile if nameless else tempfile.NamedTemporaryFile
                self._file = create(dir=folder)
            while self._blocks:
                self._file.write(self._blocks.pop(0).data)
            self._file.flush()
        except OSError as error:
            raise CurriculumError(
                f"The data is too large for memory and could not be written to {folder}: "
                f"{error.strerror}. Set XDG_CACHE_HOME to a disk with room."
            ) from error

    def _path(self) -> Path:
        name = self._file.name
        return Path(f"/proc/{os.getpid()}/fd/{name}" if isinstance(name, int) else name)
