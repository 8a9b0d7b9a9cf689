# Ruan and Lin's closing question: do trust links, or age and gender, help? Beside this spec, put FilmTrust's files
# in filmtrust/, and Monti, Bronstein and Bresson's Flixster split, as CSV, in flixster/. Or run a part: --dataset ml-100k
datasets:
  - {name: ml-100k, title: Age and sex, features: [age, sex], split: {shuffle: false}}
  - {name: ml-100k, title: "Age and sex, new users", features: [age, sex], split: cold_users}
  - &trust {path: filmtrust/ratings.txt, title: Trust, user_links: filmtrust/trust.txt}
  - {<<: *trust, title: "Trust, new users", split: cold_users}
  - path: flixster/train.csv
    test_path: flixster/test.csv
    title: Flixster's user graph
    user_links: flixster/user_graph.csv
select_by: rmse
algorithms:
  - name: Baseline
  - {name: BayesMF, label: ratings only, features: false}
  - {name: BayesMF, label: with side information}
