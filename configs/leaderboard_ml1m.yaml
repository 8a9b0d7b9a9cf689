# The strongest models on a random tenth of ml-1m. Most published figures use no times, so one row has none.
dataset: ml-1m
split: {method: holdout, test: 0.1}
select_by: rmse
algorithms:
  - {name: Baseline, damping: [1, 3, 10]}
  - {name: KNN, similarity: pearson_baseline, center: baseline, N: [20, 40, 80], shrinkage: [100, 400]}
  - {name: BiasedMF, reg: [0.03, 0.05, 0.08, 0.12], epochs: 100}
  - {name: SVD++, reg: [0.03, 0.05, 0.08, 0.12], epochs: 100}
  - {name: BayesMF}
  - {name: BayesMF, label: BayesMF without times, time_effects: false}
  - {name: BayesMF, label: BayesMF long, K: 62, sweeps: 600}
  - {name: BayesMF, label: BayesMF ordinal, likelihood: ordinal, K: 62, sweeps: 600}
  - {name: BayesMF, label: BayesMF ordinal, likelihood: ordinal, K: 62, sweeps: 600, estimate: median}
  - {name: Blend, estimate: [mean, median]}
