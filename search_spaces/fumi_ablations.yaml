# The language ablations of Mu et al. 2020, applied to AM3 and FuMI, on the built-in data.
# On CUB: --set 'data={kind: cub}' --data PATH
name: fumi ablations
data:
  kind: shapeworld_classes
  image_size: 64
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
episodes: {ways: 5, queries: 20, val: 200, test: 1000}
train: {steps: 1200, eval_every: 200}
grid:
  - {shots: [1], descriptions: [1, 5, 10, 20]}
  - {shots: [1], descriptions: [20], language: [color_only, no_color, shuffled_words, shuffled_captions]}
search: {trials: 24}
methods:
  protonet: {}
  maml: {train_queries: 15}
  am3: {}
  fumi: {train_queries: 15}
