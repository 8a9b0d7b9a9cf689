# The integrated models over the paper's 15 values of K, on a public MovieTweetings snapshot.
dataset: movietweetings-100k
split: {method: temporal, test: 0.1, cold: drop}
algorithms:
  - name: Baseline
  - {name: CF_MF1.0, N: 10, K: &ranks [5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 60, 70, 80, 90, 100]}
  - {name: CF_MF2.0, N: 10, K: *ranks}
