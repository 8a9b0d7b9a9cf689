# Each of the thesis' three elements alone, user-based and item-based.
dataset: ml-100k
split: {method: kfold, shuffle: false, cold: drop, validation: 0}  # the official folds, u1 to u5
algorithms:
  - name: Baseline
  - {name: KNN, based_on: &sides [user, item], similarity: &measures [cosine, adjusted_cosine, pearson]}
  - {name: CP-KNN, based_on: *sides}
  - {name: NG-KNN, based_on: *sides, similarity: *measures}
  - {name: CR-KNN, based_on: *sides}
