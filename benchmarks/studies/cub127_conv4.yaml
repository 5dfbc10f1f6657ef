# The Birds experiment of Mu et al. 2020, at 48 pixels and a sixth of its length.
extends: lsl_birds
name: cub127 conv4
data: {label: cub127, pixels: 48}
train: {steps: 10000, eval_every: 1000, precision: bfloat16}
grid: {descriptions: [20]}
seeds: 1
