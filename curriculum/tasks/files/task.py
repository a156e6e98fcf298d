"""`task=files`: the user's own data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from curriculum import checks
from curriculum.checks import CurriculumError
from curriculum.tasks.base import Splits
from curriculum.tasks.files.blocks import fold
from curriculum.tasks.files.codec import FilesCodec

COLUMNS = ("label", "difficulty", "weight", "group", "time", "source", "target")
COLUMN_LISTS = ("features", "ignore", "categorical", "text")


@dataclass
class Files:
    """See docs/data.md for each setting."""

    path: str
    label: str | None = None
    features: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()
    difficulty: str | None = None
    weight: str | None = None
    validation: float | str = 0.15
    test: float | str = 0.15
    split: str = "auto"
    group: str | None = None
    time: str | None = None
    source: str | None = None
    target: str | None = None
    kind: str = "auto"
    scale: bool | str = "auto"
    scale_label: bool | str = "auto"
    shards: str = "auto"
    shard_size: int = 10_000
    decimal: str | None = None
    day_first: bool | None = None
    image_size: Sequence[int] | None = None
    pictures: str | None = None
    class_level: int | None = None
    augment: str = "auto"

    def __post_init__(self) -> None:
        self.path = str(self.path)
        for key in COLUMNS:
            if getattr(self, key) is not None:
                setattr(self, key, str(getattr(self, key)).strip())
        for key in COLUMN_LISTS:
            if (names := getattr(self, key)) is not None:
                names = names if isinstance(names, list | tuple) else [names]
                setattr(self, key, [str(name).strip() for name in names])
        if isinstance(self.image_size, int):
            self.image_size = [self.image_size] * 2
        self._check_values()
        self._check_roles()

    def load(self, seed: int, codec: FilesCodec | None = None) -> Splits:
        """`codec` is an earlier run's: the data is then read as it was for that run."""
        from curriculum.tasks.files import loading  # Arrow is slow to import

        return loading.load(self, seed, codec)

    def _check_values(self) -> None:
        for key in ("validation", "test"):
            if not isinstance(getattr(self, key), str):
                checks.number(key, getattr(self, key), "(0, 1)")
        checks.choice("split", self.split, ("auto", "random", "rows"))
        checks.choice("kind", self.kind, ("auto", "classes", "regression"))
        for key in ("scale", "scale_label"):
            value = getattr(self, key)
            is_known = isinstance(value, bool) or value == "auto"
            checks.expect(is_known, key, "auto, true or false", value)
        checks.choice("augment", self.augment, ("auto", "none", "shift", "mirror"))
        checks.choice("shards", self.shards, ("auto", "files", "shuffled"))
        checks.integer("shard_size", self.shard_size)
        checks.expect(self.decimal in (None, ".", ","), "decimal", "'.' or ','", self.decimal)
        if self.day_first is not None:
            checks.flag("day_first", self.day_first)
        if self.class_level is not None:
            checks.integer("class_level", self.class_level, -100, 100)
            checks.expect(self.class_level != 0, "class_level", "counted from 1, or from -1", 0)
        if self.image_size is not None:
            checks.expect(np.shape(self.image_size) == (2,), "image_size", "[h,w]", self.image_size)
            for side in self.image_size:
                checks.integer("image_size", side, 1, 2048)

    def _check_roles(self) -> None:
        roles = [self.label, self.difficulty, self.weight, self.group, *(self.features or ())]
        named = [fold(name) for name in roles if name is not None]
        if twice := next((name for name in named if named.count(name) > 1), None):
            raise CurriculumError(
                f"Column {twice!r} is named twice. The label, the difficulty, the weight and the "
                "group are separate columns, and never features."
            )
        if self.group and self.time:
            raise CurriculumError("Split by task.group or by task.time, not by both.")
        if (self.group and self.split == "rows") or (self.time and self.split != "auto"):
            raise CurriculumError(f"task.split={self.split} would ignore task.group or task.time.")
