"""Item embeddings that predict each item from the items around it.

The score is the cosine between an item's embedding and the decayed sum of its neighbours', over a temperature. The
loss is the softmax against items drawn by the square root of their popularity, and the steps are Adagrad's.
"""

from typing import NamedTuple

import numpy as np

from recexp.data.ratings import Ratings
from recexp.kernels.embeddings import adagrad_steps, sum_nearby
from recexp.models.sequential.sequences import sequences_of
from recexp.models.support.context import Context
from recexp.models.support.norms import row_norms

POPULARITY_POWER = 0.5
_PLACES_PER_STEP = _NEGATIVES = 256
_DROPOUT = 0.3  # the chance that a neighbour is left out
_RATE = 0.5
_TURNS_PER_ITEM = 100  # how often the average item is predicted, within the limits on epochs
_EPOCHS = (2, 10)


class EmbeddingSettings(NamedTuple):
    size: int
    temperature: float
    window: int  # steps to either side
    decay: float  # per step
    later_weight: float  # of the neighbours that come after an item; those before it have 1


def train_embeddings(rows: Ratings, settings: EmbeddingSettings, seed: int, context: Context) -> np.ndarray:
    rng, sequences = np.random.default_rng([seed, settings.size]), sequences_of(rows)
    embeddings = 0.3 * unit_rows(rng.standard_normal((rows.n_items, settings.size), np.float32))
    squares = np.full(rows.n_items, 1e-3, np.float32)
    steps = np.arange(1, settings.window + 1)
    gaps, decays = np.concatenate([-steps, steps]), settings.decay ** (steps - 1.0)
    by_gap = np.concatenate([decays, settings.later_weight * decays]).astype(np.float32)
    chances = np.cumsum(rows.item_counts**POPULARITY_POWER)

    for _ in range(int(np.clip(round(_TURNS_PER_ITEM * rows.n_items / len(rows)), *_EPOCHS))):
        for places in np.array_split(rng.permutation(len(rows)), -(-len(rows) // _PLACES_PER_STEP)):
            context.check()
            weights = by_gap * (rng.random((len(places), len(gaps)), np.float32) > _DROPOUT)
            neighbours, sums = np.zeros(weights.shape, np.int32), np.zeros((len(places), settings.size), np.float32)
            sum_nearby(places, sequences, gaps, weights, embeddings, neighbours, sums)
            negatives = np.searchsorted(chances, rng.random(_NEGATIVES) * chances[-1])
            scored = np.concatenate([sequences.item[places], negatives], dtype=np.int32)[:, None]
            of_sums, of_scored = gradients_of(sums, embeddings[scored[:, 0]], settings.temperature)
            adagrad_steps(neighbours, weights, of_sums, _RATE, squares, embeddings)
            adagrad_steps(scored, np.ones(scored.shape, np.float32), of_scored, _RATE, squares, embeddings)
    return embeddings


def gradients_of(sums: np.ndarray, scored: np.ndarray, temperature: float) -> tuple[np.ndarray, np.ndarray]:
    """Of Σ (temperature × log Σ_negatives exp(cosine / temperature) − the target's cosine), by both arguments.

    `scored` has the target of each sum, and then the negatives. A sum of no neighbours counts for nothing.
    """
    sum_norms, scored_norms = norms_of(sums), norms_of(scored)
    queries, directions = sums / sum_norms, scored / scored_norms
    targets, negatives = directions[: len(sums)], directions[len(sums) :]
    chances = np.exp(queries / temperature @ negatives.T)
    chances /= chances.sum(axis=1, keepdims=True)
    of_queries = chances @ negatives - targets
    of_directions = np.concatenate([-queries, chances.T @ queries])
    return _across(of_queries, queries) / sum_norms, _across(of_directions, directions) / scored_norms


def _across(gradients: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Without the part along each direction, which would change only a length."""
    gradients -= directions * np.einsum("ik,ik->i", gradients, directions)[:, None]
    return gradients


def norms_of(rows: np.ndarray) -> np.ndarray:
    """As a column, with a floor that lets a row of zeros be divided."""
    return row_norms(rows)[:, None].clip(min=1e-9)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / norms_of(rows)
