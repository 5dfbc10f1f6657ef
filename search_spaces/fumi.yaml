# The quick start: the four methods of Jackson et al. 2022 on generated data, in minutes on a CPU.
name: fumi
data:
  kind: shapeworld_classes
  classes: 120
  images: 15
  image_encoder: microsoft/resnet-50
  image_size: 64
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
episodes: {ways: 5, queries: 10, val: 60, test: 200}
train: {steps: 150, eval_every: 50}
grid: {shots: [0, 1, 5]}
class_splits: 3
search: {trials: 4, finalists: 2, reruns: 1, per: [method, language]}  # 5 shots inherit from 1 shot
methods:
  protonet: {width: 128}
  maml: &short
    train_queries: 8
    test_inner_steps: 10
    lr: {low: 3e-4, high: 3e-3, log: true}
    inner_lr: {low: 0.03, high: 0.3, log: true}
  am3: {width: 128, hidden: 256}
  fumi: *short
