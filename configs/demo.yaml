# A small sweep on synthetic data: nothing to download.
dataset: synthetic
split: {method: kfold, folds: 3}
algorithms:
  - name: Baseline
  - {name: CF, N: [10, 50]}
  - {name: MF-ALS, K: [5, 10, 20]}
  - {name: CF_MF2.0, K: [5, 10, 20], epochs: 40}
