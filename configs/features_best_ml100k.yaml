# The strongest models on ml-100k, with its features and times. The sizes and noise shapes were picked on validation rows.
dataset: {name: ml-100k, features: true}
split: {method: kfold, shuffle: false}
select_by: rmse
algorithms:
  - {name: BayesMF, label: BayesMF ordinal, likelihood: ordinal, user_noise_shape: 20, item_noise_shape: 60,
     K: 30, implicit_rank: 256, sweeps: 1500}
  - {name: BayesMF, label: BayesMF long, K: 30, sweeps: 600}
  - {name: KNN, similarity: pearson_baseline, center: baseline, N: 20, shrinkage: 400}
  - {name: BiasedMF, reg: [0.03, 0.05, 0.08], epochs: 100}
  - name: Baseline
  - name: Blend
