"""Any Surprise model on the folds that `recexp split` wrote, for an `External` entry. It needs no recexp.

    python surprise_adapter.py splits theirs/nmf NMF '{"n_factors": 15, "random_state": 0}'

writes theirs/nmf/fold1.csv and so on, and with --validation also fold1_validation.csv.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import pandas as pd
import surprise


def training_set(ratings: pd.DataFrame, scale: tuple[float, float]) -> Any:
    return surprise.Dataset.load_from_df(ratings.iloc[:, :3], surprise.Reader(rating_scale=scale)).build_full_trainset()


def fitted(algorithm: str, train: Any, **params: Any) -> Any:
    return getattr(surprise, algorithm)(**params).fit(train)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("splits", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("algorithm", help="such as SVD, NMF or CoClustering")
    parser.add_argument("params", type=json.loads, nargs="?", default={}, help="as JSON")
    parser.add_argument("--validation", action="store_true", help="also learn fit.csv and predict validation.csv")
    given = parser.parse_args()
    if not (folds := sorted(path.parent for path in given.splits.rglob("fold*/test.csv"))):
        parser.error(f"no folds in {given.splits}. Make them with `recexp split`.")
    stages = [("train", "test", "")] + ([("fit", "validation", "_validation")] if given.validation else [])
    for fold in folds:
        for learned, asked, ending in stages:
            train, test = (
                pd.read_csv(fold / f"{part}.csv", dtype={"user": str, "item": str}, keep_default_na=False)
                for part in (learned, asked)
            )
            scale = (train["rating"].min(), train["rating"].max())
            model = fitted(given.algorithm, training_set(train, scale), **given.params)
            predictions = model.test(test.iloc[:, :3].itertuples(index=False))
            path = given.out / f"{fold.relative_to(given.splits)}{ending}.csv"
            path.parent.mkdir(parents=True, exist_ok=True)
            test[["user", "item"]].assign(prediction=[each.est for each in predictions]).to_csv(path, index=False)
            rmse, mae = (
                metric(predictions, verbose=False) for metric in (surprise.accuracy.rmse, surprise.accuracy.mae)
            )
            print(f"{path}: RMSE {rmse:.6f}, MAE {mae:.6f}")


if __name__ == "__main__":
    main()
