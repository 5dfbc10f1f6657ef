# LSL's other three ablations, at the settings that won its search in shapeworld_resnet50.yaml.
extends: shapeworld_resnet50.yaml
name: shapeworld ablations
grid: [{method: [lsl], language: [full, color_only, no_color, shuffled_words]}]
train: {steps: 1250, precision: float32}  # With full language, validation peaks near step 750.
search: {trials: 0}
methods:
  meta: false
  lsl: {lr: 0.000145, scaling: standard, language_weight: 15.0}
