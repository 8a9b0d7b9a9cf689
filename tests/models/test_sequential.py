"""The models that read order, against literal, dense formulas."""

import numpy as np
import pandas as pd
import pytest

import recexp
from recexp.models.autorank import tables
from recexp.models.autorank.examples import ExampleSet
from recexp.models.autorank.network import Examples
from tests.helpers import frame_of, random_ratings, sequences_in
from tests.models.test_ranking import assert_lists_follow, ones

DATA = random_ratings(users=90, items=70, ratings=1100)
SPARSE = random_ratings(users=400, items=900, ratings=1300)
REPEATS = recexp.load_ratings(
    frame_of(DATA).drop(columns="rating").assign(item=lambda frame: frame["item"].str[:2]),
    columns={"rating": None},
    duplicates="keep",
)


def histories_of(data):
    return list(recexp.Histories.of_users(data, np.arange(data.n_users)))


def decayed(items, decay, n_items):
    """The first item weighs 1, the next `decay`, and so on."""
    return np.bincount(items, decay ** np.arange(len(items)), n_items)


def inputs_of(data, decay):
    return np.array([decayed(history[::-1], decay, data.n_items) for history in histories_of(data)])


def test_recent_weighs_each_user_by_the_age_of_their_row():
    age = (DATA.time.max() - DATA.time) / (DATA.time.max() - DATA.time.min())
    scores = np.bincount(DATA.item, 2 ** (-age / 0.2))
    model = recexp.algorithm("Recent", half_life=0.2).fit(DATA)
    assert_lists_follow(model, np.tile(scores, (DATA.n_users, 1)))
    assert model.recommend("nobody")["item"].tolist() == DATA.item_ids[np.argsort(-scores)[:10]].tolist()


def test_recent_takes_ages_within_each_user_where_there_are_no_dates():
    data = sequences_in([list("abc"), list("cbdea")])
    scores = recexp.algorithm("Recent", half_life=1).fit(data).scores
    assert scores == pytest.approx([0.5 + 1, 0.5**0.5 + 0.5**0.75, 1 + 0.5, 0.5**0.5, 0.5**0.25])


@pytest.mark.parametrize("data", [DATA, SPARSE, REPEATS], ids=["dense", "sparse", "repeats"])
@pytest.mark.parametrize("count", [3, 10**20])
def test_seq_rules(data, count):
    rules, degrees = np.zeros((data.n_items, data.n_items)), ones(data).sum(axis=0)
    for history in histories_of(data):
        for place, earlier in enumerate(history):
            for gap, later in enumerate(history[place + 1 : place + 5], start=1):
                rules[earlier, later] += 0.8 ** (gap - 1)
    rules *= np.outer(degrees**-0.4, degrees**-0.3)
    for row in rules:
        row[np.lexsort((-data.item_counts, -row.round(6)))[count:]] = 0
    params = {"window": 4, "gap_decay": 0.8, "history_decay": 0.5, "source_power": 0.4, "target_power": 0.3}
    model = recexp.algorithm("SeqRules", N=count, **params).fit(data)
    assert_lists_follow(model, inputs_of(data, 0.5) @ rules, top=8, atol=1e-4)


@pytest.mark.parametrize("data", [DATA, REPEATS], ids=["distinct", "repeats"])
@pytest.mark.parametrize("alpha", [0, 0.3, 1])
def test_slist(data, alpha):
    points = [(history[:at], history[at:]) for history in histories_of(data) for at in range(1, len(history))]
    s = np.array([decayed(past[::-1], 0.7, data.n_items) for past, _ in points])
    t = np.array([decayed(future, 0.3, data.n_items) for _, future in points])
    together = alpha * ones(data).T @ ones(data)
    gram = together + (1 - alpha) * s.T @ s + 5 * np.eye(data.n_items)
    weights = np.linalg.solve(gram, together + (1 - alpha) * s.T @ t)
    params = {"reg": 5, "past_decay": 0.7, "future_decay": 0.3, "history_decay": 0.5}
    model = recexp.algorithm("SLIST", alpha=alpha, **params).fit(data)
    assert_lists_follow(model, inputs_of(data, 0.5) @ weights, top=8, atol=1e-4)


@pytest.mark.parametrize("name", ["Recent", "SeqRules", "SLIST"])
def test_data_without_an_order_is_refused(name):
    with pytest.raises(recexp.InputError, match=f"{name} reads each user's items in order.*`timestamp`"):
        recexp.algorithm(name).fit(recexp.load_ratings(pd.DataFrame({"user": [1, 1, 2], "item": [1, 2, 1]})))


def test_a_model_whose_fit_failed_is_not_served():
    model = recexp.algorithm("SeqRules")
    with pytest.raises(recexp.InputError):
        model.fit(recexp.load_ratings(pd.DataFrame({"user": [1, 1, 2], "item": [1, 2, 1]})))
    with pytest.raises(recexp.InputError, match="not fitted"):
        model.recommend()


def test_autorank_learns_from_no_regression_that_only_a_part_of_the_rows_is_small_enough_for(monkeypatch):
    def features_with_limit(items):
        monkeypatch.setattr(tables, "LARGEST_INVERSE", items)
        model = recexp.algorithm("AutoRank", split="leave_out").fit(data)
        assert len(model.network.direct) == len(model.features)
        return model.features

    frame = frame_of(DATA).drop(columns="rating")
    # The items that occur only at the end of a history are missing from the inner training rows.
    ends = frame.drop_duplicates("user").assign(
        item=lambda rows: "own " + rows["user"], timestamp=frame["timestamp"].max() + 1
    )
    data = recexp.load_ratings(pd.concat([frame, ends]), columns={"rating": None})
    assert "ridge forward from the latest item" in features_with_limit(data.n_items)
    assert "ridge forward from the latest item" not in features_with_limit(data.n_items - 1)


def test_autorank_matches_the_features_of_its_inner_cuts_by_name():
    two_candidates = np.array([[[1, 2, 3], [4, 5, 6]]], np.float32)
    examples = Examples(two_candidates, is_real=np.ones((1, 2), bool), gains=np.array([[0.0, 1.0]]))
    matched = ExampleSet(examples, ["a", "b", "c"]).with_features(["c", "missing", "a"])
    assert matched.features.tolist() == [[[3, 0, 1], [6, 0, 4]]]
