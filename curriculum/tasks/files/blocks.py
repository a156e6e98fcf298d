"""What every reader gives, and what it is asked for."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from curriculum.checks import CurriculumError
from curriculum.data.disk import Segment

BLOCK_BYTES = 8 << 20
MOST_COLUMNS = 20_000


def fold(name: str) -> str:
    """Column names match whatever their case and spacing."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


@dataclass
class Block:
    """Some rows of a file."""

    source: str
    columns: dict[str, Any]  # NumPy or Arrow arrays
    row_name: Callable[[int], str]  # a row of this block, as the user would find it
    decimal: str | None = "."  # in numbers written as text; None if the file leaves it in doubt
    in_place: dict[str, Segment] = field(default_factory=dict)  # columns readable where they lie

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def fault(self, row: int, column: str, problem: str) -> CurriculumError:
        return CurriculumError(f"{self.source}, {self.row_name(row)}, column {column!r}: {problem}")


def counted_from(first: int) -> Callable[[int], str]:
    return lambda row: f"row {first + row + 1}"


@dataclass
class Request:
    """The columns to read: `required`, and if `others` is true, all the rest but `ignored`."""

    required: Sequence[str]
    others: bool = False
    ignored: Sequence[str] = ()
    decimal: str | None = None
    image_shape: Sequence[int] | None = None  # (height, width[, channels]); filled in if not given

    def select(self, source: Any, present: Sequence[str]) -> dict[str, int]:
        """From the name that each column is read under to its place in `present`."""
        if len(present) > MOST_COLUMNS:
            raise CurriculumError(
                f"{source} has {len(present):,} columns; at most {MOST_COLUMNS:,}."
            )
        places: dict[str, list[int]] = {}
        for place, name in enumerate(present):
            places.setdefault(fold(name), []).append(place)

        def find(name: str) -> int:
            found = places.get(fold(name), [])
            if len(found) > 1:
                found = [place for place in found if present[place].strip() == name] or found
            if len(found) > 1:
                raise CurriculumError(f"{source} has {len(found)} columns named {name!r}.")
            if not found:
                listed = ", ".join(present[:20]) + (", ..." if len(present) > 20 else "")
                raise CurriculumError(f"{source} has no column {name!r}. It has: {listed}")
            return found[0]

        chosen = {name: find(name) for name in self.required}
        if self.others:
            taken = {*chosen.values(), *map(find, self.ignored)}
            rest = (name.strip() for place, name in enumerate(present) if place not in taken)
            chosen |= {name: find(name) for name in rest if name}  # an index column has no name
        return chosen
