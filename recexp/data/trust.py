"""Who trusts whom, and how much of it could help predict ratings: Ruan and Lin's section III."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recexp.core.errors import InputError
from recexp.data.dataset import Dataset
from recexp.data.ratings import positions_of, unite_ids
from recexp.data.read.columns import EDGES, SMALLEST_EPOCH
from recexp.data.read.options import ReadOptions
from recexp.data.read.reader import read_table
from recexp.data.splits import single_fold

_TEST_ROWS_PER_BLOCK = 1 << 14


@dataclass(frozen=True)
class Network:
    """Distinct edges between positions in `ids`, with n(i, j)."""

    truster: np.ndarray
    trustee: np.ndarray
    count: np.ndarray
    ids: np.ndarray
    notes: list[str]

    def edges(self, constant: float | None) -> pd.DataFrame:
        """Eq. 1. The paper leaves C open; by default it is the truster's total."""
        total = constant or np.bincount(self.truster, self.count)[self.truster]
        columns = {"truster": self.ids[self.truster], "trustee": self.ids[self.trustee]}
        return pd.DataFrame(columns | {"count": self.count, "trustiness": self.count / total})


def read_network(path: Path, options: ReadOptions) -> Network:
    table = read_table(path, EDGES, options)
    (truster, truster_ids), (trustee, trustee_ids) = table.ids("truster"), table.ids("trustee")
    ids, truster, trustee = unite_ids(truster_ids, truster, trustee_ids, trustee)
    count = table.numbers("count") if "count" in table.columns else np.ones(len(truster))
    if np.isnan(count).any():
        raise table.refuse(int(np.isnan(count).argmax()), "the count is empty. Fill it in or remove the row.")
    if np.median(count) > SMALLEST_EPOCH:
        raise table.refuse(0, "the counts look like times. Set `columns` to the truster and the trustee alone.")
    keep = (count > 0) & (truster != trustee)
    if not keep.any():
        raise InputError(f"{path}: no edges: every row is a self-loop or has no positive count.")
    if not keep.all():
        table.notes.append(f"{(~keep).sum():,} row(s) left out: a self-loop, or a count that is not positive")
    keys, edge = np.unique((truster.astype(np.int64) * len(ids) + trustee)[keep], return_inverse=True)
    return Network(*np.divmod(keys, len(ids)), np.bincount(edge, count[keep]), ids, table.notes)


def rater_positions(network: Network, data: Dataset) -> tuple[np.ndarray, int]:
    """Each node's position among the users, -1 for one without ratings; a test file's users have none."""
    ratings = data.ratings
    has_ratings = np.bincount(ratings.user[: data.n_given_train], minlength=ratings.n_users) > 0
    position = positions_of(network.ids, ratings.user_ids)
    return np.where((position >= 0) & has_ratings[position], position, -1), int(has_ratings.sum())


def reach(network: Network, data: Dataset) -> dict[str, Any]:
    from scipy.sparse import csr_array

    ratings = data.ratings
    rater, raters = rater_positions(network, data)
    trusted = np.unique(network.trustee)
    useful = (rater[network.truster] >= 0) & (rater[network.trustee] >= 0)
    source, target = rater[network.truster[useful]], rater[network.trustee[useful]]
    with_ratings, influenced = int((rater[trusted] >= 0).sum()), len(np.unique(source))

    fold = single_fold(data)
    trusts = csr_array((np.ones(len(source)), (source, target)), (ratings.n_users, ratings.n_users))
    rated = np.sort(ratings.pair_keys()[fold.train])
    informed = 0
    for first in range(0, len(fold.test), _TEST_ROWS_PER_BLOCK):
        rows = fold.test[first : first + _TEST_ROWS_PER_BLOCK]
        row, friend = trusts[ratings.user[rows]].nonzero()
        wanted = friend.astype(np.int64) * ratings.n_items + ratings.item[rows][row]
        informed += len(np.unique(row[rated[np.searchsorted(rated, wanted).clip(max=len(rated) - 1)] == wanted]))
    return {
        "dataset": data.title,
        "edges": len(network.count),
        "trusters": len(np.unique(network.truster)),
        "trusted": len(trusted),
        "trusted_with_ratings": with_ratings,
        "trusted_with_ratings_share": with_ratings / len(trusted),
        "raters": raters,
        "users_influenced": influenced,
        "users_influenced_share": influenced / raters,
        "test_ratings": len(fold.test),
        "test_ratings_informed": informed,
        "test_ratings_informed_share": informed / len(fold.test),
    }
