# The two papers' matched pairs on three splits of cub127's classes. Give the data with --data.
name: cub127 claims
data: {kind: cub, label: cub127, max_images: 40}
class_splits: 3
episodes: {ways: 5, queries: 20, val: 100, test: 500}
train: {episodes: 1600, steps: 400, eval_every: 200}
grid:
  - {shots: [1], descriptions: [20]}
  - {method: [am3, fumi, text_prior], shots: [1], descriptions: [20], language: [shuffled_captions]}
  - {method: [simpleshot, protonet, maml, am3, fumi, text_prior], shots: [5], descriptions: [20]}
  - {method: [text_prior], shots: [0], descriptions: [20]}
seeds: 2
search: {trials: 9, finalists: 2, reruns: 1, per: [method]}
methods:
  simpleshot: {}
  protonet: &equal {batch: 4, train_queries: 8}
  am3: *equal
  maml: *equal
  fumi: *equal
  meta: &frozen {<<: *equal, backbone: frozen}
  lsl: {<<: *frozen, decoder_width: 128, word_width: 64}
  text_prior: {}
