"""The source of each row of a table."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from curriculum.checks import CurriculumError
from curriculum.tasks import sources
from curriculum.tasks.files import categories, cells
from curriculum.tasks.files.blocks import fold
from curriculum.tasks.files.reading import HELD_OUT, Rows
from curriculum.tasks.files.splitting import Sides

if TYPE_CHECKING:
    from curriculum.tasks.files.task import Files

VALIDATED_OF_EACH = 256


@dataclass
class Origins:
    names: list[str]
    places: np.ndarray  # in `names`, for each row
    target: str | None

    @property
    def is_target(self) -> np.ndarray:
        return self.places == (self.names.index(self.target) if self.target else -1)


def read(rows: Rows, settings: "Files") -> Origins:
    if settings.source:
        column = rows.table.request.spelling_of(settings.source)
        spellings, of_rows = cells.text(rows.table.whole(column), column)
        first = categories.first_of_their_like([fold(spelling) for spelling in spellings])
        written = [spellings[place] or "(empty)" for place in first]
        names, places = np.unique(written, return_inverse=True)
        places = places[of_rows]
    else:
        names, places = np.unique([name for name, _ in rows.origins], return_inverse=True)
        places = np.repeat(places, [count for _, count in rows.origins])
    target = settings.target and sources.target_among(names.tolist(), settings.target)
    return Origins(names.tolist(), places, target)


def for_target(sides: Sides, given: Sides, origins: Origins) -> Sides:
    """Held-out files of their own count as the target's, unless they name it among others."""
    if origins.target is None:
        return sides
    is_target = origins.is_target
    kept = {side: rows[is_target[rows]] for side, rows in sides.items()}
    kept |= {side: given[side] for side in HELD_OUT if side in given and not len(kept[side])}
    if empty := [side for side, rows in kept.items() if not len(rows)]:
        raise CurriculumError(
            f"The target, {origins.target!r}, has no {empty[0]} rows. It is too small, or the "
            "split by time or group leaves it none."
        )
    return kept | {"train": sides["train"]}


def to_validate(validation: np.ndarray, origins: Origins) -> np.ndarray:
    """Rows for the loss of each source but the target."""
    others = validation[~origins.is_target[validation]]
    return sources.few_of_each(others, origins.places, VALIDATED_OF_EACH)
