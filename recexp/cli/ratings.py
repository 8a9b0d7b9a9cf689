"""The commands that look at a dataset: `inspect`, `trust` and `study`."""

import json
from pathlib import Path

from recexp.cli import console
from recexp.cli.reading import dataset_from, dataset_settings, nested, pointing_to_set
from recexp.core.errors import InputError
from recexp.core.exports import write_table
from recexp.core.outputs import Output
from recexp.data.profile import profile
from recexp.data.ratings import RARE_BELOW
from recexp.data.read.table import ReadOptions
from recexp.data.trust import rater_positions, reach, read_network

_BAR_WIDTH = 36


def inspect(name_or_path: str, changes: list[str] | None, as_json: bool) -> None:
    facts = profile(dataset_from(name_or_path, dataset_settings(changes)))
    if as_json:
        console.print_text(json.dumps(facts, indent=1) + "\n")
        return
    in_test = f", of which {facts['test_file_ratings']:,} in the test file" if facts["test_file_ratings"] else ""
    lines = [("Dataset", facts["dataset"]), ("Read as", facts["read_as"]), *(("Note", note) for note in facts["notes"])]
    lines += [
        (
            "Ratings",
            f"{facts['ratings']:,}{in_test}; from {facts['min']:g} to {facts['max']:g}, mean {facts['mean']:.4f}",
        ),
        *(
            (side.title(), f"{facts[side]:,}; {facts[f'rare_{side}_share']:.1%} have under {RARE_BELOW} ratings")
            for side in ("users", "items")
        ),
        ("Sparsity", f"{facts['sparsity']:.4%}"),
        ("Repeats", f"{facts['repeats']:,}"),
        ("Times", f"{facts['first_time']} to {facts['last_time']} UTC" if facts["first_time"] else "none"),
    ]
    console.print_grid(None, lines)
    console.output.print()
    tallest, mark = max(facts["histogram"].values()), "#" if console.output.options.ascii_only else "█"
    bars = [
        (level, f"{count:,}", mark * round(_BAR_WIDTH * count / tallest)) for level, count in facts["histogram"].items()
    ]
    console.print_grid(("Rating", "Count", ""), bars, right=(0, 1))


def trust(
    edges: Path,
    name_or_path: str,
    changes: list[str] | None,
    as_json: bool,
    plot: Path | None,
    out: Path | None,
    constant: float | None,
    force: bool,
) -> None:
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot {plot}: end its name with .png, .svg or .pdf.")
    picture = Output(plot, "a picture of a network", force, (edges, Path(name_or_path))) if plot else None
    table = Output(out, "a file of trustiness", force, (edges, Path(name_or_path))) if out else None
    settings = nested(changes)
    data = dataset_from(name_or_path, dict(settings.pop("dataset", {})))
    with pointing_to_set():
        network = read_network(edges, ReadOptions.check(settings))
    for source, notes in ((data.title, data.notes), (edges.name, network.notes)):
        for note in notes:
            console.note(f"{source}: {note}")
    facts = reach(network, data)
    if as_json:
        console.print_text(json.dumps(facts, indent=1) + "\n")
    else:
        shares = (
            ("Trusted users who have ratings", "trusted_with_ratings", "trusted"),
            ("Raters who trust a rater", "users_influenced", "raters"),
            ("Test ratings that trust could inform", "test_ratings_informed", "test_ratings"),
        )
        lines = [
            (words, f"{facts[part]:,}", f"{facts[whole]:,}", f"{facts[f'{part}_share']:.1%}")
            for words, part, whole in shares
        ]
        console.print_grid((f"{data.title}, {facts['edges']:,} edges", "Count", "Of", "Share"), lines, right=(1, 2, 3))
        console.note(
            "The paper reports 0.1% and 0.5% for the first two; its retweets are not public, so we cannot check that."
        )
    if table:
        write_table([network.edges(constant)], table, console.note)
    if picture:
        from recexp.report.drawing import image_bytes
        from recexp.report.network import network_figure

        figure = network_figure(network, rater_positions(network, data)[0] >= 0, data.title)
        picture.write(image_bytes(figure, picture.path.suffix[1:].lower()))


def study(name: str, name_or_path: str, changes: list[str] | None, out: Path, force: bool) -> None:
    from recexp.workflows.studies import STUDIES, run_study, study_files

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
