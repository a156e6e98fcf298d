"""A report as one self-contained page."""

import base64
from importlib import resources

import jinja2
from matplotlib.figure import Figure

from curriculum import plotting
from curriculum.comparison import plots, tables
from curriculum.comparison.grouping import Arm, same_task
from curriculum.comparison.intervals import RISK
from curriculum.comparison.loading import Run
from curriculum.comparison.report import Report
from curriculum.store.result import sources_table

ARMS_A_FIGURE = 10
MOST_FIGURES = 4
MOST_COVERAGE_PANELS = 18
MOST_SOURCE_FIGURES = 10


def html(report: Report, whole_page: bool) -> str:
    source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    batches = [
        family[first : first + ARMS_A_FIGURE]
        for family in same_task(report.arms)
        for first in range(0, len(family), ARMS_A_FIGURE)
    ]
    drawn = batches[:MOST_FIGURES]
    largest = [[arm.groups[-1] for arm in arms] for arms in drawn]
    banded = [group for groups in largest for group in groups if plots.has_bands(group)]
    mixed = [g for groups in largest for g in groups if g.first.result.sources and g.first.history]
    with plotting.styled():
        pictures = {
            "quality": [_encoded(plots.quality_against_time(arms)) for arms in drawn],
            "courses": [_encoded(plots.courses(groups)) for groups in largest],
            "sources": [
                (group.name, sources_table(run.result.sources), _encoded(plots.sources(run)))
                for group in mixed[:MOST_SOURCE_FIGURES]
                for run in [group.first]
            ],
            "coverage": _encoded(plots.coverage(banded[:MOST_COVERAGE_PANELS])) if banded else "",
        }
    return (
        jinja2.Environment(autoescape=True)
        .from_string(source)
        .render(
            pictures,
            audits=list(filter(None, map(_audit, same_task(report.arms)[:MOST_FIGURES]))),
            whole_page=whole_page,
            report=report,
            tests=round(RISK / report.risk),
            savings=tables.savings(report.savings, report.risk),
            comparisons=tables.comparisons(report.summaries, report.risk),
            outcomes=tables.outcomes(report.summaries),
            has_ladders=any(len(arm.groups) > 1 for arm in report.arms),
            has_target=any(summary.reach for summary in report.summaries),
            has_head_start=any(summary.head_start for summary in report.summaries),
            undrawn=sum(map(len, batches[MOST_FIGURES:])),
        )
    )


def _audit(arms: list[Arm]) -> tuple[Run, list[dict[str, object]]] | None:
    """That of the first seed of the arm whose model did best."""
    runs = [arm.groups[-1].first for arm in arms]
    audited = [run for run in runs if run.completed and run.result.wrong_label_share is not None]
    best = max(audited, key=lambda run: run.sign * (run.result.validation_score or 0), default=None)
    return (best, best.folder.read_suspects()) if best and best.folder else None


def _encoded(figure: Figure) -> str:
    return base64.b64encode(plotting.png(figure)).decode()
