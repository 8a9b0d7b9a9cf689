"""No command replaces what recexp did not write for that purpose."""

import os
import stat
import threading
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import recexp
from recexp.core.exports import write_table
from recexp.core.outputs import Output
from tests.helpers import cli, write_spec

COMMANDS = {
    "predictions": ("compare", "results", "--predictions"),
    "report": ("compare", "results", "--report"),
    "predict": ("predict", "m", "pairs.csv", "--out"),
    "recommend": ("recommend", "m", "--out"),
    "fit": ("fit", "spec.yaml", "--algorithm", "Baseline", "--model"),
    "init": ("init", "ratings.csv", "--out"),
    "trust": ("trust", "pairs.csv", "--dataset", "ratings.csv", "--out"),
}
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and modes")


@pytest.fixture
def spec(ratings_file):
    recexp.save_model(recexp.algorithm("Baseline").fit(recexp.load_ratings(ratings_file)), "m")
    pd.read_csv(ratings_file)[["user", "item"]].to_csv("pairs.csv", index=False)
    path = write_spec(dataset=ratings_file, split="holdout", algorithms=["Baseline", {"name": "KNN", "N": [2, 3]}])
    recexp.run(path, figures=False)
    return path


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_a_users_file_needs_force_and_our_own_does_not(spec, command):
    (theirs := Path("theirs.csv")).write_text("precious")
    assert "--force" in cli(*command, theirs, status=2).stderr and theirs.read_text() == "precious"
    cli(*command, theirs, "--force")
    cli(*command, theirs)
    assert theirs.read_bytes() != b"precious"


def test_an_output_that_was_edited_renamed_or_made_for_another_purpose_is_the_users():
    Output(Path("a.csv"), "lists", False).write(b"ours")
    Path("kept.csv").write_bytes(b"ours")
    for name, purpose in (("a.csv", "predictions"), ("kept.csv", "lists")):
        with pytest.raises(recexp.InputError, match="exists"):
            Output(Path(name), purpose, False)
    Path("a.csv").write_bytes(b"ours, with notes")
    with pytest.raises(recexp.InputError, match="exists"):
        Output(Path("a.csv"), "lists", False)


def test_the_api_and_the_studies_follow_the_rule(spec):
    Path("s").mkdir()
    (theirs := Path("s/svd_energy.csv")).write_text("precious")
    with pytest.raises(recexp.InputError, match="not a model"):
        recexp.save_model(recexp.load_model("m"), theirs)
    cli("study", "--dataset", "ratings.csv", "--out", "s", status=2)
    assert theirs.read_text() == "precious" and len(list(Path("s").iterdir())) == 1


def test_a_run_removes_only_the_figures_that_it_drew(spec):
    theirs = [Path("results/spec", f"error_and_time_vs_{end}.png") for end in ("N_for_paper", "N")]
    for path in theirs:
        path.write_text("precious")
    assert "not recexp's to overwrite" in cli("run", spec).stderr
    assert [path.read_text() for path in theirs] == ["precious"] * 2
    theirs[1].unlink()
    cli("run", spec)
    assert theirs[1].exists()
    cli("run", spec, "--set", "N=2")
    assert [path.exists() for path in theirs] == [True, False]


@on_posix
def test_links_pipes_and_modes_survive():
    Path("real.csv").touch(0o600)
    Path("link.csv").symlink_to("real.csv")
    for content in (b"first", b"second"):
        Output(Path("link.csv"), "lists", False).write(content)
    assert Path("link.csv").is_symlink() and Path("real.csv").read_bytes() == b"second"
    assert stat.S_IMODE(Path("real.csv").stat().st_mode) == 0o600
    os.mkfifo("pipe")
    received = []
    (reader := threading.Thread(target=lambda: received.append(Path("pipe").read_bytes()))).start()
    Output(Path("pipe"), "lists", False).write(b"through")
    reader.join()
    assert received == [b"through"] and Path("pipe").is_fifo()


def test_a_table_that_is_open_in_a_spreadsheet_leaves_the_folder_as_it_was(spec, monkeypatch):
    def contents():
        return {path: path.read_bytes() for path in Path("results").rglob("*.*") if "lock" not in path.name}

    def as_on_windows(source, target, replace=Path.replace):
        if Path(target).name == "results.csv":
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    before = contents()
    monkeypatch.setattr(Path, "replace", as_on_windows)
    with pytest.raises(recexp.InputError, match=r"results\.csv cannot be replaced\. Close it"):
        recexp.run(spec, force=True)
    assert contents() == before


def test_a_workbook_opens_whatever_the_ids():
    write_table([pd.DataFrame({"user": ["a\ufffe", "\uffff", "\x07"]})], Output(Path("a.xlsx"), "lists", False), print)
    assert [cell.value for cell in openpyxl.load_workbook("a.xlsx").active["A"]][1:] == ["a\\ufffe", "\\uffff", "\\x07"]
