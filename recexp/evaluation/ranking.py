"""The ranking task: draw each held-out user's top-N list from the whole catalogue."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from recexp.core.errors import InputError, SettingError
from recexp.core.schema import Array
from recexp.data.dataset import Dataset
from recexp.data.histories import Histories
from recexp.data.ratings import are_among
from recexp.data.sparse_rows import SparseRows
from recexp.data.splits.base import Split
from recexp.data.splits.folds import Seen
from recexp.evaluation.metrics.base import Hits, ListMetric
from recexp.evaluation.stage import HeldOut, Stage
from recexp.evaluation.task import AlgorithmKind, Task

STORED_DEPTH = 50


class Ranked(NamedTuple):
    """A row per list, best first. A list that is too short ends in the item -1 and the score -inf."""

    items: np.ndarray
    scores: np.ndarray


class ListRules(NamedTuple):
    """Which items a list may hold."""

    seen: Seen = "exclude"  # the items of its own history
    is_allowed: np.ndarray | None = None  # per item; by default all are
    only: SparseRows | None = None  # a row per history: the distinct items that its list is drawn from
    excluded: SparseRows | None = None  # a row per history: items that its list may not hold


class MakesLists(Protocol):
    def top_items(self, histories: Histories, top: int, rules: ListRules) -> Ranked: ...


class RankingTask(Task):
    """The answer is a row of items for each held-out user, whatever their ratings. A short list ends in -1."""

    name = "ranking"
    metric_kind = ListMetric
    default_metric = "ndcg"
    baseline = "Popular"
    spec_keys = ("cutoff", "relevant")
    count_columns = ("n_users",)
    takes_interactions = True
    scores_lists = True
    epochs_between_checks = 0.3
    noticeable_gain = 4e-3

    rows_are = "interactions"
    training_error_is = "training loss"
    fate_of_cold_pairs = "score alike for most models"

    def check_data(self, data: Dataset) -> None:
        if not data.ratings.has_ratings and self.relevant is not None:
            raise SettingError(f"{data.lacks_ratings} Remove `relevant`: every held-out pair is a hit.", "relevant")

    def checked_split(self, split: Split) -> Split:
        if split.unseen_side == "item":
            problem = "lists are drawn from the training items, so no unseen item is ever a hit. Use another method."
            raise SettingError(problem, "split", "method")
        return split.for_lists()

    def check_algorithm(self, kind: AlgorithmKind, params: Mapping[str, Any]) -> None:
        if self.name not in kind.tasks:
            raise SettingError(f"{kind.name} averages predicted ratings, so it is not for `task: ranking`. Remove it.")
        if params.get("estimate") == "median":
            raise SettingError("lists are ranked by the unrounded prediction. Remove `estimate`.", "estimate")

    def predict(self, model: MakesLists, stage: Stage, is_test: bool = True) -> np.ndarray:
        depth = max(self.cutoff, STORED_DEPTH) if is_test else self.cutoff
        items = model.top_items(stage.histories, depth, ListRules(self.seen)).items
        lists = np.full((len(items), depth), -1, np.int32)
        lists[:, : items.shape[1]] = np.append(stage.candidates, -1)[items]
        return lists

    def is_answer(self, stored: object, rows: int, users: int, n_items: int) -> bool:
        if not isinstance(stored, np.ndarray) or stored.ndim != 2 or not stored.shape[1]:
            return False
        return Array(np.int32, (users, stored.shape[1]), -2, n_items)(stored)

    def match(self, answer: np.ndarray, held_out: HeldOut, rows: np.ndarray | slice = slice(None)) -> Hits:
        if self.cutoff > answer.shape[1]:
            raise InputError(
                f"the stored lists have {answer.shape[1]} items. For more, run the spec with `cutoff: {self.cutoff}`."
            )
        is_relevant = held_out.rating[rows] >= self.least_relevant(held_out.scale)
        user, item = held_out.user[rows][is_relevant], held_out.item[rows][is_relevant]
        has_list = np.bincount(held_out.user, minlength=held_out.n_users) > 0
        list_of_row = (np.cumsum(has_list) - 1)[user]

        rank = np.zeros(len(user), np.int32)
        for place, listed in enumerate(np.ascontiguousarray(answer[:, : self.cutoff].T), 1):
            rank[listed.take(list_of_row) == item] = place
        hits = np.flatnonzero(rank)
        hits = hits[np.lexsort((rank[hits], user[hits]))]

        relevant = np.bincount(user, minlength=held_out.n_users)
        lists = answer[relevant[has_list] > 0, : self.cutoff]
        return Hits(user[hits], rank[hits], relevant, self.cutoff, lists, held_out.n_candidates, held_out.popularity)

    def counts(self, held_out: HeldOut) -> dict[str, int]:
        return {"n_users": len(np.unique(held_out.user[held_out.rating >= self.least_relevant(held_out.scale)]))}

    @property
    def identity(self) -> tuple[Any, ...]:
        return (self.name, self.cutoff, self.relevant) + (("repeats",) if self.can_repeat else ())

    def terms_of_comparison(self, scales: list[tuple[float, float]]) -> tuple[Any, ...]:
        return *super().terms_of_comparison(scales), self.seen

    def columns_of(self, answer: np.ndarray, held_out: HeldOut, is_cold: np.ndarray) -> dict[str, Any]:
        row, place = np.nonzero(answer[:, : self.cutoff] >= 0)
        user, item = held_out.users[row], answer[row, place]
        relevant = held_out.rating >= self.least_relevant(held_out.scale)
        is_hit = are_among(user, item, held_out.user[relevant], held_out.item[relevant])
        return {"user": user, "rank": place + 1, "item": item, "hit": is_hit}

    def size_words(self, n_test: int, counts: Mapping[str, int]) -> str:
        return f"{counts.get('n_users', 0):,} top-N lists"

    def notes(self, scale: tuple[float, float]) -> list[str]:
        least = self.least_relevant(scale)
        hit = f"a held-out rating of {least:g} or more" if least > scale[0] else "any held-out item"
        candidates = ", the user's own included" if self.can_repeat else " that the user lacks"
        return [f"Lists are drawn from all training items{candidates}. A hit is {hit}."]

    @property
    def csv_columns(self) -> dict[str, Any]:
        return {"task": self.name, "cutoff": self.cutoff}

    @property
    def can_repeat(self) -> bool:
        return self.seen == "allow"
