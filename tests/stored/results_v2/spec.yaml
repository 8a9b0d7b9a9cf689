dataset: ratings.csv
split: {folds: 2}
algorithms: [Baseline, {name: MF-ALS, K: [1, 2], epochs: 3}, Blend]
