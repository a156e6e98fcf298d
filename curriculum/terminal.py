"""Plain output for the commands."""

import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from curriculum.checks import CurriculumError

BAD_INPUT = 1
INTERRUPTED = 130
# Control characters in a user's text would be obeyed by the terminal.
_ESCAPES = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}


def printable(value: Any) -> str:
    text = str(value)
    return text if text.isprintable() else text.translate(_ESCAPES)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def say(text: str, error: bool = False) -> None:
    lines = "\n".join(map(printable, text.split("\n")))
    print(lines, file=sys.stderr if error else sys.stdout, flush=True)


def table(rows: Sequence[Sequence[Any]]) -> str:
    """Left-aligned columns; the first row is the header."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)) for row in cells)
    return "\n".join(f"  {line}".rstrip() for line in lines)


@contextmanager
def exit_on_error(prefix: str = "") -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except CurriculumError as error:
        say(f"{prefix}Error: {error}", error=True)
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
