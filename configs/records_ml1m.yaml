# The split of MovieLens-1M that UltraGCN and SimpleX publish on (BARS' Movielens1M_m1).
# Put its two files beside this spec, or give them with --set dataset.path=... --set dataset.test_path=...
task: ranking
cutoff: 20
dataset: {path: ml-1m-topn/train.txt, test_path: ml-1m-topn/test.txt, layout: lists}
split: {validation: 0}
algorithms:
  - name: Popular
  - {name: RP3beta, N: 100, alpha: 1, beta: 0.5}
  - {name: iALS, K: 64, unobserved: 0.1, reg: 0.005, epochs: 12}
  - {name: EASE, reg: 500}
  - {name: EASE, label: EASE with powers, reg: 20, user_power: 0.2, item_power: 0.2}
  - name: AutoRank
