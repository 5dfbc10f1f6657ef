# Does the answer hold on other data, another encoder and other classes? On generated data, in minutes.
# Then: python -m analysis.tables runs/across --overall
name: across
data:
  kind: shapeworld_classes
  images: 12
  image_size: 64
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
datasets:
  shapes a: {classes: 40, seed: 1}
  shapes b: {classes: 50, seed: 2}
  shapes c: {classes: 60, seed: 3}
encoders:
  resnet: {image_encoder: microsoft/resnet-50}
  dino: {image_encoder: facebook/dinov2-small, image_size: 56}
class_splits: 3
episodes: {ways: 5, queries: 5, val: 50, test: 200}
train: {steps: 60, eval_every: 30}
grid: {shots: [1], test_ways: [5, all]}
search: {trials: 3, finalists: 2, reruns: 1}
methods:
  simpleshot: {}
  protonet: {width: 64, train_queries: 5}
  am3: {width: 64, hidden: 128, train_queries: 5}
