"""Runs in the peers' environment, which has no recexp: answers one JSON request per line.

A request names a function below, a split saved as .npz, and parameters. Each function converts the data to
its library's format untimed, and returns a function that fits and returns the one that predicts.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

Split = dict[str, np.ndarray]
Fit = Callable[[], Callable[[], Any]]


def _frame(split: Split) -> pd.DataFrame:
    return pd.DataFrame({"user_id": split["user"], "item_id": split["item"], "rating": split["rating"]})


def surprise_model(split: Split, algorithm: str, **params: Any) -> Fit:
    from examples.surprise_adapter import fitted, training_set

    train = training_set(_frame(split), tuple(split["scale"]))
    pairs = list(zip(split["test_user"].tolist(), split["test_item"].tolist(), strict=True))

    def fit() -> Callable[[], Any]:
        model = fitted(algorithm, train, verbose=False, **params)
        return lambda: [model.predict(user, item).est for user, item in pairs]

    return fit


def _for_cornac(split: Split) -> tuple[Any, np.ndarray, np.ndarray]:
    """Its training set, and the test pairs in its positions."""
    from examples.cornac_adapter import training_set

    train = training_set(_frame(split))
    user, item = pd.Series(split["test_user"]).map(train.uid_map), pd.Series(split["test_item"]).map(train.iid_map)
    return train, user.to_numpy(), item.to_numpy()


def _cornac_mf(train: Any, user: np.ndarray, item: np.ndarray, **params: Any) -> Callable[[], Any]:
    """It predicts all pairs at once, which is far quicker than the adapter's call for each."""
    import cornac

    m = cornac.models.MF(**params).fit(train)
    return lambda: m.global_mean + m.u_biases[user] + m.i_biases[item] + (m.u_factors[user] * m.i_factors[item]).sum(1)


def cornac_mf(split: Split, **params: Any) -> Fit:
    return partial(_cornac_mf, *_for_cornac(split), **params)


def cmfrec_als(split: Split, **params: Any) -> Fit:
    from cmfrec import CMF

    matrix = sparse.coo_matrix((split["rating"].astype(np.float32), (split["user"], split["item"])))
    quickest = {"finalize_chol": False, "precompute_for_predictions": False, "handle_interrupt": False}

    def fit() -> Callable[[], Any]:
        model = CMF(user_bias=False, item_bias=False, **quickest, **params).fit(matrix)
        return lambda: model.predict(split["test_user"], split["test_item"])

    return fit


def lenskit_model(split: Split, algorithm: str, **params: Any) -> Fit:
    from lenskit.als import BiasedMFScorer
    from lenskit.data import ItemList, RecQuery, from_interactions_df
    from lenskit.knn import ItemKNNScorer

    train = from_interactions_df(_frame(split))
    rows_of = pd.Series(split["test_user"]).groupby(split["test_user"]).indices
    # Calling the scorer directly is quicker than LensKit's pipelines and batch runner.
    queries = [
        (RecQuery(user_id=user, history_items=train.user_row(user)), ItemList(item_ids=split["test_item"][rows]), rows)
        for user, rows in rows_of.items()
    ]
    item_means = np.bincount(split["item"], split["rating"]) / np.bincount(split["item"])

    def fit() -> Callable[[], Any]:
        model = ItemKNNScorer(**params) if algorithm == "knn" else BiasedMFScorer(user_embeddings="prefer", **params)
        model.train(train)

        def predict() -> np.ndarray:
            scores = np.empty(len(split["test_user"]))
            for query, items, rows in queries:
                scores[rows] = model(query, items).scores()
            return np.where(np.isnan(scores), item_means[split["test_item"]], scores)

        return predict

    return fit


def myfm_model(split: Split, rank: int, sweeps: int, time_features: bool, each_sweep: bool = False) -> Fit:
    """Implicit feedback both ways; with `time_features`, also the day and the user's ten-minute burst."""
    import myfm

    rated = sparse.csr_matrix((np.ones(len(split["user"])), (split["user"], split["item"])))
    blocks, groups = [], []
    for matrix in (rated, rated.T.tocsr()):
        blocks.append(
            sparse.hstack([sparse.eye(matrix.shape[0]), sparse.diags(np.diff(matrix.indptr) ** -0.5) @ matrix]).tocsr()
        )
        groups += matrix.shape
    main: list[Any] = [None, None]
    if time_features:
        user, moment = (np.r_[split[name], split[f"test_{name}"]].astype(np.int64) for name in ("user", "time"))
        size, columns = len(split["user"]), []
        for key in (moment // 86_400, user << 32 | moment // 600):
            code = pd.factorize(key)[0]
            one_hot = sparse.csr_matrix((np.ones(len(key)), (np.arange(len(key)), code)))
            columns.append(one_hot[:, : code[:size].max() + 1])
        both = sparse.hstack(columns).tocsr()
        main, groups = [both[:size], both[size:]], [each.shape[1] for each in columns] + groups

    def relations(prefix: str) -> list[Any]:
        return [
            myfm.RelationBlock(split[prefix + side], block)
            for side, block in zip(("user", "item"), blocks, strict=True)
        ]

    train, test = relations(""), relations("test_")

    def fit() -> Callable[[], Any]:
        model = myfm.MyFMRegressor(rank)
        model.fit(main[0], split["rating"], train, n_iter=sweeps, n_kept_samples=sweeps - 10, group_shapes=groups)
        if each_sweep:
            nothing = sparse.csr_matrix((len(split["test_user"]), 0))
            return lambda: [sample.predict_score(nothing, test) for sample in model.predictor_.samples]
        return lambda: model.predict(main[1], test, n_workers=os.cpu_count())

    return fit


def myfm_errors(path: str, rank: int, sweeps: int) -> None:
    """Prints the RMSE that stopping after each number of sweeps would give."""
    split = dict(np.load(path))
    draws = myfm_model(split, rank, sweeps, False, each_sweep=True)()()
    means = np.cumsum(draws, axis=0) / np.arange(1, len(draws) + 1)[:, None]
    errors = np.sqrt(np.mean((means.clip(*split["scale"]) - split["test_rating"]) ** 2, axis=1))
    print(json.dumps(dict(enumerate(errors.tolist(), sweeps - len(draws) + 1))))


def surprise_grid(path: str, jobs: int, ranks: list[int], neighbours: list[int]) -> None:
    """The whole of a Surprise user's script for the sweep; prints the mean RMSE over both grids."""
    import surprise
    from surprise.model_selection import GridSearchCV, KFold

    data = surprise.Dataset.load_from_file(path, surprise.Reader(sep=",", skip_lines=1, rating_scale=(0, 10)))
    data.reader.rating_scale = (min(row[2] for row in data.raw_ratings), max(row[2] for row in data.raw_ratings))
    similarity = {"name": ["pearson"], "user_based": [False]}
    errors = []
    for algorithm, grid in (
        (surprise.SVD, {"n_factors": ranks, "n_epochs": [20]}),
        (surprise.KNNWithMeans, {"k": neighbours, "sim_options": similarity, "verbose": [False]}),
    ):
        search = GridSearchCV(algorithm, grid, ["rmse", "mae"], KFold(5, random_state=0), n_jobs=jobs)
        search.fit(data)
        errors.append(float(search.cv_results["mean_test_rmse"].mean()))
    print(np.mean(errors))


def cornac_sweep(path: str, ranks: list[int], jobs: int) -> None:
    """Plain MF at the paper's rate and epochs, one fit per core; prints the mean RMSE."""
    from joblib import Parallel, delayed

    split = dict(np.load(path))
    converted = _for_cornac(split)

    def error(rank: int) -> float:
        predictions = _cornac_mf(*converted, k=rank, max_iter=100, learning_rate=0.005, lambda_reg=0.1, seed=0)()
        return float(np.sqrt(np.mean((predictions - split["test_rating"]) ** 2)))

    pool = Parallel(jobs, max_nbytes=None)  # Cornac cannot work on read-only shared arrays
    print(np.mean(pool(delayed(error)(rank) for rank in ranks)))


def serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints stays out of the answers
    for line in sys.stdin:
        request = json.loads(line)
        split = dict(np.load(request["split"]))
        fit = globals()[request["model"]](split, **request["params"])
        began = time.perf_counter()
        predict = fit()
        fitted = time.perf_counter()
        predictions = predict()
        seconds = [fitted - began, time.perf_counter() - fitted]
        np.save(request["out"], np.clip(predictions, *split["scale"]))
        del fit, predict
        print(json.dumps(seconds), file=answers, flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        globals()[sys.argv[1]](**json.loads(sys.argv[2]))
    else:
        serve()
