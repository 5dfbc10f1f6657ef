# Each trained method at 1 shot, with the settings that won in cub127_compare.yaml (ridge and ANIL
# were not in it). Run it as it is, and with --set train.precision=bfloat16 name=bfloat16.
extends: cub127_compare.yaml
name: float32
grid: {shots: [1], descriptions: [20]}
search: {trials: 0}
methods:
  simpleshot: false
  logistic: false
  text_prior: false
  protonet: {lr: 0.000128, scaling: center, weight_decay: 0.00205}
  am3: {dropout: 0.0611, lr: 5.86e-5, scaling: none, weight_decay: 0.000884}
  maml: {inner_lr: 0.174, lr: 0.0016, scaling: none}
  fumi: {inner_lr: 0.196, lr: 0.00169, scaling: none}
  meta: {lr: 0.0004, scaling: center}
  lsl: {language_weight: 15.2, lr: 5.49e-5, scaling: standard}
  l3: {language_weight: 6.45, lr: 0.000414, scaling: center}
  ridge: {batch: 1}
  anil: {batch: 1, train_queries: 15, inner_lr: 0.1, lr: 0.0005}
