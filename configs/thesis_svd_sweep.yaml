# NSVD against SVD-KNN over K and N, with validation choosing among them.
dataset: ml-100k
split: {method: kfold, shuffle: false, cold: drop}  # the official folds, u1 to u5
algorithms:
  - name: Baseline
  - {name: NSVD, K: &ranks [5, 10, 15, 20, 30, 50]}
  - {name: SVD-KNN, K: *ranks, N: [10, 20, 30, 50, 80]}
