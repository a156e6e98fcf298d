"""Choosing how a table is split, so that no side gives another's answers away."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from curriculum.checks import CurriculumError
from curriculum.tasks.files import categories, cells, dates, kinds, splitting
from curriculum.tasks.files.features import Features
from curriculum.tasks.files.numbers import NumberReader
from curriculum.tasks.files.reading import HELD_OUT
from curriculum.tasks.files.splitting import Sides
from curriculum.tasks.files.table import Table

if TYPE_CHECKING:
    from curriculum.tasks.files.task import Files


def split(
    given: Sides,
    features: Features,
    classes: np.ndarray,
    settings: "Files",
    rng: np.random.Generator,
) -> Sides:
    """`given` has the rows of "train" and of the sides that have files; the rest come from it."""
    table, pool = features.table, given["train"]
    note = table.request.note
    shares = {side: getattr(settings, side) for side in HELD_OUT if side not in given}
    if sum(shares.values()) >= 1:
        raise CurriculumError("task.validation and task.test leave no rows to train on.")
    if settings.split == "rows":
        return given | splitting.by_rows(pool, shares, classes, rng)

    copies = features.sets_of_copies()
    groups = _groups(table, settings.group) if settings.group else None
    time = _time(features, pool, settings) if shares and groups is None else None
    if time:
        name, times = time
        sides = given | splitting.by_time(pool, shares, times)
        note(f"Split by time, in the order of {name!r}: the latest rows are held out.")
    elif shares and (copies is not None or groups is not None):
        together = groups if copies is None else copies
        if copies is not None and groups is not None:
            together = splitting.merged(copies, groups)
        assert together is not None
        sides = given | splitting.by_groups(pool, shares, classes, together, rng)
        if repeats := 0 if copies is None else np.count_nonzero(copies[pool] != pool):
            note(f"{repeats:,} rows repeat the features of others, and stay on their side.")
    else:
        sides = given | splitting.by_rows(pool, shares, classes, rng)

    for numbers, relation in ((copies, "are copies of"), (groups, "share a group with")):
        if numbers is not None:
            _note_overlap(table, sides, numbers, relation)
    if not settings.group:
        _suggest_group(features)
    return sides


def _note_overlap(table: Table, sides: Sides, numbers: np.ndarray, relation: str) -> None:
    is_trained = np.zeros(len(numbers), bool)
    is_trained[numbers[sides["train"]]] = True
    for side in HELD_OUT:
        if count := np.count_nonzero(is_trained[numbers[sides[side]]]):
            table.request.note(
                f"{count:,} {side} rows {relation} training rows: it flatters a score."
            )


def _groups(table: Table, name: str) -> np.ndarray:
    """A row whose cell is empty is a group by itself."""
    spellings, places = cells.text(table.whole(name), name)
    groups = categories.first_of_their_like(spellings)[places]
    _, first, places_in_first = np.unique(groups, return_index=True, return_inverse=True)
    is_empty = np.array([not cell for cell in spellings])[places]
    return np.where(is_empty, np.arange(len(groups)), first[places_in_first])


def _time(features: Features, pool: np.ndarray, settings: "Files") -> tuple[str, np.ndarray] | None:
    """The column that gives the rows' order in time, and its values."""
    table = features.table
    if settings.time:
        name = table.request.spelling_of(settings.time)
        block = table.whole(name)
        if dates.look_like_dates(block.columns[name]):
            return name, dates.read(block, name, settings.day_first)
        return name, NumberReader(block, [name], features.codec.decimal).read(name)
    for name in (*features.codec.dates, *table.spare_dates) if settings.split == "auto" else ():
        block = table.whole(name)
        for day_first in (
            [features.codec.dates[name]] if name in features.codec.dates else (True, False)
        ):
            with suppress(CurriculumError):  # an ignored column may hold anything
                times = dates.read(block, name, day_first)
                if splitting.are_in_order(times[pool]):
                    return name, times
    return None


def _suggest_group(features: Features) -> None:
    table = features.table
    for name in table.names:
        if kinds.is_named_like_an_id(name) and name not in table.arrays:
            distinct = len(table.whole(name).columns[name].unique())
            if kinds.FEW_VALUES < distinct < 0.9 * len(table):
                table.request.note(
                    f"Rows share a {name!r}. To test on new ones, set task.group={name}."
                )
