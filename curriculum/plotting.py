"""Matplotlib, without a display, and with users' text drawn as it is."""

import io
import textwrap
import warnings
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from curriculum.terminal import printable

STYLE: Any = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "font.size": 9,
    "legend.frameon": False,
}
LONGEST_LABEL = 110


def styled() -> AbstractContextManager[None]:
    return matplotlib.rc_context(STYLE)


def colour(number: int, count: int) -> tuple[float, float, float, float]:
    return matplotlib.colormaps["tab10" if count <= 10 else "tab20"](number % 20)


def label(text: str, width: int = LONGEST_LABEL) -> str:
    # The space keeps Matplotlib from hiding a label that starts with an underscore.
    return " " + textwrap.shorten(printable(text), width, placeholder=" ...")


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # glyphs that the font lacks
        figure.savefig(buffer, format="png", dpi=110, metadata={"Software": None})
    return buffer.getvalue()
