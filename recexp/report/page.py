"""`--report`: one HTML page that needs nothing else."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from recexp.core.text import visible
from recexp.report import figures
from recexp.report.comparison import Comparison, Question
from recexp.report.drawing import Styles, image_bytes
from recexp.report.experiments import Experiment
from recexp.report.methods import methods_paragraphs, parameter_table
from recexp.report.predictions import NoPredictionsError
from recexp.report.sweeps import Sweeps, sweeps_of
from recexp.report.table import MARK
from recexp.report.tables import slice_tables, tables_of
from recexp.report.views import overview

_DPI = 200


def _figures(comparison: Comparison, sweeps: Sweeps | None, styles: Styles) -> Iterator[tuple[str, Figure]]:
    metric = comparison.metric.title
    if against_time := figures.score_against_time(comparison, styles):
        yield f"{metric} against time", against_time
    if sweeps is None:
        return
    for key in filter(sweeps.series, sweeps.parameters):
        measures = [figures.score_in(sweeps), figures.TIME]
        yield f"{metric} and time against {key}", figures.sweep_figure(sweeps, key, measures, styles)
    for series, figure in figures.heat_maps(sweeps):
        yield f"{metric} of {' '.join(series).strip()} by N and K", figure


def _section(own: list[Comparison], sweeps: dict[Comparison, Sweeps], styles: Styles) -> dict[str, Any]:
    """One group, in each metric."""
    group, tables = own[0].group, []
    images = [image for each in own for image in _figures(each, sweeps.get(each), styles)]
    for comparison in own:
        tables += tables_of(comparison)
        with suppress(NoPredictionsError):
            tables += slice_tables(comparison)
    for experiment in group.experiments if own[0] in sweeps and group.estimate == "mean" else ():
        if curves := figures.learning_curves(experiment, styles):
            images.append((f"Learning curves of {experiment.manifest.name}, first fold", curves))
    methods = {"methods": methods_paragraphs(own), "parameters": parameter_table(own[0])}
    return {"group": group, "tables": tables, "images": images} | methods


def report_page(experiments: list[Experiment], comparisons: list[Comparison], question: Question) -> str:
    pages = Environment(loader=PackageLoader(__package__, "."), autoescape=True, finalize=visible, trim_blocks=True)
    pages.filters["png"] = lambda figure: base64.b64encode(image_bytes(figure, dpi=_DPI)).decode()
    sweeps, styles = dict(sweeps_of(comparisons)), figures.styles_for(experiments)
    sections = [_section(list(own), sweeps, styles) for _, own in groupby(comparisons, lambda each: each.group)]
    return pages.get_template("page.html").render(
        overview=overview(comparisons, question), sections=sections, mark=MARK
    )
