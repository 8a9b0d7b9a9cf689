"""`--report`: one HTML page that needs nothing else."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from recexp.core.text import visible
from recexp.report import figures
from recexp.report.comparison import Comparison
from recexp.report.drawing import image_bytes
from recexp.report.experiments import Experiment
from recexp.report.methods import methods_paragraph
from recexp.report.predictions import NoPredictionsError
from recexp.report.tables import slice_tables, tables_of


def _curves(experiment: Experiment, comparison: Comparison) -> Iterator[tuple[str, Figure]]:
    for key, figure in figures.sweep_figures(experiment, comparison):
        yield f"{comparison.metric.title} and time against {key}", figure
    for figure in figures.heat_maps(experiment, comparison):
        yield f"{comparison.metric.title} by N and K", figure
    if curves := figures.learning_curves(experiment):
        yield "Learning curves", curves


def _section(comparison: Comparison, drawn: set[Experiment]) -> dict[str, Any]:
    tables, galleries = tables_of(comparison), []
    with suppress(NoPredictionsError):
        tables += slice_tables(comparison)
    if comparison.scored:
        title = f"{comparison.metric.title} against time"
        galleries.append((title, [(title, figures.error_against_time(comparison))]))
    for experiment in comparison.group.experiments:
        if experiment not in drawn:
            drawn.add(experiment)
            galleries.append((f"Curves of {experiment.manifest.name}", list(_curves(experiment, comparison))))
    methods = methods_paragraph(comparison)
    return {"group": comparison.group, "tables": tables, "galleries": galleries, "methods": methods}


def report_page(comparisons: list[Comparison]) -> str:
    pages = Environment(loader=PackageLoader(__package__, "."), autoescape=True, finalize=visible, trim_blocks=True)
    pages.filters["png"] = lambda figure: base64.b64encode(image_bytes(figure)).decode()
    drawn: set[Experiment] = set()
    return pages.get_template("page.html").render(sections=[_section(each, drawn) for each in comparisons])
