"""The preprocessing fitted to a user's data: from cells to a model's input, and back to labels."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from curriculum.checks import CurriculumError
from curriculum.data.columns import Computed, Sequences
from curriculum.data.examples import Examples
from curriculum.tasks.base import chosen_classes
from curriculum.tasks.files.blocks import Block, Request

# Keys for the scalar columns, which are stored side by side. No column's name starts with a space.
NUMBERS, CODES = " numbers", " codes"


def with_presence(values: np.ndarray) -> np.ndarray:
    """Add a channel of ones to a sequence's values, by which padding can be told from a zero."""
    flat = values.reshape(len(values), int(np.prod(values.shape[1:], dtype=int)))
    return np.hstack([flat, np.ones((len(values), 1), values.dtype)])


@dataclass
class FilesCodec:
    """Plain data throughout, so that it is saved as JSON.

    Attributes:
        numbers: "names", and for each a "mean", a "scale", a "fill" for an empty cell, and whether
            such cells are "flagged" in a column of their own.
        categories: for each text column, the values that have an input of their own.
        arrays: for each column of arrays, its "shape" (None for a length that varies), and either
            "mean" and "scale", or for tokens "shift" and "vocabulary".
        label: "classes"; or "outputs", for several yes-or-no labels; or "mean" and "scale".
    """

    numbers: dict[str, list[Any]] = field(default_factory=dict)
    categories: dict[str, list[str]] = field(default_factory=dict)
    arrays: dict[str, dict[str, Any]] = field(default_factory=dict)
    label: dict[str, Any] = field(default_factory=dict)
    image_shape: Sequence[int] | None = None
    decimal: str | None = None

    @classmethod
    def for_images(cls, shape: Sequence[int], classes: Sequence[str]) -> "FilesCodec":
        image = {"shape": list(shape), "mean": 0.0, "scale": 255.0}
        return cls(arrays={"image": image}, label={"classes": list(classes)}, image_shape=shape)

    def to_json(self) -> dict[str, Any]:
        return {"kind": "files", **asdict(self)}

    def encode(self, raw: dict[str, np.ndarray]) -> np.ndarray:
        """`raw[CODES]` holds places in `categories`, with -1 for any other value."""
        parts = [_encode_array(raw[name], fitted) for name, fitted in self.arrays.items()]
        if len(parts) == 1 and len(raw) == 1:
            return parts[0]
        parts = [part.reshape(len(part), -1) for part in parts]
        if self.numbers:
            empty = np.isnan(raw[NUMBERS])
            filled = np.where(empty, self.numbers["fill"], raw[NUMBERS])
            parts += [(filled - self.numbers["mean"]) / self.numbers["scale"]]
            parts += [empty[:, self.numbers["flagged"]]]
        for place, values in enumerate(self.categories.values()):
            parts.append(raw[CODES][:, place, None] == np.arange(len(values)))
        return np.concatenate(parts, axis=1, dtype=np.float32, casting="unsafe")

    def read(self, arguments: Sequence[str]) -> Iterator[tuple[list[str], Examples]]:
        from curriculum.tasks.files import readers  # Arrow is slow to import

        names = [*self.numbers.get("names", ()), *self.categories, *self.arrays]
        request = Request(names, decimal=self.decimal, image_shape=self.image_shape)
        for argument in arguments:
            kind, paths = readers.find_files(argument)
            if kind == "images" and not self.image_shape:
                raise CurriculumError(
                    f"{argument} holds pictures; this run was not trained on any."
                )
            shards = readers.shards_of(kind, paths, names[0])
            named = kind != "images" and len(shards) + len(arguments) > 2
            for name, shard in shards:
                rows = 0
                for block in shard(request):
                    prefix, rows = f"{block.source} " * named, rows + len(block)
                    row_names = [prefix + block.row_name(row) for row in range(len(block))]
                    yield row_names, Examples(Computed(self._raw(block), self.encode))
                if not rows:
                    raise CurriculumError(f"{name} has no rows.")

    def answers(self, outputs: np.ndarray) -> list[str]:
        if "classes" in self.label:
            return self.truths(chosen_classes(outputs))
        return self.truths(outputs > 0.5 if "outputs" in self.label else outputs)

    def truths(self, y: np.ndarray) -> list[str]:
        if "classes" in self.label:
            return [self.label["classes"][number] for number in y.tolist()]
        if "outputs" in self.label:
            return [" ".join(map(str, row)) for row in y.astype(int).tolist()]
        values = y.astype(float) * self.label["scale"] + self.label["mean"]
        # Enough digits to show a ten-thousandth of the labels' spread.
        places = max(0, 4 - int(np.log10(np.min(self.label["scale"]))))
        return [" ".join(f"{value:.{places}f}" for value in row) for row in values.tolist()]

    def _raw(self, block: Block) -> dict[str, Any]:
        from curriculum.tasks.files import cells

        raw: dict[str, Any] = {}
        if self.numbers:
            raw[NUMBERS] = np.stack(
                [cells.numbers(block, n) for n in self.numbers["names"]], axis=1
            )
        if self.categories:
            pairs = ((cells.text(block, name), known) for name, known in self.categories.items())
            codes = [places_in(known, distinct)[rows] for (distinct, rows), known in pairs]
            raw[CODES] = np.stack(codes, axis=1)
        for name, fitted in self.arrays.items():
            if fitted["shape"][0] is None:
                values, lengths = cells.lists(block, name)
                raw[name] = Sequences(with_presence(values), lengths)
                shape = [None, raw[name].values.shape[1] - 1][: len(fitted["shape"])]
            else:
                raw[name] = cells.array(block, name)
                shape = list(raw[name].shape[1:])
                if [*shape, 1] == fitted["shape"]:  # grey pictures without their channel
                    raw[name], shape = raw[name][..., None], fitted["shape"]
            if shape != fitted["shape"]:
                raise block.fault(0, name, f"has shape {shape}; the model takes {fitted['shape']}.")
        return raw


def places_in(known: Sequence[str], values: Sequence[str]) -> np.ndarray:
    """Each value's place in `known`: exactly, else whatever its case, else -1."""
    exact = {value: place for place, value in enumerate(known)}
    loose = {value.casefold(): place for value, place in exact.items()}
    return np.array(
        [exact.get(value, loose.get(value.casefold(), -1)) for value in values], np.int32
    )


def _encode_array(values: np.ndarray, fitted: dict[str, Any]) -> np.ndarray:
    present = None
    if fitted["shape"][0] is None:
        values, present = values[..., :-1], values[..., -1:] != 0  # (rows, time, channels)
    if "vocabulary" in fitted:
        other = fitted["vocabulary"] - 1
        tokens = values.astype(np.int64) + fitted["shift"]
        tokens = np.where((tokens < 1) | (tokens > other), other, tokens).astype(np.int32)
        return tokens if present is None else (tokens * present)[..., 0]
    exact = np.float64 if values.itemsize > 4 else np.float32
    scaled = (values - np.asarray(fitted["mean"], exact)).astype(np.float32, copy=False)
    scaled /= np.asarray(fitted["scale"], np.float32)
    if values.dtype.kind == "f":
        scaled[np.isnan(scaled)] = 0
    return scaled if present is None else scaled * present
