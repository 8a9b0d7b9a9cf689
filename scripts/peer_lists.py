"""Runs in the peers' environment: top-20 lists for a split saved as .npz. Prints the seconds and NDCG@20.

A function converts the data untimed, and returns the work. That gives lists for all users, or their NDCG.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

CUTOFF = 20
Work = Callable[[], Any]


def irspack_model(train: Any, test: Any, algorithm: str, **params: Any) -> Work:
    import irspack

    evaluator = irspack.Evaluator(test, cutoff=CUTOFF)
    return lambda: evaluator.get_score(getattr(irspack, algorithm)(train, **params).learn())["ndcg"]


def implicit_model(train: Any, test: Any, algorithm: str, **params: Any) -> Work:
    import implicit
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")  # as implicit asks
    kind = {"als": implicit.als.AlternatingLeastSquares, "bpr": implicit.bpr.BayesianPersonalizedRanking}[algorithm]

    def work() -> np.ndarray:
        model = kind(random_state=0, **params)
        model.fit(train, show_progress=False)
        return model.recommend(np.arange(train.shape[0]), train, N=CUTOFF)[0]

    return work


def lapack_dual(train: Any, test: Any, reg: float) -> Work:
    """Exact EASE through (X Xᵀ + reg I)⁻¹, in single precision."""
    from concurrent.futures import ThreadPoolExecutor

    from scipy.linalg import lapack
    from threadpoolctl import threadpool_limits

    size, by_item = train.shape[0], train.T.tocsr()
    blocks = [slice(first, first + 256) for first in range(0, size, 256)]

    def work() -> np.ndarray:
        gram = (train @ by_item).toarray()
        gram.flat[:: size + 1] += reg
        with threadpool_limits(1):  # OpenBLAS's threaded Cholesky crashes at this size
            root = lapack.spotrf(gram.T, overwrite_a=True)[0]
        inverse = lapack.spotri(root, overwrite_c=True)[0].T
        for rows in blocks:
            inverse[rows, rows] += np.tril(inverse[rows, rows], -1).T
            inverse[: rows.start, rows] = inverse[rows, : rows.start].T
        with ThreadPoolExecutor(2) as pool:
            scores = list(pool.map(lambda rows: (by_item @ np.ascontiguousarray(inverse[rows].T)).T, blocks))
            own = sum(
                np.asarray(train[rows].multiply(part).sum(axis=0)) for rows, part in zip(blocks, scores, strict=True)
            )

            def best(rows: slice, part: np.ndarray) -> np.ndarray:
                losses = np.divide(part, 1 - own, order="C")
                losses[train[rows].nonzero()] = np.inf
                chosen = np.argpartition(losses, CUTOFF)[:, :CUTOFF]
                return np.take_along_axis(chosen, np.argsort(np.take_along_axis(losses, chosen, 1)), 1)

            return np.concatenate(list(pool.map(best, blocks, scores)))

    return work


def lenskit_comparison(train: Any, test: Any, neighbours: list[int], regs: list[float], ranks: list[int]) -> Work:
    """Each model's grid on a validation tenth, and then its best setting on the test. Gives the best NDCG."""
    import pandas as pd
    from lenskit import batch, topn_pipeline
    from lenskit.als import ImplicitMFScorer
    from lenskit.basic import PopScorer
    from lenskit.data import from_interactions_df
    from lenskit.knn import EASEScorer, ItemKNNScorer

    grids: list[list[Callable[..., Any]]] = [
        [PopScorer],
        [lambda n=n: ItemKNNScorer(max_nbrs=n, save_nbrs=n, feedback="implicit") for n in neighbours],
        [lambda reg=reg: EASEScorer(regularization=reg) for reg in regs],
        [
            lambda k=k: ImplicitMFScorer(
                embedding_size=k, epochs=12, weight=10, regularization=70, user_embeddings="prefer"
            )
            for k in ranks
        ],
    ]

    def score(make: Callable[..., Any], data: Any, held_out: Any) -> float:
        pipeline = topn_pipeline(make(), n=CUTOFF)
        pipeline.train(data)
        lists = np.full((train.shape[0], CUTOFF), -1)
        for key, items in batch.recommend(
            pipeline, np.flatnonzero(np.diff(held_out.indptr)).tolist(), CUTOFF, n_jobs=1
        ):
            lists[key.user_id, : len(items)] = items.ids()
        return ndcg(lists, held_out)

    def work() -> float:
        frame = pd.DataFrame(dict(zip(("user_id", "item_id"), train.nonzero(), strict=True)))
        is_held = np.random.default_rng(0).random(len(frame)) < 0.1
        validation = sparse.csr_matrix((np.ones(is_held.sum()), tuple(frame[is_held].to_numpy().T)), train.shape)
        inner, whole = from_interactions_df(frame[~is_held]), from_interactions_df(frame)
        chosen = [
            max(grid, key=lambda make: score(make, inner, validation)) if len(grid) > 1 else grid[0] for grid in grids
        ]
        return max(score(make, whole, test) for make in chosen)

    return work


def ndcg(lists: np.ndarray, test: Any) -> float:
    users, items = test.nonzero()
    keys = np.arange(len(lists), dtype=np.int64)[:, None] << 32 | lists
    gains, counts = 1 / np.log2(np.arange(CUTOFF) + 2), np.diff(test.indptr)
    reached = np.isin(keys, users.astype(np.int64) << 32 | items) @ gains
    return float(np.mean(reached[counts > 0] / gains.cumsum()[counts[counts > 0].clip(max=CUTOFF) - 1]))


def main(function: str, path: str, params: str) -> None:
    split = np.load(path)
    shape = (split["user"].max() + 1, split["item"].max() + 1)
    train, test = (
        sparse.csr_matrix((np.ones(len(user), np.float32), (user, item)), shape)
        for user, item in ((split["user"], split["item"]), (split["test_user"], split["test_item"]))
    )
    work = globals()[function](train, test, **json.loads(params))
    began = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - began
    print()  # irspack's progress bar leaves its line open
    print(json.dumps([seconds, result if isinstance(result, float) else ndcg(result, test)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
