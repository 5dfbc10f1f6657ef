# Closed-form methods on SigLIP's paired features. The data is the folder that
# `python -m benchmarks.cub_sample` writes.
name: cub127 sample siglip
data:
  kind: folder
  label: cub127 sample
  image_encoder: google/siglip-base-patch16-224
  text_encoder: google/siglip-base-patch16-224
episodes: {ways: 5, queries: 5, val: 200, test: 1000}
grid: {shots: [0, 1, 5]}
seeds: 3
search: {trials: 8, per: [method]}
methods: [simpleshot, logistic, zero_shot, cross_modal, text_prior]
