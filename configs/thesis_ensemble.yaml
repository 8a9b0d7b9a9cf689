# The thesis' ensemble: CP and CR, with the user-based and item-based predictions averaged.
dataset: ml-100k
split: {method: kfold, shuffle: false, cold: drop, validation: 0}  # the official folds, u1 to u5
algorithms:
  - name: Baseline
  - {name: KNN, label: CP + CR, cp: true, cr: true, based_on: [user, item]}
  - {name: KNN, label: ensemble, cp: true, cr: true, based_on: both}
