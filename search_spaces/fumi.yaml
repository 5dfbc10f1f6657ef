# The quick start: the four methods of Jackson et al. 2022 on generated data, in minutes on a CPU.
name: fumi
data:
  kind: shapeworld_classes
  images: 20
  image_encoder: microsoft/resnet-50
  image_size: 64
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
episodes: {ways: 5, queries: 10, val: 60, test: 300}
train: {steps: 150, eval_every: 50}
grid: {shots: [0, 1, 5]}
seeds: 3
search: {trials: 6, finalists: 2, reruns: 1, per: [method]}  # 5 shots inherit 1 shot's settings
methods:
  protonet: {width: 128}
  maml: &short
    train_queries: 8
    test_inner_steps: 10
    lr: {low: 3e-4, high: 3e-3, log: true}
    inner_lr: {low: 0.03, high: 0.3, log: true}
  am3: {width: 128, hidden: 256}
  fumi: *short
