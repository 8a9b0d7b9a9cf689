"""The rows that AutoRank holds out of its training rows, and the network's examples that they give."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from recexp.data.histories import Histories
from recexp.data.ratings import Ratings, are_among
from recexp.data.splits.folds import Cut, inner_cut, next_item_cuts
from recexp.data.splits.random_rows import Holdout
from recexp.evaluation.ranking import Ranked
from recexp.evaluation.stage import Stage
from recexp.models.autorank.features import CANDIDATE_MODEL
from recexp.models.autorank.network import Examples
from recexp.models.recommender import Purpose

_HELD_OUT_SHARE = 0.15
_MOST_RANDOM_CUTS = 4
_MOST_HITS_COUNTED = 20  # a user's hits share one unit of weight, as in a metric's mean
NEXT_ITEM_LISTS = 24_000  # each has one target at most, so it takes many


class Lists(NamedTuple):
    """Histories, the candidates that were found for them, and each candidate's gain if it is a held-out item."""

    histories: Histories
    candidates: Ranked
    gains: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Lists":
        return Lists(self.histories.take(rows), Ranked(*(part[rows] for part in self.candidates)), self.gains[rows])


def inner_cuts(train: Ratings, purpose: Purpose, seed: int) -> Iterable[list[Cut]]:
    """Cut as the experiment cuts its test rows. The cuts of one list have the same training rows.

    Small data is cut several times, if that is random.
    """
    split, seen = purpose.split, purpose.task.seen
    if not split.is_by_time or train.order is None:
        return ([inner_cut(train, Holdout(), _HELD_OUT_SHARE, seed + k, seen)] for k in range(_MOST_RANDOM_CUTS))
    if split.predicts_the_next_item:
        return [next_item_cuts(train, split, _HELD_OUT_SHARE / 2, NEXT_ITEM_LISTS, seed, seen)]
    return [[inner_cut(train, split, _HELD_OUT_SHARE / 2, seed, seen)]]


class Targets(NamedTuple):
    """Some of a stage's histories, and the relevant held-out rows."""

    histories: Histories
    chosen: np.ndarray  # where they stand among the stage's
    history_of_row: np.ndarray
    item_of_row: np.ndarray


def targets_of(stage: Stage, least_relevant: float, most: int, seed: int) -> Targets:
    history = stage.history_of_pair
    is_wanted = (stage.held_out.rating >= least_relevant) & (stage.histories.source_user[history] >= 0)
    chosen = np.sort(np.random.default_rng(seed).permutation(np.unique(history[is_wanted]))[:most])
    return Targets(stage.histories.take(chosen), chosen, history[is_wanted], stage.pairs.item[is_wanted])


def lists_for(targets: Targets, members: Mapping[str, Any], n_candidates: int) -> Lists:
    items, scores = members[CANDIDATE_MODEL].top_items(targets.histories, n_candidates)
    padding = ((0, 0), (0, n_candidates - items.shape[1]))  # tiny data has fewer items
    candidates = Ranked(np.pad(items, padding, constant_values=-1), np.pad(scores, padding))
    is_hit = are_among(targets.chosen[:, None], candidates.items, targets.history_of_row, targets.item_of_row)
    counts = np.bincount(targets.history_of_row)[targets.chosen].clip(max=_MOST_HITS_COUNTED)
    return Lists(targets.histories, candidates, (is_hit & (candidates.items >= 0)) / counts[:, None])


class ExampleSet(NamedTuple):
    """The examples of one inner cut. Which features its members give depends on how many users and items it has."""

    examples: Examples
    feature_names: list[str]

    def with_features(self, wanted: list[str]) -> Examples:
        """A wanted feature that this set lacks is 0."""
        if wanted == self.feature_names:
            return self.examples
        features = np.zeros((*self.examples.gains.shape, len(wanted)), np.float32)
        for place, name in enumerate(self.feature_names):
            if name in wanted:
                features[:, :, wanted.index(name)] = self.examples.features[:, :, place]
        return self.examples._replace(features=features)


def joined(sets: list[ExampleSet], feature_names: list[str]) -> Examples:
    parts = [each.with_features(feature_names) for each in sets]
    if len(parts) == 1:  # it may be too large to copy
        return parts[0]
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))
