# Does FuMI beat MAML at 1 shot?
extends: cub127_am3.yaml
name: cub127 fumi
decide: {compare: [fumi, maml]}
train: {steps: 900, eval_every: 300}
search: {trials: 4}
methods:
  protonet: false
  am3: false
  maml: &equal {batch: 4, train_queries: 8}
  fumi: *equal
