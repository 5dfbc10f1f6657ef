# LSL's ablations on generated ShapeWorld, with ResNet-50 in place of VGG-16, at one fixed setting.
extends: lsl_shapeworld
name: shapeworld ablations
data: {image_encoder: microsoft/resnet-50, image_stage: 2}
grid: [{method: [lsl], language: [full, color_only, no_color, shuffled_words]}]
train: {steps: 1250, eval_every: 250}  # With full language, validation peaks near step 750.
seeds: 3
search: {trials: 0}
methods:
  meta: false
  l3: false
  lsl: {lr: 0.000145, scaling: standard, language_weight: 15.0}
