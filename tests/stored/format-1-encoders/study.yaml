name: stored with its encoders
data: {kind: shapeworld_classes, classes: 15, images: 5, image_encoder: resnet, text_encoder: bert}
episodes: {ways: 3, queries: 2, val: 4, test: 6}
train: {steps: 4, eval_every: 2}
grid: {shots: [2]}
seeds: 1
search: {trials: 0}
methods:
  logistic: {}
  am3: &small {width: 4, hidden: 4, train_queries: 2, scaling: standard}
  fumi: {<<: *small, text_hidden: 4, test_inner_steps: 3, inner_lr: 0.3}
  lsl: {backbone: frozen, dense_width: 4, decoder_width: 4, word_width: 4, train_queries: 2, scaling: standard}
  own: {source: "own_method.py:GatedPrototypes", width: 4, train_queries: 2, scaling: standard}
