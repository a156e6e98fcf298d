"""CSV and TSV, as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from curriculum.checks import CurriculumError
from curriculum.tasks.files.blocks import Block, Request, fold

SEPARATORS = ",;\t|"
SAMPLE_BYTES = 1 << 20
READ_BYTES = 2 << 20  # also the longest row; Arrow reads dozens of these ahead
MOST_TITLE_ROWS = 50
TOTALS = ("total", "totals", "grand total", "sum", "average")
# A number that cannot be read as thousands: 1,5 or 0,125 or 1.234,5 but not 1,234.
SURE_DECIMAL = r"[-+−]?(?![1-9]\d{{0,2}}[{0}]\d{{3}}$)[\d{1} ]*[{0}]\d+([eE][-+]?\d+)?"
SURE_MARKS = {mark: re.compile(SURE_DECIMAL.format(mark, other)) for mark, other in (".,", ",.")}


def read(path: Path, request: Request) -> Iterator[Block]:
    with path.open("rb") as file:
        start = file.read(SAMPLE_BYTES)
    if b"\0" in start:
        raise CurriculumError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.")
    sample = start.decode("utf-8-sig", errors="replace")
    separator, header, rows_above, lines_above = _find_header(path, sample, request)
    if any("\ufffd" in name for name in header):
        raise CurriculumError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.")
    chosen = request.select(path, header)
    decimal = request.decimal or _decimal_mark(sample, separator)
    skipped: list[int] = []
    faults: list[str] = []

    def on_odd_row(row: Any) -> str:
        if not row.text.strip(f' \t\r"{separator}'):
            skipped.append(row.number - lines_above - 1 - len(skipped))
            return "skip"
        faults.append(
            f"row {row.number - lines_above + rows_above} has {row.actual_columns} cells, but the "
            f"header has {row.expected_columns}. Is the file cut short, or a separator unquoted?"
        )
        return "error"

    keys = [str(place) for place in range(len(header))]
    done, totals = 0, ""
    try:
        batches = pyarrow.csv.open_csv(
            path,
            pyarrow.csv.ReadOptions(
                column_names=keys, skip_rows=lines_above, block_size=READ_BYTES, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,  # so that rows keep their numbers
                invalid_row_handler=on_odd_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        )
        for batch in batches:
            cells = [pc.utf8_trim_whitespace(column) for column in batch.columns]
            filled = np.flatnonzero(sum(pc.binary_length(column).to_numpy() for column in cells))
            places = done + filled
            numbers = rows_above + 1 + places + np.searchsorted(skipped, places, side="right")
            done += len(batch)
            if len(filled):
                whole = len(filled) == len(batch)
                last = cells[0][filled[-1]].as_py()
                lone = (
                    fold(last).rstrip(":") in TOTALS
                    and pc.sum(pc.equal(cells[0], last)).as_py() == 1
                )
                totals = f"row {numbers[-1]} ({last!r}) is a row of totals. Remove it." * lone
                columns = {
                    n: cells[p] if whole else cells[p].take(filled) for n, p in chosen.items()
                }
                yield Block(str(path), columns, partial(_row_name, numbers), decimal)
    except pa.ArrowInvalid as error:
        if "Empty CSV file" in str(error):
            return
        reason = faults[0] if faults else str(error)
        if "UTF8" in reason:
            reason = "it is not UTF-8 text. Save it as CSV UTF-8."
        raise CurriculumError(f"{path}: {reason}") from error
    if totals:
        raise CurriculumError(f"{path}: {totals}")


def _row_name(numbers: np.ndarray, row: int) -> str:
    return f"row {numbers[row]}"


def _find_header(path: Path, sample: str, request: Request) -> tuple[str, list[str], int, int]:
    """The separator and header; and the rows, and the lines, down to the header's end.

    The header is the row that names the most wanted columns, and of those the fullest.
    """
    wanted, best = set(map(fold, request.required)), None
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator)
        for number, row in enumerate(_rows(reader), start=1):
            names = [cell.strip() for cell in row]
            merit = (len(wanted.intersection(map(fold, names))), sum(map(bool, names)))
            if merit[1] and (best is None or merit > best[0]):
                best = merit, (separator, names, number, reader.line_num)
            if number > MOST_TITLE_ROWS:
                break
    if best is None:
        raise CurriculumError(f"{path} is empty.")
    return best[1]


def _rows(reader: Any) -> Iterator[list[str]]:
    try:
        yield from reader
    except csv.Error:  # under the wrong separator, a quote may swallow the rest of the sample
        return


def _decimal_mark(sample: str, separator: str) -> str | None:
    rows = _rows(
        csv.reader(io.StringIO(sample[: SAMPLE_BYTES // 4], newline=""), delimiter=separator)
    )
    cells = {cell.strip() for row in rows for cell in row}
    votes = {mark: sum(map(bool, map(form.fullmatch, cells))) for mark, form in SURE_MARKS.items()}
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    has_grouped_comma = any(re.fullmatch(r"[-+]?\d+(,\d{3})+", cell) for cell in cells)
    return None if separator == ";" or has_grouped_comma else "."
