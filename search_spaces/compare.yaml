# Every method on frozen features, each tuned on an equal budget. Give a folder of photos with --data.
# For other data, name its kind too: --set data.kind=cub
# zero_shot and cross_modal run when both encoders are one paired model, such as SigLIP.
name: compare
data: {kind: folder}
episodes: {ways: 5, queries: 20, val: 200, test: 1000}
train: {steps: 1200, eval_every: 200}
grid: {shots: [0, 1, 5], descriptions: [20]}
search: {trials: 24}
methods:
  simpleshot: {}
  logistic: {}
  protonet: {}
  ridge: {}
  maml: {train_queries: 15}
  anil: {train_queries: 15}
  meta: {backbone: frozen}
  l3: {backbone: frozen}
  lsl: {backbone: frozen}
  am3: {}
  fumi: {train_queries: 15}
  zero_shot: {}
  cross_modal: {}
  text_prior: {}
