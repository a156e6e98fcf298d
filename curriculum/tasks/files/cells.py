"""A block's column as numbers, text, arrays or lists; with the place of any cell that is not."""

import math
import re
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curriculum.checks import CurriculumError
from curriculum.tasks.files.blocks import Block

MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "<na>", "?")
MISSING_NUMBER = pa.array([*MISSING, "none", "-", "--", "–", "—", "."])
PLAIN_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"
# Also $12, 5 %, (3.5) and 12 kg: a column of these is refused, never taken for categories.
LIKE_A_NUMBER = (
    r"^([^\pL\d]{0,3}|\pL{1,3}[$ ])\d[\d.,'’\s\x{a0}\x{202f}]*([eE][-+]?\d+)?"
    r"([^\pL\d]{0,2}|\s\pL{1,3})$"
)
NUMBER, TEXT, ARRAY, LIST = "number", "text", "array", "list"


def kind_of(block: Block, name: str) -> str | None:
    """What a column holds, going by this block; None if all its cells are empty."""
    column = block.columns[name]
    if isinstance(column, np.ndarray):
        if column.ndim > 1 and column[0].size > 1:
            return ARRAY
        if column.dtype.kind not in "US":
            return NUMBER
    elif _is_list(column.type):
        # TFRecord has only lists, so a single number comes as a list of one.
        return LIST if (pc.max(pc.list_value_length(column)).as_py() or 0) > 1 else NUMBER
    elif column.null_count == len(column):
        return None
    elif not _is_text(column.type):
        return NUMBER
    cells = _without_missing(_strings(block, name)).drop_null()
    if not len(cells):
        return None
    return NUMBER if _all_plain(cells) or like_numbers(cells).mean() >= 0.5 else TEXT


def like_numbers(cells: Any) -> np.ndarray:
    matches = pc.match_substring_regex(cells, f"{PLAIN_NUMBER}|{LIKE_A_NUMBER}")
    return matches.to_numpy(zero_copy_only=False)


def numbers(block: Block, name: str) -> np.ndarray:
    """float64, with NaN for an empty cell."""
    column = block.columns[name]
    if (isinstance(column, np.ndarray) and column.dtype.kind in "US") or (
        isinstance(column, pa.Array) and _is_text(column.type)
    ):
        values = _parse(block, name, _strings(block, name))
    else:
        column = _single_values(block, name)
        try:
            if pa.types.is_temporal(column.type):
                column = column.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
            values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowException:
            raise block.fault(
                0, name, f"{column.type} cannot be used. Add it to task.ignore."
            ) from None
    _refuse_infinite(block, name, values, np.arange(len(values) + 1))
    return values


def text(block: Block, name: str) -> tuple[list[str], np.ndarray]:
    """The distinct cells, with "" for an empty one, and each row's place among them."""
    encoded = _strings(block, name).dictionary_encode()
    distinct = [unicodedata.normalize("NFC", cell) for cell in encoded.dictionary.to_pylist()]
    return distinct, encoded.indices.to_numpy()


def array(block: Block, name: str) -> np.ndarray:
    """(rows, ...), for a column whose cells all have one shape."""
    column = block.columns[name]
    if not isinstance(column, np.ndarray):
        values, lengths = lists(block, name)
        if (row := int(np.argmax(lengths != lengths[0]))) or not lengths[0]:
            raise block.fault(
                row, name, f"has {lengths[row]} values, where others have {lengths[0]}."
            )
        return values.reshape(len(lengths), lengths[0], *values.shape[1:])
    if column.dtype.kind not in "iubf":
        raise block.fault(0, name, f"an array of {column.dtype} cannot be a feature.")
    _refuse_infinite(block, name, column, np.arange(len(column) + 1))
    return column


def lists(block: Block, name: str) -> tuple[np.ndarray, np.ndarray]:
    """All the values end to end, (total, ...), and each row's length."""
    column = block.columns[name]
    if isinstance(column, np.ndarray):
        rows = np.atleast_2d(array(block, name).T).T
        return rows.reshape(-1, *rows.shape[2:]), np.full(len(rows), rows.shape[1])
    if not _is_list(column.type):
        raise block.fault(0, name, f"expected lists of numbers, found {column.type}.")
    lengths = pc.list_value_length(column).fill_null(0).to_numpy().astype(np.int64)
    bounds, inner = np.append(0, np.cumsum(lengths)), column.flatten()
    shape: list[int] = []
    while _is_list(inner.type):
        widths = pc.list_value_length(inner).fill_null(0).to_numpy()
        if len(widths) and (odd := int(np.argmax(widths != widths[0]))):
            row = np.searchsorted(bounds, odd // math.prod(shape), side="right") - 1
            raise block.fault(int(row), name, "its inner lists differ in length.")
        shape.append(int(widths[0]) if len(widths) else 0)
        inner = inner.flatten()
    values = inner.to_numpy(zero_copy_only=False)
    if values.dtype.kind not in "iubf":
        raise block.fault(0, name, f"lists of {inner.type} cannot be a feature.")
    values = values.reshape(bounds[-1], *shape)
    _refuse_infinite(block, name, values, bounds)
    return values, lengths


def _refuse_infinite(block: Block, name: str, values: np.ndarray, bounds: np.ndarray) -> None:
    if values.dtype.kind != "f":
        return
    limit = np.finfo(np.float32).max  # what lies beyond is infinite to the model
    endless = np.abs(values) > limit if values.itemsize > 4 else np.isinf(values)
    if endless.any():
        place = np.argwhere(endless)[0]
        row = int(np.searchsorted(bounds, place[0], side="right")) - 1
        within = f" at index {place[1:].tolist()}" if len(place) > 1 else ""
        raise block.fault(row, name, f"{values[tuple(place)]}{within} is infinite or too large.")


def _is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _single_values(block: Block, name: str) -> Any:
    """The column as an Arrow array of one value a row."""
    column = block.columns[name]
    if isinstance(column, np.ndarray):
        if column[0].size > 1:
            raise block.fault(0, name, f"expected one value, found shape {column.shape[1:]}.")
        flat = column.reshape(-1)
        return pa.array(flat.astype(np.float32) if flat.dtype == np.float16 else flat)
    if not _is_list(column.type):
        return column
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if lengths.max() > 1:
        row = int(np.argmax(lengths > 1))
        raise block.fault(row, name, f"expected one value, found {lengths[row]}.")
    return column.flatten().take(pa.array(np.cumsum(lengths) - 1, mask=lengths == 0))


def _strings(block: Block, name: str) -> Any:
    try:
        return pc.utf8_trim_whitespace(_single_values(block, name).cast(pa.string()).fill_null(""))
    except pa.ArrowException as error:
        raise CurriculumError(f"{block.source}, column {name!r}: {error}") from error


def _without_missing(cells: Any) -> Any:
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), MISSING_NUMBER), None, cells)


def _all_plain(cells: Any) -> bool:
    try:
        cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


def _parse(block: Block, name: str, typed: Any) -> np.ndarray:
    if block.decimal == "." and _all_plain(typed[:64]):
        try:
            return typed.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            pass
    cells = pc.replace_substring(_without_missing(typed), "−", "-")
    if block.decimal:
        group = "[,'’ \xa0\u202f]" if block.decimal == "." else "[.'’ \xa0\u202f]"
        grouped = rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+({re.escape(block.decimal)}\d*)?$"
        ungrouped = pc.replace_substring_regex(cells, group, "")
        cells = pc.if_else(pc.match_substring_regex(cells, grouped), ungrouped, cells)
    if block.decimal != ".":
        cells = pc.replace_substring(cells, ".", "!")  # so that a point is refused, not misread
    if block.decimal == ",":
        cells = pc.replace_substring(cells, ",", ".")
    row = pc.index(pc.match_substring_regex(cells, PLAIN_NUMBER), False).as_py()
    if row < 0:
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    cell = typed[row].as_py()
    if re.fullmatch(r"[-+]?[\d.,]+", cell) and block.decimal is None:
        advice = "may be a decimal or thousands. Set task.decimal=. or \"task.decimal=','\"."
    elif re.fullmatch(r"[-+]?\d*[.,]\d+", cell):
        advice = f"does not use the file's decimal mark, {block.decimal!r}."
    else:
        advice = (
            "is not a plain number, in a column of numbers. Mend it, or add the column to "
            "task.categorical or task.ignore."
        )
    raise block.fault(row, name, f"{cell[:60]!r} {advice}")
