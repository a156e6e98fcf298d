"""Whole numbers as digits, and as `predict` is given them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from curriculum.checks import CurriculumError

BLANK = 10
MOST_DIGITS = 18  # what 64 bits hold
POWERS = 10 ** np.arange(MOST_DIGITS + 1)
BLOCK_ROWS = 1 << 18
HEADING = re.compile(r"(?!(nan|inf|infinity|n/?a|null)$)[^\W\d]\D*", re.IGNORECASE)


def digit_count(numbers: np.ndarray) -> np.ndarray:
    return np.searchsorted(POWERS[1:], numbers, side="right").astype(np.int8) + 1


def digits_of(numbers: np.ndarray, width: int) -> np.ndarray:
    """(numbers, width): the units first, then the tens and so on, then blanks."""
    digits = numbers[:, None] // POWERS[:width] % 10
    return np.where(np.arange(width) < digit_count(numbers)[:, None], digits, BLANK)


def one_hot(symbols: np.ndarray, count: int) -> np.ndarray:
    return np.eye(count, dtype=np.float32).take(symbols, axis=0)


def typed_items(arguments: Sequence[str], pattern: str, expected: str) -> Iterator[list[str]]:
    """Blocks of items that match `pattern`: the arguments, or the lines of those that are files."""
    form, items = re.compile(pattern, re.ASCII), []
    for argument in arguments:
        if form.fullmatch(argument):
            items.append(argument)
        elif Path(argument).is_file():
            items += _lines(argument, form, expected)
        else:
            raise CurriculumError(f"{argument!r} is neither {expected} nor a file.")
    for start in range(0, len(items), BLOCK_ROWS):
        yield items[start : start + BLOCK_ROWS]


def _lines(path: str, form: re.Pattern[str], expected: str) -> list[str]:
    items: list[str] = []
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise CurriculumError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    lines = [line.strip(" \t\xa0\"',;").removesuffix(".0") for line in text.splitlines()]
    first = next((number for number, line in enumerate(lines) if form.fullmatch(line)), len(lines))
    # A title may hold anything, but what stands right above the first item must be a heading.
    above = max((number for number in range(first) if lines[number]), default=first)
    start = first if above == first or HEADING.fullmatch(lines[above]) else above
    for number, line in enumerate(lines[start:], start=start + 1):
        if form.fullmatch(line):
            items.append(line)
        elif line:
            raise CurriculumError(
                f"{path}, line {number}: expected {expected}, found {line[:60]!r}."
            )
    if not items:
        raise CurriculumError(f"{path} has no line with {expected}.")
    return items
