# Top-10 lists over the whole catalogue of MovieTweetings: a hit is a rating of 8 or more.
task: ranking
dataset: movietweetings-100k
split: {method: holdout, test: 0.2}
algorithms:
  - name: Popular
  - {name: ItemKNN, N: [30, 100, 300], shrinkage: [10, 50]}
  - {name: RP3beta, alpha: [0.4, 0.8], beta: [0, 0.25, 0.5]}
  - {name: EASE, user_power: [0, 0.2, 0.4], positives: [all, relevant]}
  - {name: iALS, K: [16, 64], unobserved: [0.03, 0.1, 0.3]}
  - {name: BPR, reg: [0.003, 0.01, 0.03]}
  - name: BayesMF  # by its predictions alone
  - name: Liked
  - name: AutoRank
