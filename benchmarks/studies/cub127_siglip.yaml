# The closed-form and prototype methods again, on SigLIP's paired features.
extends: cub127_compare.yaml
name: cub127 siglip
data:
  image_encoder: google/siglip-base-patch16-224
  text_encoder: google/siglip-base-patch16-224
grid: {shots: [0, 1, 5], descriptions: [20]}
methods: {ridge: false, maml: false, anil: false, fumi: false, meta: false, l3: false, lsl: false}
