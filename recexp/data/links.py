"""An edges file: who trusts whom, or which items belong together."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from recexp.core.errors import InputError
from recexp.data.ratings import unite_ids
from recexp.data.read.columns import EDGES, SMALLEST_EPOCH
from recexp.data.read.options import ReadOptions
from recexp.data.read.reader import read_table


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


def read_network(origin: Path | pd.DataFrame, options: ReadOptions) -> Network:
    table = read_table(origin, EDGES, options)
    (truster, truster_ids), (trustee, trustee_ids) = table.ids("truster"), table.ids("trustee")
    ids, truster, trustee = unite_ids(truster_ids, truster, trustee_ids, trustee)
    count = table.numbers("count") if "count" in table.columns else np.ones(len(truster))
    if np.isnan(count).any():
        raise table.refuse(int(np.isnan(count).argmax()), "the count is empty. Fill it in or remove the row.")
    if np.median(count) > SMALLEST_EPOCH:
        raise table.refuse(0, "the counts look like times. Set `columns` to the truster and the trustee alone.")
    keep = (count > 0) & (truster != trustee)
    if not keep.any():
        raise InputError(f"{table.source}: no edges: every row is a self-loop or has no positive count.")
    if not keep.all():
        table.notes.append(f"{(~keep).sum():,} row(s) left out: a self-loop, or a count that is not positive")
    keys, edge = np.unique((truster.astype(np.int64) * len(ids) + trustee)[keep], return_inverse=True)
    return Network(*np.divmod(keys, len(ids)), np.bincount(edge, count[keep]), ids, table.notes)
