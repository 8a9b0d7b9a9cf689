# LightGCN's split of Gowalla.
# Put its two files beside this spec, or give them with --set dataset.path=... --set dataset.test_path=...
task: ranking
cutoff: 20
dataset: {path: gowalla/train.txt, test_path: gowalla/test.txt, layout: lists}
split: {validation: 0}
algorithms:
  - name: Popular
  - {name: RP3beta, N: 100, alpha: 1, beta: 0.5}
  - {name: iALS, K: 64, unobserved: 0.1, reg: null, epochs: 12}
  - {name: EASE, reg: 80}
  - {name: EASE, label: EASE with powers, reg: 8, user_power: 0.3, item_power: 0.3}
  - name: AutoRank
