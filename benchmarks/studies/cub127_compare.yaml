# Every frozen-feature method on 127 of CUB's classes. Give the data with --data.
extends: compare
name: cub127 compare
data: {kind: cub, label: cub127}
grid:
  - {shots: [1], descriptions: [20]}
  - method: [simpleshot, logistic, protonet, ridge, maml, anil, am3, fumi, zero_shot, cross_modal, text_prior]
    shots: [0, 5]
    descriptions: [20]
search: {trials: 10}
