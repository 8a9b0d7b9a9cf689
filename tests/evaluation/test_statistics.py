import itertools

import numpy as np
import pytest

from recexp.evaluation.choice import choose
from recexp.evaluation.paired import holm, paired_difference
from recexp.evaluation.rating import Predicted, RatingTask


def simulated_differences(metric, users, handicap, runs):
    """Two models whose errors depend on the user, with a long tail of ratings per user."""
    rng = np.random.default_rng(0)
    for _ in range(runs):
        user = np.arange(users).repeat(np.ceil(rng.lognormal(1.5, 1.1, users)).astype(int))
        shared = rng.normal(0, 0.8, len(user))
        errors = [
            shared + rng.normal(0, 0.3, users)[user] + rng.normal(0, 0.2 + extra, len(user)) for extra in (handicap, 0)
        ]
        yield paired_difference(
            metric, *(metric.per_user(Predicted(user, np.zeros(len(user)), e, users, (0, 1), 10, 1)) for e in errors)
        )


@pytest.mark.parametrize("name", ["mae", "rmse"])
@pytest.mark.parametrize("users", [100, 600])
def test_equally_good_models_are_told_apart_about_one_time_in_twenty(name, users):
    found = list(simulated_differences(RatingTask().metric(name), users, 0, 2000))
    rate = np.mean([each.p < 0.05 for each in found])
    print(name, users, rate)
    assert 0.025 < rate < 0.065
    assert all((each.p < 0.05) != (each.low <= 0 <= each.high) for each in found)


def test_a_planted_difference_is_found():
    assert np.mean([each.low > 0 for each in simulated_differences(RatingTask().metric("mae"), 600, 0.25, 200)]) > 0.95


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def literal(name, rating, prediction):
    """One user's total and count; ranking metrics average over every order that ties allow."""
    if name == "fcp":
        signs = [
            np.sign(p - q)
            for (r, p), (s, q) in itertools.permutations(zip(rating, prediction, strict=True), 2)
            if r > s
        ]
        return sum((sign + 1) / 2 for sign in signs), len(signs)
    orders = [list(o) for o in itertools.permutations(range(len(rating))) if (np.diff(prediction[list(o)]) <= 0).all()]
    dcg = lambda gains: sum((gain - 1) / np.log2(place + 2) for place, gain in enumerate(gains[:3]))  # noqa: E731
    if name == "ndcg":
        reached, possible = np.mean([dcg(rating[order]) for order in orders]), dcg(np.sort(rating)[::-1])
    else:
        reached = np.mean([(rating[order][:3] >= 4).sum() for order in orders])
        possible = min(3, len(rating)) if name == "precision" else (rating >= 4).sum()
    return (reached / possible, 1) if possible else (0, 0)


@pytest.mark.parametrize("name", ["fcp", "precision", "recall", "ndcg"])
def test_order_metrics_match_their_definitions(name):
    rng = np.random.default_rng(0)
    user = rng.permutation(np.arange(40).repeat(rng.integers(1, 7, 40)))
    rating, prediction = rng.integers(2, 11, len(user)) / 2, rng.integers(0, 5, len(user)).astype(np.float32)
    expected = [literal(name, rating[user == u], prediction[user == u]) for u in range(40)]
    np.testing.assert_allclose(
        RatingTask().metric(name).per_user(Predicted(user, rating, prediction, 40, (1, 5), 3, 4)).T, expected
    )


def test_one_rule_for_ties_seeds_and_lost_trials():
    assert choose({"b": {0: 1.0}, "a": {0: 1.0 + 1e-12}}) == "a"
    assert choose({"lucky": {0: 0.9}, "steady": {0: 0.8, 1: 1.2}}) == "steady"
    assert choose({"lost one": {0: 0.1, 1: np.inf}, "whole": {0: 0.5, 1: 0.5}}) == "whole"
    assert choose({"none": {0: np.nan}}) is None
