# Each trained method at 1 shot, with fixed settings. Run it as it is, and with
# --set train.precision=bfloat16 name=bfloat16.
name: float32
data: {kind: cub, label: cub127, caption_photos: 0}
grid: {shots: [1], descriptions: [20]}
seeds: 3
search: {trials: 0}
methods:
  protonet: {lr: 0.000128, scaling: center, weight_decay: 0.00205}
  am3: {dropout: 0.0611, lr: 5.86e-5, scaling: none, weight_decay: 0.000884, text_scaling: none}
  maml: {inner_lr: 0.174, lr: 0.0016, train_queries: 15}
  fumi: {inner_lr: 0.196, lr: 0.00169, train_queries: 15, tanh: false}
  meta: &mlp {backbone: frozen, embedding: mlp, identity_start: false, lr: 0.0004, scaling: center}
  lsl: {<<: *mlp, language_weight: 15.2, lr: 5.49e-5, scaling: standard}
  l3: {<<: *mlp, language_weight: 6.45, lr: 0.000414}
  ridge: {batch: 1}
  anil: {batch: 1, train_queries: 15, inner_lr: 0.1, lr: 0.0005}
