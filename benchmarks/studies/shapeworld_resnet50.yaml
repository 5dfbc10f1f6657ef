# The ShapeWorld experiment of Mu et al. 2020 at full length, with ResNet-50 in place of VGG-16.
extends: lsl_shapeworld
name: shapeworld resnet-50
data: {image_encoder: microsoft/resnet-50, image_stage: 2}
train: {eval_every: 250, precision: bfloat16}
grid:
  - {method: [meta, lsl]}
  - {method: [lsl], language: [shuffled_captions]}
seeds: 3
search: {trials: 5}
methods: {l3: false}
