"""AutoRank: a few quick models find and score candidates, and a small network weighs what they say.

The network learns on a part of the training rows that the members did not see. The members are then fitted on all rows.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from recexp.core.errors import SettingError
from recexp.data.histories import Histories
from recexp.data.pruning import distinct_pairs
from recexp.data.ratings import Ratings
from recexp.data.splits.folds import Cut
from recexp.evaluation.ranking import Ranked
from recexp.evaluation.stage import make_stage
from recexp.models.autorank.check import better_member
from recexp.models.autorank.examples import NEXT_ITEM_LISTS, ExampleSet, inner_cuts, joined, lists_for, targets_of
from recexp.models.autorank.features import CANDIDATE_MODEL, RATING_MODEL, WALK, feature_names, features_of
from recexp.models.autorank.network import Examples, train_network, untrained_network
from recexp.models.autorank.projection import Projection
from recexp.models.autorank.sequence_member import SequenceMember
from recexp.models.bayes.model import BayesMF
from recexp.models.ranking.ease.model import EASE, is_quick_for_ease
from recexp.models.ranking.ease.sparse import SparseEASE
from recexp.models.ranking.ease.spectral import Operator
from recexp.models.ranking.ials import IALS
from recexp.models.ranking.neighbours import RP3beta
from recexp.models.ranking.reranker import Reranker
from recexp.models.rating_model import Model
from recexp.models.recommender import Recommender

_FEWEST_LISTS, _ENOUGH_LISTS, _MOST_LISTS = 20, 4000, 8000
_MOST_LISTS_OF_LARGE_DATA = 16_000  # its members are cheap, and its lists have fewer hits
_MOST_LISTS_WITH_HITS = 18_000
_HISTORIES_PER_BLOCK = 512
_PRIOR, _PRIOR_WITH_SEQUENCES = 3.0, 10.0  # sequences give more than twice as many features
# user_power, item_power, and reg as a share of the top eigenvalue.
_EASE_MEMBERS = {"popular": (0.2, 0.05, 0.08), "smooth": (0.3, 0.3, 0.5), "niche": (0.5, 0.5, 0.15)}
# K and unobserved.
_IALS_MEMBERS = {"broad": (32, 0.1), "fine": (128, 0.3), "observed": (64, 0.02)}


class AutoRank(Reranker):
    """A small network that weighs the scores of several list models, with nothing to tune.

        s_uj = f(x_uj)

    One model finds 150 candidates for each user. The network f has 32 hidden units, and orders the candidates by their
    features x_uj: the member models' scores, and the popularity of the user and the item. With ratings, it also gets
    `BayesMF`'s chance that the user likes the item, and with times it gets recent popularity and the user's latest
    items. It learns by the softmax loss on training rows that the members did not see. The members are then fitted on
    all rows. If a trial network loses to one of the members on rows that it did not learn from, `AutoRank` gives that
    member's order instead.

    The members depend on the split:

    - Where the split is not by time, they are four `EASE` models, an `RP3beta` and three `iALS` models. Where `EASE`
      would be slow, `SparseEASE` and a truncated SVD take its place.
    - Where the split is by time, they read the order of a history. They are six tables of which items come near each
      other, three sets of item embeddings and, for up to 6,000 items, four ridge regressions.

    In Python, name the kind of split that the model is for, as in `recexp.algorithm("AutoRank", split="leave_out")`.
    With `seen: allow` and a split by time, it also learns how users come back to their own items. For that it needs
    every event, so it refuses any `duplicates` but `keep`.

    `AutoRank` reorders only the first 150 items. If you ask for a longer list, the rest come in the order of the model
    that found them.

    >>> import recexp
    >>> ratings = recexp.load_ratings("synthetic", ratings=2000)
    >>> model = recexp.algorithm("AutoRank").fit(ratings)
    >>> model.recommend(["u001"], top=3).columns.tolist()
    ['user', 'rank', 'item', 'score', 'prediction']
    """

    revision = 4
    is_tunable = False
    n_candidates = 150

    def learn(self, train: Ratings) -> None:
        rows = train if self._reads_sequences else distinct_pairs(train)
        sets: list[ExampleSet] = []
        for cuts in inner_cuts(rows, self.fitted_for, self.seed):
            sets += self._examples(cuts)
            if sum(len(each.examples.gains) for each in sets) >= _ENOUGH_LISTS:
                break
        # The final members come last, so that they are never in memory together with the inner ones.
        self.members = self._fit_members(rows)
        self.features = feature_names(self.members)
        if not sets:
            self.network = untrained_network(len(self.features), self.seed)
            return
        examples = joined(sets, self.features)
        prior = _PRIOR_WITH_SEQUENCES if self._reads_sequences else _PRIOR
        members = [place for place, name in enumerate(self.features) if name in self.members]
        if (member := better_member(examples, members, self.seed, prior)) is None:
            self.network = train_network(examples, self.seed, prior)
        else:
            self.network = untrained_network(len(self.features), self.seed, member)

    def check_training_rows(self, train: Callable[[], Ratings]) -> None:
        if self.fitted_for.task.seen == "allow" and self.fitted_for.split.is_by_time and not train().keeps_repeats:
            raise SettingError(
                "with `seen: allow`, AutoRank learns from the events how users come back to an item, and here each "
                "pair's events are merged. Set `duplicates: keep` in the dataset."
            )

    @property
    def _reads_sequences(self) -> bool:
        return self.fitted_for.split.is_by_time and self.train.order is not None

    def _examples(self, cuts: list[Cut]) -> list[ExampleSet]:
        """One set, or none if too few users have a relevant row among those held out."""
        stages = [make_stage(cut) for cut in cuts if len(cut.train) and len(cut.held_out)]
        most = _MOST_LISTS if is_quick_for_ease(self.train) else _MOST_LISTS_OF_LARGE_DATA
        if self._reads_sequences:
            most = NEXT_ITEM_LISTS
        targets = [targets_of(stage, self.least_relevant, most, self.seed) for stage in stages]
        if sum(len(each.chosen) for each in targets) < _FEWEST_LISTS:
            return []
        members = self._fit_members(stages[0].train)
        lists = [lists_for(each, members, self.n_candidates) for each in targets if len(each.chosen)]
        if self._reads_sequences:  # a list without a hit teaches nothing, and most have none
            most = _MOST_LISTS_WITH_HITS // len(lists)
            lists = [each.take(np.flatnonzero(each.gains.any(axis=1))[:most]) for each in lists]

        names, gains = feature_names(members), np.concatenate([each.gains for each in lists])
        features, first = np.zeros((*gains.shape, len(names)), np.float32), 0
        for histories, candidates, _ in lists:
            self._fill(features[first : first + len(histories)], names, members, histories, candidates)
            first += len(histories)
        is_real = np.concatenate([each.candidates.items >= 0 for each in lists])
        return [ExampleSet(Examples(features, is_real, gains), names)]

    def _fit_members(self, train: Ratings) -> dict[str, Any]:
        members: dict[str, Recommender] = {}
        if self._reads_sequences:
            members[CANDIDATE_MODEL] = self.fit_member(SequenceMember, train)
        else:
            members |= self._fit_members_without_order(train)
        if len(self.train.levels) > 1:
            members[RATING_MODEL] = self.fit_member(BayesMF, train, sweeps=100)
        return members

    def _fit_members_without_order(self, train: Ratings) -> dict[str, Recommender]:
        members: dict[str, Recommender] = {}
        if is_quick_for_ease(self.train):
            members[CANDIDATE_MODEL] = self.fit_member(EASE, train, user_power=0.3, item_power=0.25)
            for name, (user_power, item_power, share) in _EASE_MEMBERS.items():
                reg = share * Operator.of(train, user_power, item_power).top_eigenvalue
                members[name] = self.fit_member(EASE, train, user_power=user_power, item_power=item_power, reg=reg)
        else:
            members[CANDIDATE_MODEL] = self.fit_member(SparseEASE, train, N=200)
            members["projection"] = self.fit_member(Projection, train)
        members[WALK] = self.fit_member(RP3beta, train, N=200, alpha=0.6, beta=0.4)
        for name, (rank, unobserved) in _IALS_MEMBERS.items():
            members[name] = self.fit_member(IALS, train, K=rank, unobserved=unobserved, epochs=8)
        return members

    def _fill(
        self, features: np.ndarray, names: list[str], members: dict[str, Any], histories: Histories, candidates: Ranked
    ) -> None:
        """Fill an array of histories × candidates × the features of these names."""

        def fill(rows: slice) -> None:
            own = Ranked(candidates.items[rows], candidates.scores[rows])
            columns = np.zeros((len(names), *own.items.shape), np.float32)
            for name, values in features_of(members, histories.take(rows), own):
                if name in names:
                    columns[names.index(name)] = values
            features[rows] = columns.transpose(1, 2, 0)

        if isinstance(members[CANDIDATE_MODEL], EASE):  # which has threads of its own, and much to prepare per block
            return fill(slice(None))
        firsts = range(0, len(histories), _HISTORIES_PER_BLOCK)
        self.context.map(fill, [slice(first, first + _HISTORIES_PER_BLOCK) for first in firsts])

    def candidate_model(self) -> Recommender:
        return self.members[CANDIDATE_MODEL]

    def rescore(self, histories: Histories, candidates: Ranked) -> np.ndarray:
        features = np.empty((*candidates.items.shape, len(self.features)), np.float32)
        self._fill(features, self.features, self.members, histories, candidates)
        # One history at a time, so that a score's last digit does not depend on the others in the block.
        return np.array([self.network.forward(own)[2] for own in features])

    def rating_model(self) -> Model | None:
        return self.members.get(RATING_MODEL)

    def uses_features(self, train: Ratings) -> bool:
        return len(train.levels) > 1  # through its rating model
