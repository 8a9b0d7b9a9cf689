"""`recexp compare`."""

from pathlib import Path

import pandas as pd

from recexp.cli import console
from recexp.core.errors import InputError
from recexp.core.exports import write_table
from recexp.core.outputs import Output
from recexp.core.text import csv_text
from recexp.experiment.store import MANIFEST, RESULTS, SUMMARY
from recexp.report.comparison import Comparison, Question, compare_experiments
from recexp.report.experiments import find_experiments
from recexp.report.formats import as_latex, as_markdown, for_terminal
from recexp.report.tables import tables_of


def compare(
    paths: list[Path],
    question: Question,
    form: str,
    with_slices: bool,
    report: Path | None,
    predictions: Path | None,
    force: bool,
) -> None:
    experiments = find_experiments(paths)
    inputs = [each.store.folder / name for each in experiments for name in (MANIFEST, RESULTS, SUMMARY)]
    page = Output(report, "a report", force, inputs) if report else None
    export = Output(predictions, "an export of test predictions", force, inputs) if predictions else None
    if report and predictions and report.resolve() == predictions.resolve():
        raise InputError(f"{report} is named twice. Give --report and --predictions a file each.")
    comparisons = compare_experiments(experiments, question)
    if form == "csv":
        console.print_text(csv_text(pd.concat([_frame(each, with_slices) for each in comparisons])))
        for finding in (finding for each in comparisons for finding in each.findings):
            console.note(f"audit: {finding}")
    else:
        tables = [table for each in comparisons for table in tables_of(each, with_slices)]
        if form == "table":
            console.output.print(*map(for_terminal, tables))
        else:
            console.print_text("\n".join(map(as_latex if form == "latex" else as_markdown, tables)))
    if page:
        from recexp.report.page import report_page

        page.write(report_page(comparisons).encode())
        console.note(f"wrote {report}")
    if export:
        frames = (each.stored.export(row, trial) for each in comparisons for row in each.scored for trial in row.trials)
        write_table(frames, export, console.note)
        console.note(f"wrote {predictions}")


def _frame(comparison: Comparison, with_slices: bool) -> pd.DataFrame:
    frame = comparison.frame()
    if not with_slices:
        return frame
    place = {row: position for position, row in enumerate(comparison.rows)}
    for line in comparison.slices().itertuples():
        frame.loc[place[line.row], f"{comparison.slice_metric.name}_{line.slice.replace(' ', '_')}"] = line.score
    return frame
