name: stored with its encoders
data: {kind: shapeworld_classes, classes: 15, images: 5, image_encoder: resnet, text_encoder: bert}
episodes: {ways: 3, queries: 2, val: 4, test: 6}
train: {steps: 4, eval_every: 2}
grid: {shots: [0, 2]}
seeds: 1
search: {trials: 1, finalists: 2, reruns: 1}
methods:
  fumi: {width: 4, hidden: 4, train_queries: 2, scaling: standard, text_hidden: 4, test_inner_steps: 3}
  maml: {width: 4, hidden: 4, train_queries: 2, scaling: standard, test_inner_steps: 3, lr: 0.01, inner_lr: 0.1}
  meta: {backbone: frozen, dense_width: 4, train_queries: 2, scaling: standard}
  gda: {source: "own_method.py:Nearest"}
