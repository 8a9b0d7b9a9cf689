"""`recexp predict`."""

from pathlib import Path

import pandas as pd

from recexp.cli import console
from recexp.cli.settings import nested, pointing_to_set
from recexp.core.errors import InputError
from recexp.core.exports import write_table
from recexp.core.outputs import Output
from recexp.data.read.columns import PAIRS
from recexp.data.read.options import ReadOptions
from recexp.data.read.reader import read_table
from recexp.data.read.table import Table
from recexp.models.registry import blaming
from recexp.models.saved import load_model


def _as_typed(table: Table, role: str) -> pd.Series:
    table.require_ids(role)
    return table.columns[role]


def predict(
    model_file: Path,
    pairs_file: Path,
    out: Path | None,
    explain: bool,
    interval: float | None,
    plugin: str | None,
    changes: list[str] | None,
    force: bool,
) -> None:
    console.announce_compiling()
    output = Output(out, "a file of predictions", force, (model_file, pairs_file)) if out else None
    model, options = load_model(model_file, plugin), ReadOptions.check(nested(changes))
    if not (rater := model.rating_model):
        raise InputError(f"{model_file}: {model.name} makes lists, and predicts no ratings. Use `recexp recommend`.")
    with pointing_to_set():
        table = read_table(pairs_file, PAIRS, options)
    found = table.times()[0] if model.train.time is not None else None
    times = found.values if found else None
    for note in table.notes:
        console.note(note)
    with blaming(type(model)):
        frame = rater.predict(
            _as_typed(table, "user"), _as_typed(table, "item"), times, explain=explain, interval=interval
        )
    write_table([frame], output, console.note)
    console.note(
        f"{len(frame):,} prediction(s); {frame['fallback'].sum():,} with an unknown user or item got the fallback"
    )
