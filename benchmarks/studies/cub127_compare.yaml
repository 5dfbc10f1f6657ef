# The two papers' methods and the closed-form ones on 127 of CUB's classes. Give the data with --data.
extends: compare
name: cub127 compare
data: {kind: cub, label: cub127}
grid:
  - {shots: [1], descriptions: [20]}
  - {method: [simpleshot, logistic, protonet, maml, am3, fumi, text_prior], shots: [0, 5], descriptions: [20]}
  - {method: [text_prior], shots: [1, 5], descriptions: [20], language: [shuffled_captions]}
  - {method: [text_prior], shots: [1, 5], descriptions: [20], text_shots: [0]}
seeds: 3
search: {trials: 8, per: [method]}
methods: {ridge: false, anil: false, zero_shot: false, cross_modal: false}
