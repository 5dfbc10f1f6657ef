# The two methods that a thin search serves worst, on one split of cub127's classes.
name: cub127 search
data: {kind: cub, label: cub127, precision: bfloat16}
episodes: {ways: 5, queries: 20, val: 200, test: 1000}
train: {steps: 1200, eval_every: 200}
grid: {shots: [1], descriptions: [20]}
seeds: 5
search: {trials: 16, finalists: 3}
methods:
  meta: {backbone: frozen}
  fumi: {train_queries: 15}
