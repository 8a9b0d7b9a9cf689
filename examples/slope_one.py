"""Weighted Slope One (Lemire and Maclachlan 2005), as a recexp plug-in."""

import numpy as np
from scipy.sparse import csr_array

from recexp import Model, Pairs, Params, Ratings


class SlopeOne(Model):
    """The user's ratings, shifted by how much better than each of those items this one is usually rated."""

    class Params(Params):
        damping: float = 1.0  # as many imagined co-ratings that say "the user's mean"

    def learn(self, train: Ratings) -> None:
        self.ratings = csr_array((train.value, (train.user, train.item)))
        self.rated = csr_array((np.ones(len(train)), (train.user, train.item)))

    def score(self, pairs: Pairs) -> np.ndarray:
        sums, counts = np.zeros((2, len(pairs)))
        ratings_of, raters_of = self.ratings.T.tocsr(), self.rated.T.tocsr()
        for item in np.unique(pairs.item):  # a row of the item-item tables at a time
            raters, rows = raters_of[[item]], pairs.item == item
            overlap = (raters @ self.rated).toarray()[0]
            shift = (ratings_of[[item]] @ self.rated - raters @ self.ratings).toarray()[0]
            rated, ratings = self.rated[pairs.user[rows]], self.ratings[pairs.user[rows]]
            sums[rows], counts[rows] = rated @ shift + ratings @ overlap, rated @ overlap
        damping = self.params.damping + 1e-9
        return (sums + damping * self.train.user_means[pairs.user]) / (counts + damping)
