"""The score of item i is d_i, its number of users."""

import numpy as np

from recexp.data.ratings import Ratings
from recexp.models.ranking.common import Ranker
from recexp.serving.lists import Lists


class Popular(Ranker):
    """The items that most users have: the list to beat."""

    is_tunable = False

    def learn(self, train: Ratings) -> None:
        pass

    def as_product(self) -> tuple[np.ndarray, np.ndarray]:
        return np.ones((self.train.n_users, 1), np.float32), self._interactions.item_degrees.astype(np.float32)[:, None]

    def fill_lists(self, lists: Lists) -> None:
        if self.params.positives == "all":
            lists.offer_by_popularity(self.train.item_counts)
        else:
            super().fill_lists(lists)
