"""The future stays out of training, and a held-out pair that training has is dealt with as `seen` says."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recexp
from tests.helpers import INPUTS, cli, random_frame, write_spec

DAY = 86_400
START = 1_600_000_000 // DAY * DAY
CUT = START + 60 * DAY


def date(seconds):
    return str(np.datetime64(seconds, "s"))


def log(seed, rows, first_day, last_day, ids=14, top_rating=4):
    """Many repeated pairs, and many equal times."""
    rng = np.random.default_rng(seed)
    columns = {
        "user": [f"u{k}" for k in rng.zipf(1.2, rows) % (2 * ids)],
        "item": [f"i{k}" for k in rng.zipf(1.2, rows) % (3 * ids)],
        "rating": rng.integers(1, top_rating + 1, rows),
        "timestamp": START + DAY * rng.integers(first_day, last_day, rows),
    }
    return pd.DataFrame(columns)


def parts(spec, out):
    [folder] = recexp.split(spec, out)
    return {part: pd.read_csv(folder / f"{part}.csv") for part in ("train", "fit", "validation", "test")}


def rows_in(frame):
    return sorted(map(tuple, frame[["user", "item", "rating", "timestamp"]].to_numpy().tolist()))


def pairs_in(frame):
    return set(zip(frame["user"], frame["item"], strict=True))


def what_the_file_gives(frame, keys):
    ratings = recexp.load_ratings(frame, **keys)
    columns = (ratings.user_ids[ratings.user], ratings.item_ids[ratings.item], ratings.value, ratings.time)
    return sorted(zip(*columns, strict=True))


def assert_rows_are(frame, expected):
    pd.testing.assert_frame_equal(pd.DataFrame(rows_in(frame)), pd.DataFrame(expected), check_dtype=False)


@settings(max_examples=25)
@given(
    st.integers(0, 1000),
    st.sampled_from(["last", "first", "mean", "max"]),
    st.sampled_from([{}, {"min_item_ratings": 3}, {"min_user_ratings": 4, "min_item_ratings": 2}]),
    st.sampled_from(["rating", "ranking"]),
    st.sampled_from(["exclude", "allow"]),
)
def test_nothing_after_the_cut_has_a_say_before_it(seed, duplicates, filters, task, seen):
    past, keys = log(seed, 400, 0, 60), {"duplicates": duplicates, **filters}
    # The second future has more rows, ids that sort between the old ones, and a higher rating.
    futures = [log(seed + 1, 80, 60, 90), log(seed + 2, 300, 60, 200, ids=60, top_rating=6)]
    sweep = {"name": "ItemKNN", "N": [1, 20]} if task == "ranking" else {"name": "BiasedMF", "K": 2, "reg": [0.01, 1]}
    outcomes = []
    for future in futures:
        with tempfile.TemporaryDirectory() as folder:
            pd.concat([past, future]).to_csv(path := Path(folder, "log.csv"), index=False)
            spec = {"task": task, "seen": seen, "dataset": {"path": str(path), **keys}, "algorithms": [sweep]}
            spec["split"] = {"method": "temporal", "test_from": date(CUT), "validation": 0.3}
            files = parts(spec, Path(folder, "split"))
            results = recexp.run(spec, Path(folder, "out"), jobs=1, figures=False)
            chosen = recexp.compare(Path(folder, "out"))["setting"].tolist()
        assert_rows_are(files["train"], what_the_file_gives(past, keys))
        assert len(pairs_in(files["test"])) == len(files["test"])
        assert bool(pairs_in(files["test"]) & pairs_in(files["train"])) == (seen == "allow")
        assert (results["status"] == "ok").all()
        validation = results.filter(regex="^(val_|epochs)").to_csv(float_format="%.12g")
        outcomes.append([validation, chosen, *(files[part].to_csv() for part in ("train", "fit", "validation"))])
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("duplicates", ["last", "first", "mean"])
def test_each_cut_merges_and_filters_as_a_file_that_ends_there(duplicates):
    (events := log(0, 600, 0, 90)).to_csv("log.csv", index=False)
    keys = {"duplicates": duplicates, "min_item_ratings": 3}
    split = {"method": "temporal", "test_from": date(CUT), "validation": 0.3}
    files = parts({"dataset": {"path": "log.csv", **keys}, "split": split, "algorithms": ["Mean"]}, "split")
    past = events[events["timestamp"] < CUT]
    validation_cut = np.sort(past["timestamp"])[-round(0.3 * len(past))]
    for part, end in (("train", CUT), ("fit", validation_cut)):
        assert_rows_are(files[part], what_the_file_gives(events[events["timestamp"] < end], keys))


def test_rows_after_the_test_period_change_no_score():
    split = {"method": "temporal", "test_from": date(CUT), "test_until": date(CUT + 30 * DAY)}
    spec = {"task": "ranking", "dataset": "log.csv", "split": split, "algorithms": ["Popular", "EASE"]}
    scores = []
    for later in (0, 500):
        pd.concat([log(0, 600, 0, 90), log(1, later, 90, 120, top_rating=9)]).to_csv("log.csv", index=False)
        scores.append(recexp.run(spec, f"out{later}", figures=False)[["ndcg", "recall", "val_ndcg", "n_test"]])
    pd.testing.assert_frame_equal(*scores)


def test_repeated_views_on_both_sides_of_a_cut():
    told = cli("split", INPUTS / "cuts" / "09.yaml", "--out", "s").stderr
    assert [len(pd.read_csv(f"s/fold1/{part}.csv")) for part in ("train", "test")] == [6, 2]
    assert "2 test pair(s) are left out because training already has them" in told


@pytest.mark.parametrize(("seen", "tested"), [("exclude", {("b", "z")}), ("allow", {("a", "x"), ("b", "z")})])
def test_leave_out_takes_the_last_event_and_not_the_last_distinct_item(seen, tested):
    Path("log.csv").write_text("user,item,time\na,x,1\na,y,2\na,x,3\nb,y,1\nb,y,2\nb,z,3\nc,z,1\n")
    spec = {"task": "ranking", "seen": seen, "dataset": "log.csv", "algorithms": ["Popular"]}
    files = parts(spec | {"split": {"method": "leave_out", "validation": 0}}, "split")
    assert pairs_in(files["test"]) == tested
    assert pairs_in(files["train"]) == {("a", "x"), ("a", "y"), ("b", "y"), ("c", "z")}
    assert len(files["train"]) == (5 if seen == "allow" else 4)  # lists that may repeat keep every event


def test_a_test_files_known_pairs_are_left_out_of_lists_unless_allowed():
    shown = cli("run", INPUTS / "cuts" / "08.yaml", "--out", "out")
    assert pd.read_csv("out/results.csv")[["recall", "n_test"]].to_numpy().tolist() == [[1, 2]]
    assert "2 test pair(s) that training already has are left out" in " ".join(shown.stdout.split())
    assert "also in training" not in shown.stdout
    shown = cli("run", INPUTS / "cuts" / "08.yaml", "--out", "out", "--set", "seen=allow")
    assert pd.read_csv("out/results.csv")[["precision", "n_test"]].to_numpy().tolist() == [[1, 4]]  # x for both
    assert "2 of 4 test pairs are also in training" in shown.stdout


def test_a_test_files_known_pairs_do_not_flatter_ratings():
    frame = random_frame(users=60, items=40, ratings=1200).drop(columns="timestamp")
    frame[:1000].to_csv("train.csv", index=False)
    errors = {}
    for name, first, seen in (("apart", 1000, "exclude"), ("shared", 800, "exclude"), ("allowed", 800, "allow")):
        frame[first:].to_csv("test.csv", index=False)
        spec = {"dataset": {"path": "train.csv", "test_path": "test.csv"}, "seen": seen, "algorithms": ["KNN"]}
        errors[name] = recexp.run(spec, name, figures=False)["mae"][0]
    assert errors["allowed"] < errors["shared"] == errors["apart"]


def test_no_single_test_row_decides_how_validation_is_cut():
    frame = random_frame(users=60, items=40, ratings=1200)
    frame[:1000].to_csv("train.csv", index=False)
    spec = write_spec(dataset={"path": "train.csv", "test_path": "test.csv"}, algorithms=["Baseline"])
    frame.loc[1100, "timestamp"] = frame["timestamp"].min()
    frame[1000:].to_csv("test.csv", index=False)
    assert "validation takes the latest training rows" in cli("split", spec, "--out", "s").stderr
    assert rows_in(pd.read_csv("s/fold1/validation.csv")) == rows_in(frame[900:1000])
    frame[1000:].assign(timestamp=frame["timestamp"][:1000:5].to_numpy()).to_csv("test.csv", index=False)
    assert "validation takes random training rows" in cli("split", spec, "--out", "s").stderr


def test_all_folds_share_one_threshold_for_hits():
    frame = random_frame(users=60, items=40, ratings=1200).sample(frac=1, random_state=0)
    frame["rating"] = frame["rating"].clip(upper=4)
    frame.iloc[:3, 2] = 9  # so the first of two consecutive folds trains without the top rating
    frame.iloc[3::4, 2] = 7
    frame.iloc[3::8, 2] = 6
    frame.to_csv("ratings.csv", index=False)
    spec = {"task": "ranking", "dataset": "ratings.csv", "split": {"folds": 2, "shuffle": False}}
    spec["algorithms"] = ["Popular"]
    found, told = recexp.run(spec, "found", figures=False), recexp.run(spec | {"relevant": 7}, "told", figures=False)
    assert found["ndcg"].tolist() == told["ndcg"].tolist()
    assert "rating of 7 or more" in " ".join(cli("compare", "found").stdout.split())


def test_keeping_every_event_is_for_lists():
    log(0, 200, 0, 90).to_csv("log.csv", index=False)
    with pytest.raises(recexp.InputError, match="`duplicates: keep` is for lists"):
        recexp.run({"dataset": {"path": "log.csv", "duplicates": "keep"}, "algorithms": ["Mean"]})


@pytest.mark.parametrize(("repeats", "counted"), [(0, "500 ratings,"), (50, "550 rows,")])
def test_a_run_calls_them_rows_while_they_are_yet_to_be_merged(repeats, counted):
    frame = random_frame(users=40, items=30, ratings=500)
    pd.concat([frame, frame[:repeats]]).to_csv("log.csv", index=False)
    Path("spec.yaml").write_text("dataset: log.csv\nsplit: temporal\nalgorithms: [Baseline]\n")
    assert f"log.csv: {counted} 40 users" in cli("run", "spec.yaml").stderr
