"""A report's pictures."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from curriculum import plotting
from curriculum.comparison.grouping import Group
from curriculum.comparison.loading import Run

MOST_LEGEND_ENTRIES = 20
PANELS_ACROSS = 3
COVERAGE_COLUMNS = 400
TITLES = {"loss": "training loss", "val_loss": "validation loss"}


def curves(
    groups: Sequence[Group], keys: Sequence[str], by: Sequence[str] = ("epoch", "steps")
) -> Figure:
    """A row of panels for each of `keys`: a line for each seed, a dot where a stage begins."""
    listed = groups[:MOST_LEGEND_ENTRIES]
    legend_height, height = 0.2 * len(listed) + 0.3, 2.5 * len(keys) + 0.6
    figure = Figure(figsize=(10.5, height + legend_height))
    top = height / (height + legend_height)
    spacing = {
        "left": 0.07,
        "right": 0.98,
        "bottom": 0.55 / height * top,
        "top": top,
        "wspace": 0.07,
    }
    panels = figure.subplots(
        len(keys), len(by), sharex="col", sharey="row", squeeze=False, gridspec_kw=spacing
    )
    for row, key in zip(panels, keys, strict=True):
        row[0].set_ylabel(TITLES.get(key, key.replace("val_", "validation ")))
        for panel, axis in zip(row, by, strict=True):
            _draw_seeds(panel, groups, axis, key)
        if key in TITLES:  # a few early spikes would flatten the rest
            values = np.concatenate(
                [run.history[key] for g in groups for run in _drawn(g)] or [np.ones(1)]
            )
            row[0].set_ylim(0, max(1e-6, 1.3 * np.nanquantile(values, 0.97)))
    for panel, axis in zip(panels[-1], by, strict=True):
        panel.set_xlabel("step" if axis == "steps" else axis)
    handles = [Line2D([], [], color=plotting.colour(k, len(groups))) for k in range(len(listed))]
    names = [plotting.label(f"{group.number}. {group.label}") for group in listed]
    figure.legend(handles, names, loc="upper left", bbox_to_anchor=(0.06, 1), labelspacing=0.3)
    return figure


def _drawn(group: Group) -> list[Run]:
    return [run for run in group.runs.values() if run.history]


def _draw_seeds(panel: Any, groups: Sequence[Group], axis: str, key: str) -> None:
    lines, colours, dots, dot_colours = [], [], [np.empty((0, 2))], []
    for number, group in enumerate(groups):
        for run in _drawn(group):
            lines.append(np.column_stack([run.history[axis], run.history[key]]))
            colours.append(plotting.colour(number, len(groups)))
            dots.append(lines[-1][1:][np.diff(run.history["stage"]) != 0])
            dot_colours += [colours[-1]] * len(dots[-1])
    panel.add_collection(LineCollection(lines, colors=colours, linewidths=0.9, alpha=0.75))
    panel.scatter(*np.concatenate(dots).T, s=9, color=dot_colours or None, zorder=3)
    panel.autoscale()
    panel.grid(alpha=0.25)


def coverage(groups: Sequence[Group]) -> Figure:
    """For each group's first seed: how much of each epoch came from each shard or level."""
    rows = math.ceil(len(groups) / PANELS_ACROSS)
    height = 2.5 * rows
    figure = Figure(figsize=(10.5, height))
    figure.subplots_adjust(0.06, 0.5 / height, 0.98, 1 - 0.3 / height, wspace=0.22, hspace=0.5)
    for place, group in enumerate(groups, start=1):
        panel, run = figure.add_subplot(rows, PANELS_ACROSS, place), group.first
        panel.set_title(plotting.label(f"{group.number}. {group.label}", 50), loc="left", size=8)
        kind, bands = _bands(run)
        steps = run.history.get("steps", np.empty(0))
        if not bands or len(steps) != len(run.timeline["epoch"]):
            panel.set_axis_off()
            continue
        shares = np.zeros((max(bands) + 1, len(steps)))
        for band, values in bands.items():
            shares[band] = np.nan_to_num(values)
        epochs = np.searchsorted(steps, np.linspace(0, steps[-1], COVERAGE_COLUMNS))
        width = int(run.timeline.get("shards_a_band", [1])[0]) if kind == "shard" else 1
        panel.imshow(
            shares[::width, epochs],
            extent=(0, steps[-1], -0.5, max(bands) + width - 0.5),
            origin="lower",
            aspect="auto",
            interpolation="nearest",
            cmap="Blues",
            vmin=0,
        )
        panel.set(xlabel="step", ylabel="shard" if kind == "shard" else "level of difficulty")
        panel.locator_params(nbins=4, integer=True)
    return figure


def _bands(run: Run) -> tuple[str, dict[int, np.ndarray]]:
    """The timeline's columns of the kind, shard or level, that covers more of the run."""
    found: dict[str, dict[int, np.ndarray]] = {"shard": {}, "level": {}}
    for name, values in run.timeline.items():
        kind, _, band = name.partition("_")
        if kind in found and band.isdecimal():
            found[kind][int(band)] = values
    return max(found.items(), key=lambda item: sum(map(np.nansum, item[1].values())))
