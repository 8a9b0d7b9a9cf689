# The strongest models on ml-1m, with its features and times. The sizes and noise shapes were picked on validation rows.
dataset: {name: ml-1m, features: true}
split: {method: holdout, test: 0.1}
select_by: rmse
algorithms:
  - {name: BayesMF, label: BayesMF ordinal, likelihood: ordinal, user_noise_shape: 20, item_noise_shape: 60,
     K: 94, implicit_rank: 512, sweeps: 1000}
  - {name: BayesMF, label: BayesMF long, K: 62, implicit_rank: 512, sweeps: 400}
  - {name: KNN, similarity: pearson_baseline, center: baseline, N: 20, shrinkage: 400}
  - {name: BiasedMF, reg: [0.03, 0.05, 0.08], epochs: 100}
  - name: Baseline
  - name: Blend
