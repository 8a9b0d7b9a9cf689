# A paper's main table: one list of algorithms on three datasets, each with the split that suits it.
datasets:
  - {name: ml-100k, title: ML-100k, split: {shuffle: false}}
  - {name: ml-1m, title: ML-1M, split: {method: holdout, test: 0.1}}
  - {name: movietweetings-100k, title: MovieTweetings, split: {cold: drop}}
select_by: rmse
algorithms:
  - name: Baseline
  - {name: KNN, similarity: pearson_baseline, center: baseline, N: [10, 20, 40]}
  - {name: BiasedMF, reg: [0.03, 0.05, 0.08], epochs: 100}
  - name: BayesMF
