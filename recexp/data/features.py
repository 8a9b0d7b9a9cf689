"""What is known of users, or of items, besides their ratings."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from recexp.core.files import digest

Kind = Literal["number", "year", "date", "category"]


@dataclass(frozen=True, eq=False, repr=False)
class Features:
    """Each array has a row per id and an empty last one, so that row -1 says "nothing known".

    The ids are those of the files, with or without ratings. `rows` has the row of each rated id, or of each pair.
    """

    ids: np.ndarray
    rows: np.ndarray
    kinds: dict[str, Kind]  # of the file's columns, by name
    numbers: np.ndarray  # NaN where missing; a date is a year with its fraction
    category_names: list[tuple[str, str]]  # a column and one of its values
    categories: Any  # a sparse 0/1 matrix
    links: Any = None  # a sparse matrix of weights, from the row's id to the column's
    options: dict[str, Any] = field(default_factory=dict)  # how the file of features was read

    def __repr__(self) -> str:
        return f"Features({len(self.ids):,} ids, columns {list(self.kinds)})"

    @property
    def number_names(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind != "category"]

    @property
    def has_values(self) -> np.ndarray:
        """For each row."""
        return np.isfinite(self.numbers).any(axis=1) | (np.diff(self.categories.indptr) > 0)

    @property
    def has_links(self) -> np.ndarray:
        if self.links is None:
            return np.zeros(len(self.ids) + 1, bool)
        return self.links.sum(axis=0) + self.links.sum(axis=1) > 0

    @property
    def digest(self) -> str:
        matrices = [each for each in (self.categories, self.links) if each is not None]
        arrays = [part.astype(float) for each in matrices for part in (each.data, each.indices, each.indptr)]
        return digest(
            self.ids.tolist(), self.kinds, self.category_names, np.nan_to_num(self.numbers, nan=np.inf), *arrays
        )

    def with_rows(self, rows: np.ndarray) -> "Features":
        return replace(self, rows=rows)

    def take(self, positions: np.ndarray | slice) -> "Features":
        return self.with_rows(self.rows[positions])

    def freeze(self) -> None:
        for array in (self.numbers, self.categories.data, *([] if self.links is None else [self.links.data])):
            array.flags.writeable = False

    def with_more(self, more: "Features") -> "Features":
        """`more` has the same columns. Its ids come last, where `positions_of` finds them first, and have no links."""
        from scipy import sparse

        numbers = np.vstack([self.numbers[:-1], more.numbers])
        categories = sparse.vstack([self.categories[:-1], more.categories], format="csr")
        links = None if self.links is None else self.links.copy()
        if links is not None:
            links.resize(len(numbers), len(numbers))
        return replace(self, ids=np.r_[self.ids, more.ids], numbers=numbers, categories=categories, links=links)
