# A first study of your own photos: python -m study.run --space folder --data photos/
# It needs 15 classes of 10 images. compare.yaml runs every method, on larger episodes.
name: folder
data: {kind: folder}
episodes: {ways: 3, queries: 5, val: 200, test: 1000}
train: {steps: 300, eval_every: 100}
grid: {shots: [0, 1, 5]}
search: {trials: 8, finalists: 2, reruns: 1}
methods:
  simpleshot: {}
  logistic: {}
  protonet: {train_queries: 5}
  am3: {train_queries: 5}
  text_prior: {}
