# SVD-KNN on original and on filled data, and with each element.
dataset: ml-100k
split: {method: kfold, shuffle: false, cold: drop, validation: 0}  # the official folds, u1 to u5
algorithms:
  - name: Baseline
  - name: NSVD
  - {name: SVD-KNN, based_on: &sides [user, item], matrix: [original, filled]}
  - {name: SVD-KNN, label: SVD-KNN + CP, based_on: *sides, cp: true}
  - {name: SVD-KNN, label: SVD-KNN + NG, based_on: *sides, ng: true}
  - {name: SVD-KNN, label: SVD-KNN + CR, based_on: *sides, cr: true}
