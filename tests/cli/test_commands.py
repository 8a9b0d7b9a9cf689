import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import recexp
from tests.conftest import REAL_DATA
from tests.helpers import INPUTS, cli, compile_latex, random_frame, write_spec

AWKWARD_IDS = ["=1+1", "[red]", "<b>", "007", "7", "NA", 'a,"b"', "@ann"]
AWKWARD_LABEL = "=a_b 5% & [red]<b>$\\x^{ 日本 \x1b[31m"


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"user": str, "item": str}, keep_default_na=False)


@pytest.fixture
def awkward_spec():
    frame = random_frame(users=60, items=40, ratings=1200)
    for side in ("user", "item"):
        frame[side] = frame[side].replace(dict(zip(frame[side].value_counts().index, AWKWARD_IDS, strict=False)))
    frame.to_csv("ratings.csv", index=False)
    swept = {"name": "CF_MF2.0", "label": AWKWARD_LABEL, "K": [2, 3], "N": [5, 9], "epochs": 5}
    path = write_spec(dataset="ratings.csv", split={"folds": 2}, algorithms=["Baseline", swept, "KNN"])
    recexp.run(path, figures=False)
    return path


def test_help_and_compare_import_nothing_heavy(awkward_spec):
    def imported(*arguments):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "recexp", *arguments], capture_output=True, text=True
        )
        return set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))

    assert imported("--help") & {"typer", "numpy", "pydantic"} == {"typer"}
    assert imported("compare", "results") & {"pandas", "numba", "matplotlib"} == {"pandas"}


def test_listings():
    assert cli("--version").stdout == f"recexp {recexp.__version__}\n"
    assert "BayesMF" in cli("algorithms").stdout and "weight_prior" in cli("algorithms", "cf-mf2.0").stdout
    assert str(Path.cwd() / "datasets" / "ml-100k") in cli("datasets").stdout


def test_bad_input_is_one_message_and_status_2():
    for arguments in (
        ("run", INPUTS / "bad-spec-typo.yaml"),
        ("inspect", INPUTS / "bad-word-rating.csv"),
        ("compare", "."),
    ):
        done = cli(*arguments, status=2)
        assert done.stdout == "" and done.stderr.startswith("error: ") and done.stderr.count("\n") == 1


def test_inspect_init_dry_run_and_run():
    facts = json.loads(cli("inspect", INPUTS / "re-rated.csv", "--json").stdout)
    assert [facts[key] for key in ("ratings", "users", "items", "min", "max", "repeats")] == [50, 8, 7, 0, 5, 1]
    assert "separated by ';'" in cli("inspect", INPUTS / "spreadsheet-europe.csv").stdout
    cli("init", INPUTS / "item-first.csv", "--set", "columns={user: 2, item: 1}")
    assert "40 trials, 0 already done" in cli("run", "item-first.yaml", "--dry-run").stdout
    assert not Path("results").exists()
    done = cli("run", "item-first.yaml")
    assert "8 users" in done.stderr and max(map(len, done.stdout.splitlines())) <= 80
    assert "40 trials, 40 already done" in cli("run", "item-first.yaml", "--dry-run").stdout
    assert (
        "synthetic" in cli("run", INPUTS / "spec-exponent.yaml", "--dataset", "synthetic", "--set", "epochs=2").stdout
    )
    assert "clean.csv" in cli("run", INPUTS / "spec-exponent.yaml").stdout


def test_a_failing_trial_is_named_and_the_rest_go_on(ratings_file):
    Path("broken.py").write_text(
        "import recexp\nclass Broken(recexp.Model):\n    def learn(self, train):\n        raise KeyError('oops')\n"
    )
    done = cli("run", write_spec(dataset=ratings_file, split="holdout", algorithms=["broken:Broken", "Mean"]), status=1)
    assert "failed: Broken, fold 1: KeyError: 'oops' (broken.py, line 4)" in done.stderr
    assert pd.read_csv("results/spec/results.csv")["status"].tolist() == ["failed", "ok"]


def test_a_first_run_says_that_it_compiles_only_what_it_needs(ratings_file):
    spec, environment = (
        write_spec(dataset=ratings_file, algorithms=["Baseline"]),
        os.environ | {"NUMBA_CACHE_DIR": "cache"},
    )
    assert ["compiling" in cli("run", spec, "--force", env=environment).stderr for _ in range(2)] == [True, False]
    assert [path.name.split("-")[0] for path in Path("cache").rglob("*.nbi")] == ["biases.add_residuals"]


def test_labels_stay_text_in_every_format(awkward_spec):
    shown = cli(
        "compare",
        "results",
        "--slices",
        "--report",
        "r.html",
        "--predictions",
        "p.csv",
        env=os.environ | {"COLUMNS": "200"},
    ).stdout
    assert "[red]<b>" in shown and "\x1b" not in shown and "rare users" in shown
    assert "'" + AWKWARD_LABEL in table(cli("compare", "results", "--format", "csv").stdout)["label"].tolist()
    assert (
        r"\[red\]\<b\>"
        in cli("compare", "results", "--format", "markdown", "--metric", "ndcg", "--against", "knn").stdout
    )
    page = Path("r.html").read_text("utf-8")
    assert "&lt;b&gt;" in page and "<b>" not in page and "Methods" in page
    assert page.count('src="data:image/png') == page.count("src=") == 5
    exported, ratings = table(Path("p.csv").read_text("utf-8")), table(Path("ratings.csv").read_text())
    own = (
        exported[exported["label"] == "Baseline"].replace("'=1+1", "=1+1").merge(ratings, on=["user", "item", "rating"])
    )
    assert len(own) == 1200 and "=1+1" not in set(exported["user"])
    assert np.abs(own["prediction"] - own["rating"]).mean() == pytest.approx(
        recexp.compare("results").set_index("label")["mae"]["Baseline"], abs=1e-6
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(awkward_spec):
    compile_latex(cli("compare", "results", "--format", "latex", "--slices", "--all").stdout)
    compile_latex(cli("compare", "results", "--format", "latex", "--metric", "mae,ndcg", "--by", "K").stdout)


def test_fit_predict_and_recommend(awkward_spec):
    assert "also an input" in cli("fit", awkward_spec, "--model", "ratings.csv", status=2).stderr
    assert "trained on all 1,200" in cli("fit", awkward_spec, "--model", "m", "--algorithm", AWKWARD_LABEL).stderr
    assert len(recexp.compare("results")) == 3
    pairs = pd.DataFrame({"user": [*AWKWARD_IDS, "nobody", "007"], "item": [*AWKWARD_IDS[::-1], "7", "007"]})
    pairs.to_csv("pairs.csv", index=False)
    done = cli("predict", "m", "pairs.csv")
    predicted = table(done.stdout)
    assert list(predicted.columns) == ["user", "item", "prediction", "fallback"]
    assert predicted[["user", "item"]].values.tolist() == pairs.replace("=1+1", "'=1+1").values.tolist()
    assert predicted["fallback"].tolist() == [False] * 8 + [True, False] and "1 with an unknown" in done.stderr
    explained = pd.read_csv(io.StringIO(cli("predict", "m", "pairs.csv", "--explain").stdout))
    np.testing.assert_allclose(
        explained[["baseline", "factors", "neighbours"]].sum(axis=1), explained["score"], atol=1e-5
    )
    assert {"a1", "a2", "a3", "neighbour_shares"} <= set(explained.columns)
    cli("predict", "m", "pairs.csv", "--out", "p.xlsx")
    cell = openpyxl.load_workbook("p.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert "also an input" in cli("predict", "m", "pairs.csv", "--out", "pairs.csv", status=2).stderr

    listed = table(cli("recommend", "m", "--user", "u05", "--user", "nobody", "--top", 3).stdout)
    assert (
        list(listed.columns) == ["user", "rank", "item", "score", "prediction"]
        and listed["rank"].tolist() == [1, 2, 3] * 2
    )
    for name, content in {
        "a": "item,rating\n007,5\nNA,1\nunknown,3\n",
        "b": "007\t5\nNA\t1\n",
        "c": "me,007,5\nme,NA,1\n",
    }.items():
        Path(name).write_text(content)
    first, *others = (table(cli("recommend", "m", "--ratings", name).stdout)[["item", "score"]] for name in "abc")
    assert len(first) == 10 and not {"007", "NA"} & set(first["item"]) and all(first.equals(other) for other in others)


def test_fit_trains_a_blend_and_will_not_choose_without_validation(ratings_file):
    spec = write_spec(dataset=ratings_file, algorithms=[{"name": "KNN", "N": [2, 9]}, "BiasedMF", "Blend"])
    cli("fit", spec, "--model", "m", "--algorithm", "Blend")
    blend = recexp.load_model("m")
    assert blend.weights.sum() == pytest.approx(1) and blend.members[blend.labels.index("KNN")].params.N == 9
    spec = write_spec(dataset=ratings_file, split={"validation": 0}, algorithms=["KNN", "Baseline"])
    assert "nothing may choose" in cli("fit", spec, "--model", "m", status=2).stderr


def test_trust():
    Path("train.csv").write_text("a,x,1\nb,x,2\nb,y,3\nc,z,4\n")
    Path("test.csv").write_text("a,y,1\na,z,2\nc,x,3\n")
    Path("repeated.csv").write_text(
        "Username,Location,Retweeted Username\n" + "a,Oslo,b\n" * 3 + "a,Oslo,star\nfan,Rome,c\n"
    )
    Path("counted.txt").write_text("a b 3\na star 1\nfan c 1\n")
    for edges in ("repeated.csv", "counted.txt"):
        options = ("--set", "dataset.test_path=test.csv", "--json", "--out", "edges.csv", "--plot", "net.png")
        facts = json.loads(cli("trust", edges, "--dataset", "train.csv", *options).stdout)
        assert [
            facts[key] for key in ("trusted", "trusted_with_ratings", "users_influenced", "test_ratings_informed")
        ] == [3, 2, 1, 1]
        assert pd.read_csv("edges.csv")["trustiness"].tolist() == [0.75, 0.25, 1]
        assert Path("net.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(not (REAL_DATA / "filmtrust").is_dir(), reason="needs filmtrust under RECEXP_DATA_DIR")
def test_trust_on_filmtrust():
    folder = REAL_DATA / "filmtrust"
    facts = json.loads(cli("trust", folder / "trust.txt", "--dataset", folder / "ratings.txt", "--json").stdout)
    assert [facts[key] for key in ("trusted", "trusted_with_ratings", "users_influenced")] == [732, 614, 522]


def test_studies(ratings_file):
    cli("study", "--dataset", ratings_file, "--out", "s")
    sparsity, structure, energy, overfitting = (
        pd.read_csv(f"s/svd_{name}.csv") for name in ("sparsity", "structure", "energy", "overfitting")
    )
    assert len(list(Path("s").glob("*.png"))) == 4
    assert (
        sparsity["NSVD"].iloc[-1] < sparsity["NSVD"][0]
        and structure["users, original"].iloc[-1] > structure["users, original"][0]
    )
    assert energy["filled"].is_monotonic_increasing and 0.9 < energy["filled"].iloc[-1] <= 1
    assert (
        overfitting["NSVD, training"][1:].is_monotonic_decreasing
        and overfitting["NSVD, test"].iloc[-1] > 2 * overfitting["NSVD, training"].iloc[-1]
    )
