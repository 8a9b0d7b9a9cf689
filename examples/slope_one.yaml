# A plug-in beside built-in models. Running this spec runs the code in slope_one.py.
dataset: {name: synthetic, ratings: 20000}
split: {method: holdout}
algorithms:
  - name: Baseline
  - {name: "slope_one.py:SlopeOne", damping: [1, 100]}
