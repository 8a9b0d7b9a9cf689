# BayesMF with and without all the features there are. Flixster's files are those of side_information.yaml.
datasets:
  - {name: ml-100k, title: ml-100k, features: true, split: {shuffle: false}}
  - {name: ml-1m, title: ml-1m, features: true, split: {method: holdout, test: 0.1}}
  - path: flixster/train.csv
    test_path: flixster/test.csv
    title: Flixster
    user_links: flixster/user_graph.csv
    item_links: flixster/item_graph.csv
  - {name: ml-100k, title: "ml-100k, new items", features: true, split: cold_items}
  - {name: ml-100k, title: "ml-100k, last fifth", features: true, split: temporal}
  - {name: movietweetings-100k, title: "MovieTweetings, last fifth", features: true, split: temporal}
select_by: rmse
algorithms:
  - name: Baseline
  - {name: BayesMF, label: ratings only, features: false}
  - name: BayesMF
