# Does AM3 beat ProtoNet at 1 shot? Give cub127, or any copy of CUB, with --data.
name: cub127 am3
data: {kind: cub, label: cub127}
decide: {compare: [am3, protonet], margin: 1, at_most: 20}
episodes: {ways: 5, queries: 20, val: 100, test: 200}
train: {steps: 600, eval_every: 150}
grid: {shots: [1], descriptions: [20]}
search: {trials: 6, finalists: 1, lag: 1}
methods:
  protonet: &equal {batch: 4, train_queries: 8}
  am3: *equal
