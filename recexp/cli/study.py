"""`recexp study`."""

from pathlib import Path

from recexp.cli import console
from recexp.cli.settings import dataset_from, dataset_settings
from recexp.workflows.studies import STUDIES, run_study, study_files


def study(name: str, name_or_path: str, changes: list[str] | None, out: Path, force: bool) -> None:
    files = {each: study_files(each, out, force) for each in (STUDIES if name == "all" else [name])}
    console.announce_compiling()
    data = dataset_from(name_or_path, dataset_settings(changes))
    for note in data.notes:
        console.note(note)
    for each, own in files.items():
        table = run_study(each, data, *own)
        console.print_grid(None, [[f"{data.title}: {each} ({STUDIES[each].y_label})"]])
        lines = [
            (f"{swept:g}", *(f"{value:.4f}" for value in values)) for swept, *values in table.itertuples(index=False)
        ]
        console.print_grid(list(table.columns), lines, right=range(table.shape[1]))
        console.output.print()
    console.note(f"wrote a CSV and a figure for each to {out}")
