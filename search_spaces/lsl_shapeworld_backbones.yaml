# Table 2 of Mu et al. 2020: ShapeWorld with backbones trained from scratch.
extends: lsl_shapeworld.yaml
name: lsl shapeworld backbones
paper: null  # The published figures that tables know are Table 1's, for VGG-16.
grid: {backbone: [conv4_unpadded, resnet18_224]}
methods:
  meta: {authors_start: true}
  l3: {authors_start: true}
  lsl: {authors_start: true}
