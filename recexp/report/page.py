"""`--report`: one HTML page that needs nothing else."""

import base64
from collections.abc import Iterator
from html import escape

from matplotlib.figure import Figure

from recexp.core.text import visible
from recexp.report import figures
from recexp.report.comparison import Comparison
from recexp.report.drawing import image_bytes
from recexp.report.experiments import Experiment
from recexp.report.methods import methods_paragraph
from recexp.report.predictions import NoPredictionsError
from recexp.report.tables import Table, slice_tables, tables_of

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1f23; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 3rem; border-bottom: 1px solid #ccd; } h2, h3, p, li, td { overflow-wrap: anywhere; }
.table { overflow-x: auto; } table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .7rem; text-align: left; } th { border-bottom: 2px solid #444; }
tbody tr:nth-child(even) { background: #f4f6f8; } .number { text-align: right; white-space: nowrap; }
.best { font-weight: 700; } .note { color: #555; font-size: .9rem; }
img { max-width: 100%; display: block; margin: 1rem 0; }
.audit { background: #fff7e0; border-left: 4px solid #e69f00; padding: .1rem 1rem; }
"""


def _text(text: str) -> str:
    return escape(visible(text))


def _table(table: Table) -> Iterator[str]:
    def cells(tag: str, line: list[str]) -> str:
        kinds = ["" if k < table.text_columns else ' class="number"' for k in range(len(line))]
        return "".join(f"<{tag}{kind}>{_text(cell)}</{tag}>" for kind, cell in zip(kinds, line, strict=True))

    yield f"<h3>{_text(table.title)}</h3>"
    yield f'<div class="table"><table><thead><tr>{cells("th", table.header)}</tr></thead><tbody>'
    for position, line in enumerate(table.lines):
        yield ('<tr class="best">' if position == table.best else "<tr>") + cells("td", line) + "</tr>"
    yield f'</tbody></table></div><p class="note">{_text(" ".join([*table.notes, table.sources]))}</p>'
    if table.findings:
        findings = "".join(f"<li>{_text(each)}</li>" for each in table.findings)
        yield f'<div class="audit"><h3>Audit</h3><ul>{findings}</ul></div>'


def _image(figure: Figure, description: str) -> str:
    return (
        f'<img alt="{_text(description)}" src="data:image/png;base64,{base64.b64encode(image_bytes(figure)).decode()}">'
    )


def _experiment_figures(experiment: Experiment, comparison: Comparison) -> Iterator[str]:
    images = [
        _image(figure, f"Error and time against {key}") for key, figure in figures.sweep_figures(experiment, comparison)
    ]
    images += [_image(figure, "Error by N and K") for figure in figures.heat_maps(experiment, comparison)]
    if curves := figures.learning_curves(experiment):
        images.append(_image(curves, "Learning curves"))
    if images:
        yield f"<h3>Curves of {_text(experiment.manifest.name)}</h3>"
        yield from images


def report_page(comparisons: list[Comparison]) -> str:
    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>recexp report</title><style>{_STYLE}</style></head><body><h1>recexp report</h1>",
    ]
    if len(comparisons) > 1:
        links = (f'<li><a href="#c{k}">{_text(each.group.title)}</a></li>' for k, each in enumerate(comparisons))
        parts.append(f"<ul>{''.join(links)}</ul>")
    drawn: set[Experiment] = set()
    for position, comparison in enumerate(comparisons):
        parts.append(f'<h2 id="c{position}">{_text(comparison.group.data.title)}</h2>')
        try:
            slices = slice_tables(comparison)
        except NoPredictionsError:
            slices = []
        for table in (*tables_of(comparison), *slices):
            parts += _table(table)
        if comparison.scored:
            parts += [
                "<h3>Error against time</h3>",
                _image(figures.error_against_time(comparison), "Error against time"),
            ]
        for experiment in comparison.group.experiments:
            parts += () if experiment in drawn else _experiment_figures(experiment, comparison)
            drawn.add(experiment)
        parts.append(f"<h3>Methods</h3><p>{_text(methods_paragraph(comparison))}</p>")
    return "\n".join([*parts, "</body></html>\n"])
