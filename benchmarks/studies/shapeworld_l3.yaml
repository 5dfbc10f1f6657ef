# L3 beside shapeworld_resnet50.yaml, unsearched: it takes the step size and scaling that won for LSL.
extends: shapeworld_resnet50.yaml
name: shapeworld l3
grid: [{method: [l3]}]
search: {trials: 0}
methods:
  meta: false
  lsl: false
  l3: {lr: 0.000145, scaling: standard}
