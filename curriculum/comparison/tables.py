"""A report's summaries as rows: of numbers for the CSV, and of words for people."""

import math
from typing import Any

from curriculum.comparison.statistics import Difference, Summary


def csv_row(summary: Summary) -> dict[str, Any]:
    group, scores, reach = summary.group, summary.test_scores, summary.reach
    row: dict[str, Any] = {
        "group": group.label,
        "seeds": len(group.runs),
        "failed": len(group.runs) - len(scores),
        "budget": group.budget,
        "shared_budget": group.shared_budget,
        "target": reach and reach.target,
        "reached": reach and reach.count,
        "reached_low": reach and reach.low,
        "reached_high": reach and reach.high,
        "reached_in_own_budget": reach and reach.count_in_own_budget,
        "median_steps": reach and reach.steps,
        "median_seconds": reach and reach.seconds,
        "metric": group.first.metric,
        "test_mean": scores.mean() if len(scores) else None,
        "test_sd": scores.std(ddof=1) if len(scores) > 1 else None,
        "test_min": min(scores, default=None),
        "test_max": max(scores, default=None),
        "validation_at_shared_budget": summary.at_shared_budget,
        "control": group.control and group.control.label,
        "compared": summary.measure,
    }
    for name, difference in (("gain", summary.gain), ("extra_steps", summary.extra_steps)):
        for part in ("mean", "low", "high", "pairs"):
            row[f"{name}_{part}"] = difference and getattr(difference, part)
    row["verdict"] = summary.verdict
    return {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()}


def outcomes(summaries: list[Summary]) -> list[list[str]]:
    """A header, and a row for each group."""
    rows = [_outcome(summary) for summary in summaries]
    if all(summary.group.budget == summary.group.shared_budget for summary in summaries):
        rows = [row | {"validation at shared budget": ""} for row in rows]
    return _without_empty_columns(rows)


def comparisons(summaries: list[Summary]) -> list[list[str]]:
    """A header, and a row for each group that has a control. Empty if none has."""
    rows = []
    for summary in summaries:
        if summary.gain and (control := summary.group.control):
            points = summary.group.first.metric == "accuracy"
            gain = _difference(summary.gain, 100 if points else 1, ".2f" if points else ".4f")
            rows.append(
                {
                    "#": f"{summary.group.number} against {control.number}",
                    "compared": summary.measure + (", in points" if points else ""),
                    "difference (95%)": gain,
                    "steps to target (95%)": _difference(summary.extra_steps, 1, ",.0f"),
                    "verdict": summary.verdict,
                }
            )
    return _without_empty_columns(rows) if rows else []


def _outcome(summary: Summary) -> dict[str, str]:
    group, scores, reach = summary.group, summary.test_scores, summary.reach
    form = ".2%" if group.first.metric == "accuracy" else ".4f"
    row = {"#": str(group.number), "group": group.label, "seeds": str(len(group.runs))}
    row["budget"] = f"{group.budget:,}"
    if reach:
        text = f"{reach.count}/{len(group.runs)} ({reach.low:.0%} to {reach.high:.0%})"
        if reach.count_in_own_budget != reach.count:
            text += f"; {reach.count_in_own_budget} in own budget"
        known = math.isfinite(reach.steps)
        row |= {
            "target": f"{reach.target:{form}}",
            "reached (95%)": text,
            "median steps": f"{reach.steps:,.0f}" if known else f"> {group.shared_budget:,}",
            "seconds": f"{reach.seconds:.1f}" if math.isfinite(reach.seconds) else "-",
        }
    test = f"{scores.mean():{form}}" if len(scores) else "-"
    if len(scores) > 1:
        test += f" ± {scores.std(ddof=1):{form}} ({scores.min():{form}} to {scores.max():{form}})"
    known = math.isfinite(summary.at_shared_budget)
    row["validation at shared budget"] = f"{summary.at_shared_budget:{form}}" if known else "-"
    return row | {f"final test {group.first.metric}": test}


def _difference(difference: Difference | None, factor: float, form: str) -> str:
    if difference is None or not difference.pairs:
        return ""
    mean, low, high = (factor * v for v in (difference.mean, difference.low, difference.high))
    return f"{mean:+{form}}" + (
        f" ({low:+{form}} to {high:+{form}})" if difference.pairs > 1 else ""
    )


def _without_empty_columns(rows: list[dict[str, str]]) -> list[list[str]]:
    keys = {key: None for row in sorted(rows, key=len, reverse=True) for key in row}
    header = [key for key in keys if any(row.get(key) for row in rows)]
    return [header, *([row.get(key, "") for key in header] for row in rows)]
