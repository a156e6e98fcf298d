"""Zalando's Fashion-MNIST, with as many wrong labels as asked for."""

import gzip
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from curriculum import checks
from curriculum.backend import load_keras
from curriculum.data.columns import Computed
from curriculum.data.examples import Examples
from curriculum.tasks.base import Problem, Splits
from curriculum.tasks.files.codec import FilesCodec

CLASSES = [
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
]
SIDE = 28
DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")


@dataclass
class FashionMnist:
    """Ten kinds of clothing in 28x28 grey pictures.

    Args:
        folder: holds the four `*-ubyte.gz` files. By default, Debian's dataset-fashion-mnist if
            it is installed, and otherwise Keras downloads them.
        noise: share of the training and validation labels that are changed to another class.
            Test labels stay right.
    """

    folder: str | None = None
    noise: float = 0.0
    validation_size: int = 5_000
    shard_size: int = 18_334

    def __post_init__(self) -> None:
        checks.number("noise", self.noise, "[0, 1]")
        checks.integer("validation_size", self.validation_size)
        checks.integer("shard_size", self.shard_size)

    def load(self, seed: int) -> Splits:
        (images, labels), (test_images, test_labels) = self._read()
        checks.integer("validation_size", self.validation_size, 1, len(labels) - 1)
        rng, labels = np.random.default_rng([seed, 1]), labels.astype(np.int32)
        order = rng.permutation(len(labels))
        wrong = rng.permutation(len(labels))[: round(self.noise * len(labels))]
        labels[wrong] = (labels[wrong] + rng.integers(1, len(CLASSES), len(wrong))) % len(CLASSES)
        codec = FilesCodec.for_images((SIDE, SIDE, 1), CLASSES)

        def examples(x: np.ndarray, y: np.ndarray) -> Examples:
            return Examples(Computed({"image": x[..., None]}, codec.encode), y.astype(np.int32))

        train, validation = np.split(order, [-self.validation_size])
        return Splits(
            Problem("classes", (SIDE, SIDE, 1), (len(CLASSES),)),
            examples(images[train], labels[train]),
            examples(images[validation], labels[validation]),
            examples(test_images, test_labels),
            self.shard_size,
            codec,
            train_places=train,
        )

    def _read(self) -> list[tuple[np.ndarray, np.ndarray]]:
        if self.folder is None and not DEBIAN_FOLDER.is_dir():
            load_keras()
            import keras

            try:
                return list(keras.datasets.fashion_mnist.load_data())
            except Exception as error:  # Keras raises a bare Exception for a failed download
                raise checks.CurriculumError(
                    f"Keras could not download Fashion-MNIST; set task.folder instead. {error}"
                ) from error
        folder, splits = Path(self.folder or DEBIAN_FOLDER), []
        for split in ("train", "t10k"):
            labels = _read_idx(folder / f"{split}-labels-idx1-ubyte.gz", 8, (-1,))
            shape = (len(labels), SIDE, SIDE)
            splits.append((_read_idx(folder / f"{split}-images-idx3-ubyte.gz", 16, shape), labels))
        return splits


def _read_idx(path: Path, header_bytes: int, shape: tuple[int, ...]) -> np.ndarray:
    try:
        contents = gzip.decompress(path.read_bytes())
        return np.frombuffer(contents, np.uint8, offset=header_bytes).reshape(shape)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise checks.CurriculumError(f"Could not read {path}: {error}") from error
