# The strongest models on ml-100k, with its features and times. It takes several minutes.
dataset: {name: ml-100k, features: true}
split: {method: kfold, shuffle: false}
select_by: rmse
algorithms:
  - {name: BayesMF, label: BayesMF ordinal, likelihood: ordinal, K: 30, sweeps: 1500}
  - {name: BayesMF, label: BayesMF long, K: 30, sweeps: 600}
  - {name: KNN, similarity: pearson_baseline, center: baseline, N: 20, shrinkage: 400}
  - {name: BiasedMF, reg: [0.03, 0.05, 0.08], epochs: 100}
  - name: Baseline
  - name: Blend
