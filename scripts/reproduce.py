"""`make reproduce`: recompute both sources' experiments from nothing, and judge each of their claims.

A claim may hold or not; that is reported either way. The run fails when one of our figures leaves the
tolerance around its recorded value, or when a verdict on the sources' own data changes.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recexp.cli import console
from recexp.core.errors import InputError
from recexp.data import named
from recexp.experiment.runner import Observer
from recexp.experiment.spec.load import load_spec
from recexp.workflows.run import Options, run_spec
from scripts.expected import FIRST_RUN_MAE, MOVIETWEETINGS_MAE, PAPER_TEST_PAIRS, RECSYS2014, TABLE_III, THESIS_MAE

CONFIGS = Path(__file__).parent.parent / "configs"
INTEGRATED = ("CF_MF1.0", "CF_MF2.0")
_NOTICEABLE_MAE = 0.0005


class Claim(NamedTuple):
    words: str
    figure: str
    holds: bool
    held_before: bool | None = None  # None where it has no bearing on the exit status


@dataclass
class Results:
    rows: pd.DataFrame

    def where(self, label: str, **params: Any) -> pd.DataFrame:
        rows = self.rows[self.rows["label"] == label]
        resolved = pd.DataFrame([json.loads(text) for text in rows["params"]], rows.index)
        for key, value in params.items():
            rows = rows[resolved.loc[rows.index, key] == value]
        return rows

    def of(self, metric: str, label: str, **params: Any) -> float:
        """One configuration's mean over the folds."""
        rows = self.where(label, **params)
        assert rows["params"].nunique() == 1, f"{label} {params} is not one configuration"
        return float(rows[metric].mean(skipna=False))


def run(out: Path, *configs: str, dataset: str | None = None, changes: dict[str, Any] | None = None) -> Results:
    frames = []
    for config in configs:
        console.note(f"running configs/{config}.yaml" + (f" on {dataset}" if dataset else ""))
        folder = out / (f"{config}_on_{dataset}" if dataset else config)
        frames.append(
            run_spec(
                load_spec(CONFIGS / f"{config}.yaml", changes, dataset), folder, Options(force=True), Observer()
            ).results
        )
    return Results(pd.concat(frames, ignore_index=True))


def paper_claims(results: Results, is_papers_data: bool) -> Iterator[Claim]:
    def claim(words: str, figure: str, holds: bool, held_before: bool | None = True) -> Claim:
        return Claim(words, figure, bool(holds), held_before if is_papers_data else None)

    def curve(metric: str, label: str, key: str, **fixed: Any) -> pd.Series:
        return results.where(label, **fixed).groupby(key)[metric].mean()

    for metric in ("mse", "mae"):
        name = metric.upper()
        over_cf = 1 - curve(metric, "CF_MF1.0", "N", K=20) / curve(metric, "CF", "N")
        yield claim(
            f"Over 15% better than CF at N = 10 ({name})", f"{over_cf[10]:.1%}", over_cf[10] > 0.15, metric == "mse"
        )
        yield claim(f"... and at every N ({name})", f"least {over_cf.min():.1%}", over_cf.min() > 0.15, False)
        over_mf = 1 - curve(metric, "CF_MF1.0", "K", N=10) / curve(metric, "MF-ALS", "K")
        yield claim(f"Over 10% better than MF at K = 20 ({name})", f"{over_mf[20]:.1%}", over_mf[20] > 0.1)
        yield claim(f"... and at every K ({name})", f"least {over_mf.min():.1%}", over_mf.min() > 0.1, False)
    by_k = {name: curve("mse", name, "K", N=10) for name in INTEGRATED}
    gain = (1 - by_k["CF_MF2.0"] / by_k["CF_MF1.0"]).min()
    yield claim("2.0 better than 1.0 at every K", f"least {gain:.1%}", gain > 0)
    swing = max(np.ptp(errors) / errors.min() for errors in (curve("mse", name, "N", K=20) for name in INTEGRATED))
    yield claim("N from 5 to 50 matters little (under 5%)", f"MSE moves {swing:.1%}", swing < 0.05)
    falls = sum(int((errors.diff() < 0).sum()) for errors in by_k.values())
    steps = sum(len(errors) - 1 for errors in by_k.values())
    yield claim("Error of 1.0 and 2.0 falls with K", f"{falls} of {steps} steps", falls == steps)
    times = [curve("fit_seconds", name, "K", N=10) for name in INTEGRATED]
    growth = min(seconds.iloc[-3:].median() / seconds.iloc[:3].median() for seconds in times)
    yield claim("Time grows with K", f"×{growth:.1f}, K 10 to 90", growth > 1, None)


def thesis_claims(results: Results) -> Iterator[Claim]:
    def better(words: str, held_before: bool, new: tuple[str, dict], old: tuple[str, dict]) -> Claim:
        after, before = (results.of("mae", label, **params) for label, params in (new, old))
        return Claim(words, f"{before:.4f} → {after:.4f}", before - after > _NOTICEABLE_MAE, held_before)

    for side in ("user", "item"):
        on = {"based_on": side}
        pearson = ("KNN", on | {"similarity": "pearson"})
        yield better(f"CP improves {side}-based Pearson", True, ("CP-KNN", on), pearson)
        yield better(f"CP improves {side}-based cosine", True, ("CP-KNN", on), ("KNN", on | {"similarity": "cosine"}))
        for similarity, held in (("pearson", True), ("cosine", False), ("adjusted_cosine", side == "user")):
            params = on | {"similarity": similarity}
            yield better(f"NG improves {side}-based {similarity}", held, ("NG-KNN", params), ("KNN", params))
        yield better(f"CR improves {side}-based Pearson", side == "item", ("CR-KNN", on), pearson)
    for side in ("user", "item"):
        yield better(f"The ensemble beats {side}-based CP", True, ("ensemble", {}), ("CP-KNN", {"based_on": side}))
    for side in ("user", "item"):
        on = {"based_on": side}
        original, filled = (("SVD-KNN", on | {"matrix": matrix}) for matrix in ("original", "filled"))
        yield better(f"SVD-KNN ({side}) beats NSVD", True, original, ("NSVD", {}))
        yield better(f"Original data beats filled ({side})", True, original, filled)
        yield better(f"CR improves SVD-KNN ({side})", side == "item", ("SVD-KNN + CR", on), original)
        for element, held in (("CP", side == "item"), ("NG", True)):
            helps = better(f"{element} does not improve SVD-KNN ({side})", held, (f"SVD-KNN + {element}", on), original)
            yield helps._replace(holds=not helps.holds)


def show_claims(title: str, claims: Iterator[Claim]) -> list[str]:
    listed = list(claims)
    console.print_grid(
        (title, "Our figure", "Verdict"), [(c.words, c.figure, "holds" if c.holds else "does not hold") for c in listed]
    )
    console.output.print()
    return [f"the verdict changed: {c.words}" for c in listed if c.held_before not in (None, c.holds)]


def check_figures(
    title: str, results: Results, expected: list[tuple[str, dict[str, Any], str, float, float]]
) -> list[str]:
    """Each is a label, its parameters, a metric, the recorded value and the tolerance."""
    lines, problems = [], []
    for label, params, metric, value, tolerance in expected:
        ours = results.of(metric, label, **params)
        name = " ".join([label, *(f"{key}={each}" if key in "NK" else each for key, each in params.items())])
        is_close = abs(ours - value) <= tolerance
        lines.append(
            (name, metric.upper(), f"{ours:.4f}", f"{value:g}", f"{ours / value - 1:+.2%}", "ok" if is_close else "OFF")
        )
        problems += (
            [] if is_close else [f"{name}: {metric.upper()} {ours:.4f} is not within {tolerance:.4f} of {value:g}"]
        )
    console.print_grid((title, "", "Ours", "Expected", "Gap", ""), lines, right=(2, 3, 4))
    console.output.print()
    return problems


def write_the_papers_pages(results: Path, out: Path) -> None:
    """Table III and Figures 2 to 4, by the commands that a user would type."""
    pages = {
        "figure_2": ("N", "CF", *INTEGRATED),
        "figure_3": ("K", "MF-ALS", *INTEGRATED),
        "figure_4": ("K", *INTEGRATED),
    }
    for name, (key, *labels) in pages.items():
        command: list[Any] = [sys.executable, "-m", "recexp", "compare", results, "--metric", "mse", "--by", key]
        command += [*(f"--only={label}" for label in labels), "--format", "latex", "--figures", out / name]
        table = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    (out / "table_III.tex").write_bytes(table)  # it has the data of Figure 4


def first_run(out: Path) -> list[str]:
    sweep = run(out, "cfmf2_sweep_k")
    ranks = sweep.where("CF_MF2.0")["K"].tolist()
    problems = (
        [] if ranks == list(TABLE_III) and (sweep.rows["status"] == "ok").all() else ["cfmf2_sweep_k is incomplete"]
    )
    return problems + check_figures("cfmf2_sweep_k", sweep, FIRST_RUN_MAE)


def integrated_paper(out: Path) -> list[str]:
    if not (located := named.find("recsys2014")):
        console.say(
            f"The recsys2014 files are not in {named.folder_of('recsys2014')}, so Table III is NOT checked. "
            "The other claims run on movietweetings-100k."
        )
        changes = {"split.method": "temporal", "split.test": 0.1, "clip": True}
        results = run(out, "paper_recsys2014", dataset="movietweetings-100k", changes=changes)
        write_the_papers_pages(out / "paper_recsys2014_on_movietweetings-100k", out / "paper_on_movietweetings-100k")
        problems = check_figures("movietweetings-100k", results, MOVIETWEETINGS_MAE)
        return problems + show_claims("Ruan and Lin, on movietweetings-100k", paper_claims(results, False))
    results, data = run(out, "paper_recsys2014"), "recsys2014" + " (rebuilt)" * located.is_rebuilt
    write_the_papers_pages(out / "paper_recsys2014", out / "paper")
    cells = [
        (name, {"N": 10, "K": rank}, "mse", value, 0.01 * value)
        for column, name in enumerate(INTEGRATED)
        for rank, value in ((rank, row[column]) for rank, row in TABLE_III.items())
    ]
    problems = (off := check_figures(f"Table III, {data}", results, cells)) + check_figures(data, results, RECSYS2014)
    pairs = int(results.rows["n_test"].iloc[0])
    own = [
        Claim(f"{PAPER_TEST_PAIRS:,} test pairs", f"{pairs:,}", pairs == PAPER_TEST_PAIRS, True),
        Claim("Table III, read as MSE, within 1%", f"{len(cells) - len(off)} of {len(cells)} cells", not off, True),
    ]
    return problems + show_claims(f"Ruan and Lin, on {data}", iter([*own, *paper_claims(results, True)]))


def thesis(out: Path) -> list[str]:
    results = run(out, "thesis_elements", "thesis_ensemble", "thesis_svd_elements")
    return check_figures("ml-100k, u1 to u5", results, THESIS_MAE) + show_claims(
        "The thesis, on ml-100k (MAE)", thesis_claims(results)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/reproduce"))
    out = parser.parse_args().out
    console.announce_compiling()
    try:
        problems = first_run(out) + integrated_paper(out) + thesis(out)
    except InputError as error:
        sys.exit(console.report_error(error))
    for problem in problems:
        console.say(problem, "red")
    console.say(f"{len(problems)} figure(s) or verdict(s) off. Results are in {out}.")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
