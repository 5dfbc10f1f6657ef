# The four methods of Jackson et al. 2022 on CUB, each tuned on an equal budget. Give the data with --data.
name: fumi cub
data:
  kind: cub
  image_encoder: microsoft/resnet-50
  text_encoder: google-bert/bert-base-uncased
episodes: {ways: 5, queries: 20, val: 200, test: 1000}
train: {steps: 1200, eval_every: 200}
grid: {shots: [0, 1, 3, 5, 10], descriptions: [20]}
search: {trials: 24}
methods:
  protonet: {}
  maml: {train_queries: 15}  # The paper's 32 would need 42 images at 10 shots; one class has 41.
  am3: {}
  fumi: {train_queries: 15}
