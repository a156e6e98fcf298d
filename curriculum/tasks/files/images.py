"""Pictures, in a folder for each class."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from curriculum.checks import CurriculumError
from curriculum.tasks.files.blocks import BLOCK_BYTES, Block, Request

IMAGE = "image"
LONGEST_DEFAULT_SIDE = 96
SAMPLED = 200
GREY_MODES = ("1", "L", "LA", "I;16")
UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)


def settle_shape(request: Request, files: Sequence[Any]) -> tuple[int, ...]:
    """Fill in what the request leaves open, from a sample of the pictures."""
    shape = tuple(request.image_shape or ())
    if len(shape) < 3:
        sizes, grey = [], True
        for file in files[:: max(1, len(files) // SAMPLED)]:
            try:
                with Image.open(file) as picture:
                    sizes.append((picture.height, picture.width))
                    grey &= picture.mode in GREY_MODES
            except UNREADABLE:
                sizes.append((1, 1))  # `decode` names it
        typical = np.median(sizes, axis=0)
        fitted = np.ceil(typical * min(1, LONGEST_DEFAULT_SIDE / typical.max()))
        shape = request.image_shape = (*(shape or map(int, fitted)), 1 if grey else 3)
    return shape


def decode(file: Any, shape: Sequence[int], source: str) -> np.ndarray:
    height, width, channels = shape
    try:
        with Image.open(file) as opened:
            opened.draft(None, (2 * width, 2 * height))  # a large JPEG decodes at a smaller size
            picture = ImageOps.exif_transpose(opened)
            if picture.mode == "I;16":  # `convert` would clip it
                picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
            picture = picture.convert("L" if channels == 1 else "RGB").resize((width, height))
    except UNREADABLE as error:
        raise CurriculumError(f"{source} is not a whole picture: {error}") from error
    return np.asarray(picture).reshape(shape)


def read(paths: Sequence[Path], request: Request) -> Iterator[Block]:
    """The column "image"; any other column that is asked for is the name of the folder."""
    shape = settle_shape(request, paths)
    step = max(1, BLOCK_BYTES // int(np.prod(shape)))
    labels = [name for name in request.required if name != IMAGE]
    if len(labels) > 1:
        raise CurriculumError(f"A folder of pictures has a class, but no columns {labels}.")
    for first in range(0, len(paths), step):
        part = paths[first : first + step]
        columns = {IMAGE: np.stack([decode(path, shape, str(path)) for path in part])}
        columns |= {name: np.array([path.parent.name for path in part]) for name in labels}
        yield Block(str(paths[0].parent.parent), columns, [str(path) for path in part].__getitem__)
