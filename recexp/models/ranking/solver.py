"""What EASE asks of whichever way its system is solved."""

from collections.abc import Callable

import numpy as np

from recexp.data.ratings import Members
from recexp.kernels.lists import offer_columns
from recexp.kernels.polynomial import WIDTH
from recexp.models.context import Context
from recexp.serving.lists import Lists

# For one thread. From up to WIDTH users, a column each for every model; and each model's factor per item.
ColumnScorer = tuple[Callable[[np.ndarray], np.ndarray], list[np.ndarray]]


class Solver:
    """A subclass gives `scorer`, or has a quicker way to `fill` and `scores_at`. `inputs` are the users' items."""

    def scorer(self, inputs: Members) -> ColumnScorer:
        raise NotImplementedError

    def fill(self, lists: list[Lists], inputs: Members, context: Context) -> None:
        """Each model's own lists, all of the same users."""

        def start() -> Callable[[tuple[Lists, ...]], None]:
            (score, scales), floors = self.scorer(inputs), np.empty(WIDTH, np.float32)

            def fill(blocks: tuple[Lists, ...]) -> None:
                for block, scores, scale in zip(blocks, score(blocks[0].users), scales, strict=True):
                    offer_columns(block.heaps, scores, scale, floors)

            return fill

        context.map_with(start, list(zip(*(each.blocks(WIDTH) for each in lists), strict=True)))

    def scores_at(self, inputs: Members, users: np.ndarray, items: np.ndarray, context: Context) -> np.ndarray:
        scores = np.empty(items.shape, np.float32)

        def start() -> Callable[[int], None]:
            score, [scale] = self.scorer(inputs)

            def pick(first: int) -> None:
                own = items[rows := slice(first, first + WIDTH)]
                scores[rows] = score(users[rows])[0][own, np.arange(len(own))[:, None]] * scale[own]

            return pick

        context.map_with(start, range(0, len(users), WIDTH))
        return scores

    def squared_sides(self) -> dict[str, "Solver"]:
        """Where the weights are at hand: solvers with the squares of the positive ones, and of the negative ones."""
        return {}
