# Table 1 of Jackson et al. 2022, with the paper's settings and no search. Give the data with --data.
# To tune every method on an equal budget: --set search.trials=20 'methods=[protonet, maml, am3, fumi]'
name: fumi inat-anim
paper: jackson2022
data:
  kind: inat_anim  # It brings its own ResNet-152 features.
  text_encoder: google-bert/bert-base-uncased
episodes: {ways: 5, queries: 20, val: 1000, test: 1000}
train: {steps: 50000, eval_every: 2500, patience: 10000, select: loss}
grid: {shots: [0, 1, 3, 5, 10]}
seeds: 5
search: {trials: 0}
methods:
  protonet: {}
  maml: &step_sizes {lr: 3e-5, inner_lr: 0.01}
  am3: {text_scaling: none}
  fumi: {<<: *step_sizes, tanh: false}
