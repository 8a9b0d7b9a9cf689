import json
import re
from pathlib import Path

import pytest

import recexp
from recexp.report.comparison import compare_experiments
from recexp.report.figures.drawing import Styles
from recexp.report.figures.sweep import TIME, score_in, sweep_figure
from recexp.report.figures.trade_offs import score_against_time
from recexp.report.question import Question
from recexp.report.reading.experiments import find_experiments
from recexp.report.sweeps import Axis, sweeps_of
from tests.helpers import ROOT, cli

CONFIG = ROOT / "configs" / "cfmf2_sweep_k.yaml"


def run(dataset, algorithms, **split):
    spec = {"name": "a", "dataset": str(dataset), "split": {"method": "holdout"} | split, "algorithms": algorithms}
    return recexp.run(spec, figures=False)


def advice(**options):
    return [finding for finding in recexp.compare("results", **options).attrs["audit"] if "K matters little" in finding]


def test_the_first_run_shows_the_papers_comparison_on_one_screen(ratings_file):
    shown = cli("run", CONFIG, "--dataset", ratings_file, "--no-figures").stdout
    ranked = re.findall(r"^\d  (\S+(?: damped)?)", shown, re.MULTILINE)
    assert sorted(ranked) == ["Baseline", "CF", "CF_MF1.0", "CF_MF2.0", "CF_MF2.0 damped", "MF-ALS"]
    assert len(shown.splitlines()) <= 24 and "--all" in shown


@pytest.mark.parametrize("name", ["CF_MF1.0", "CF_MF2.0"])
def test_the_advice_on_the_constant_start_lowers_the_validation_error(real_data, name):
    real_data("movietweetings-100k")
    entry, split = {"name": name, "K": [5, 10]}, {"method": "temporal", "test": 0.1, "cold": "drop"}
    before = run("movietweetings-100k", [entry], **split)["val_mae"].min()
    [(key, value)] = re.findall(r"the error is `(\w+): (\w+)`", advice()[0])
    after = run("movietweetings-100k", [entry | {key: value}], **split)["val_mae"].min()
    assert after < 0.97 * before


def test_advice_is_given_once_and_not_after_it_was_followed(ratings_file):
    entries = [{"name": name, "K": [2, 4], "epochs": 2} for name in ("CF_MF1.0", "CF_MF2.0")]
    run(ratings_file, entries)
    [finding] = advice(metric="mae,rmse", main=False)
    assert finding.startswith("CF_MF1.0 and CF_MF2.0: ") and finding.endswith("the error is `baseline: damped`.")
    for baseline in ("damped", ["means", "damped"]):
        run(ratings_file, [entry | {"baseline": baseline} for entry in entries])
        assert advice()[0].endswith("K matters little.")


@pytest.mark.parametrize("form", [1, 2])
def test_an_old_folder_no_longer_advises_a_random_start(ratings_file, form):
    run(ratings_file, [{"name": "CF_MF1.0", "K": [2, 4], "epochs": 2}])
    manifest = json.loads((path := Path("results/a/manifest.json")).read_text())
    stored = "the constant start keeps the model at rank 1 for any K. Set `init: random`."
    manifest["labels"]["CF_MF1.0"]["inert"] = {"K": stored}
    path.write_text(json.dumps(manifest | {"format": form}))
    assert advice() == ["CF_MF1.0: `init: constant` makes all K factors equal, so K matters little."]


def test_a_figure_of_time_shows_unequal_epochs(ratings_file):
    run(ratings_file, [{"name": "BiasedMF", "K": [2, 4], "epochs": 7}], validation=0)

    def drawn(*epochs):
        [experiment] = find_experiments([Path("results")])
        experiment.results["epochs"] = epochs  # as if the fits had stopped there
        [(comparison, sweeps)] = sweeps_of(compare_experiments([experiment], Question()))
        panels = ([TIME], [score_in(sweeps), TIME], [score_in(sweeps)])
        return [
            score_against_time(comparison, Styles()),
            *(sweep_figure(sweeps, Axis("K"), p, Styles()) for p in panels),
        ]

    def names(figures):
        return [text.get_text() for figure in figures for text in figure.legends[0].texts]

    figures = drawn(3, 7)
    assert names(figures) == ["BiasedMF (3 to 7 epochs)"] * 3 + ["BiasedMF"]
    assert list(figures[2].axes[2].lines[0].get_ydata()) == [3, 7]
    figures = drawn(2, 2)
    assert names(figures) == ["BiasedMF"] * 4 and len(figures[2].axes) == 2
